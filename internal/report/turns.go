package report

import (
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// HasTurns reports whether the figures are about turns that differ from their calls.
func (r *Report) HasTurns() bool {
	return r.Per != arms.PerCall && slices.ContainsFunc(r.Arms, func(arm ArmSummary) bool {
		return arm.Turns != arm.Calls || arm.Profile.callsPerTurn() > 1 // Calls leaves out a turn's unmatched ones
	})
}

// Noun is what the percentiles are of: "turn", or "call" when that is the same or was asked for.
func (r *Report) Noun() string {
	if r.HasTurns() {
		return "turn"
	}
	return "call"
}

// sumsFor returns the calls' sums for a metric of one stream, which means nothing for a turn.
func (s *armData) sumsFor(metric arms.Metric) *tally.Arm {
	if metric == arms.ITL || metric == arms.Stall {
		return s.calls
	}
	return s.Arm
}

// callsPerTurn is over all turns, whatever the report is per.
func (s *armData) callsPerTurn() *float64 {
	return finite(float64(s.turns.Calls+s.turns.ExtraCalls) / float64(s.turns.Calls))
}

func (a *analysis) noteTurns() {
	a.warnOf("mixed_turns", "", a.total(func(s *armData) int64 { return s.Mixed }))
	a.warnOf("turn_limit", "", a.total(func(s *armData) int64 { return s.AtLimit }))
	r := a.report
	a.noteIf(r.HasTurns() && r.FirstCall.Before(a.Tally.JoinedSince), Note{Code: "unjoined_calls", Warning: true})
}
