package web

import (
	"context"
	"slices"

	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/store"
)

const listedTurns = 5

// fillTurns leaves the database alone when every turn is one call.
func (s *site) fillTurns(ctx context.Context, page *reportPage, query live.Query) error {
	if !page.Report.HasTurns() {
		return nil
	}
	turns, err := highest(listedTurns, page.Report.Covered(), func(phase int) ([]store.TurnCalls, error) {
		query.Filter.Phase = phase
		turns, err := s.Reporter.SlowestTurns(ctx, page.Experiment.Name, query, listedTurns)
		names := page.Report.ArmsIn(phase, page.Experiment)
		return slices.DeleteFunc(turns, func(turn store.TurnCalls) bool { return !slices.Contains(names, turn.Arm) }), err
	}, func(turn *store.TurnCalls) float64 { return turn.Total.Value })
	for i := range turns {
		page.Turns = append(page.Turns, page.Report.Turn(&turns[i].Turn, turns[i].Calls))
	}
	return err
}
