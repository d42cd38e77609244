package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// selection is a WHERE clause with its arguments.
type selection struct {
	where string
	args  []any
}

// and returns the selection with one more condition, in which %d is the argument's number.
func (s selection) and(condition string, arg any) selection {
	s.args = append(slices.Clip(s.args), arg)
	s.where += " AND " + fmt.Sprintf(condition, len(s.args))
	return s
}

// selectCalls is arms.Filter.Keeps in SQL. The filter's phase must not be 0.
func selectCalls(id int64, filter *arms.Filter) selection {
	s := selection{" WHERE experiment_id = $1", []any{id}}
	if filter.Phase != arms.AllPhases {
		s = s.and("phase = $%d", filter.Phase)
	}
	if !filter.Since.IsZero() {
		s = s.and("started_at >= $%d", filter.Since)
	}
	if !filter.Until.IsZero() {
		s = s.and("(started_at < $%d OR started_at IS NULL)", filter.Until)
	}
	if len(filter.Tags) > 0 {
		s = s.and("tags @> $%d", filter.Tags)
	}
	if filter.Source != "" {
		s = s.and("source = $%d", string(filter.Source))
	}
	return s
}

// withPhase returns the filter with a phase of 0 replaced by the current one.
func (s *Store) withPhase(ctx context.Context, id int64, filter arms.Filter) (_ arms.Filter, err error) {
	if filter.Phase == 0 {
		filter.Phase, err = currentPhase(ctx, s.reports, id)
	}
	return filter, err
}

// checkRetention refuses a filter that picks among calls of which some are gone.
func checkRetention(ctx context.Context, db querier, id int64, filter *arms.Filter) error {
	if filter.WholePhase() {
		return nil
	}
	phases := selectCalls(id, &arms.Filter{Phase: filter.Phase})
	cutoffs, err := collect[time.Time](ctx, db, `SELECT (ledger->>'cutoff')::timestamptz FROM ledgers`+phases.where+` AND ledger ? 'cutoff'`, phases.args...)
	if err != nil || len(cutoffs) == 0 {
		return err
	}
	return checkSince(filter.Since, slices.MaxFunc(cutoffs, time.Time.Compare))
}
