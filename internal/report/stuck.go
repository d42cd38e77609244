package report

import (
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// A running call is stuck once it has taken stuckFactor times the p99 of
// finished calls, in the arm where that is highest, and at least leastStuckMs.
const (
	stuckFactor    = 5
	leastStuckMs   = 1000
	fewestFinished = 20
)

// countStuck finds the running calls that count as unfinished. Under a long timeout,
// an arm that hangs would otherwise have no unfinished call until that had passed.
func (a *analysis) countStuck() {
	if a.total(func(s *armData) int64 { return s.calls.Running }) == 0 || a.total(func(s *armData) int64 { return s.calls.Finished(arms.Total) }) < fewestFinished {
		return
	}
	limit := float64(leastStuckMs)
	for _, s := range a.arms {
		if s.calls.Finished(arms.Total) > 0 {
			limit = max(limit, stuckFactor*s.calls.FinishedOnly(arms.Total).Quantile(0.99))
		}
	}
	for _, s := range a.arms {
		s.stuck = min(max(s.calls.CutShortAfter(arms.Total, limit)-s.calls.Timeout-s.calls.Abandoned, 0), s.calls.Running)
	}
}

// unfinishedIn returns the share of some attempts that did not finish, the stuck ones included.
func (s *armData) unfinishedIn(attempts *tally.Attempts) stats.Rate {
	unfinished, ended := attempts.Unfinished, attempts.Ended
	for g := range ended {
		stuck := (attempts.Started[g] - attempts.Ended[g]) * float64(s.stuck) / float64(max(s.calls.Running, 1))
		unfinished[g] += (ended[g] - unfinished[g]) * s.hungUpAfter
		unfinished[g], ended[g] = unfinished[g]+stuck, ended[g]+stuck
	}
	return stats.NewRate(&unfinished, &ended)
}
