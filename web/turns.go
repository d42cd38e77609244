package web

import (
	"context"

	"github.com/tailgate-ab/tailgate/internal/live"
)

const listedTurns = 5

// fillTurns leaves the database alone when every turn is one call.
func (s *site) fillTurns(ctx context.Context, page *reportPage, query live.Query) error {
	if !page.Report.HasTurns() {
		return nil
	}
	turns, err := s.Reporter.SlowestTurns(ctx, page.Experiment.Name, query, listedTurns)
	for i := range turns {
		page.Turns = append(page.Turns, page.Report.Turn(&turns[i].Turn, turns[i].Calls))
	}
	return err
}
