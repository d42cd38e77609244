package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// byID selects an experiment's rows by their calls' ids.
const byID = ` WHERE experiment_id = $1 AND id = ANY($2)`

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

// compared is arms.Call.Compared in SQL.
func (s selection) compared() selection {
	return s.and("NOT preview AND (attempt = 0 OR unit IS NOT NULL) AND flags & $%d = 0", int16(arms.Unchangeable|arms.Unmatched))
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

// scanChanged visits the selected calls and closed turns of one phase and class that changed after a batch.
func scanChanged(ctx context.Context, db querier, calls selection, class rowClass, after int64, visit func(*row) error) error {
	newer := fmt.Sprintf(`experiment_id = $1 AND phase = $2 AND %s AND batch > $%d`, class.condition(), len(calls.args)+1)
	if after > 0 {
		// The newer rows are few, but the planner cannot know it: each experiment
		// numbers its own batches. This keeps it from using an index of the filter's.
		newer += ` OFFSET 0`
	}
	args := append(slices.Clip(calls.args), after)
	if err := scanTallied(ctx, db, false, visit, `(SELECT * FROM calls WHERE `+newer+`) calls`+calls.where, args...); err != nil {
		return err
	}
	return scanTallied(ctx, db, true, visit, `(SELECT * FROM turns WHERE open_until IS NULL AND `+newer+`) turns`+calls.where, args...)
}

// scanOpen visits the selected running calls and open turns. A server says how long its
// own calls have run, so those of a dead one stop growing. An app only says when one starts.
func scanOpen(ctx context.Context, db querier, calls selection, longestToolMs float64, visit func(*row) error) error {
	now := time.Now()
	// Nothing tells a turn that waits for a tool from one that has ended on a tool call. It
	// is taken to wait as long as tools have been seen to take, with room to spare.
	var patience time.Duration
	if longestToolMs > 0 {
		patience = time.Duration(2*longestToolMs)*time.Millisecond + time.Second
	}
	asItStands := func(r *row) error {
		if r.Ending == arms.Running {
			sinceStart := arms.Milliseconds(max(now.Sub(r.StartedAt), 0)).Value
			r.Total = r.Total.Or(arms.Some(min(sinceStart, r.Timeout.Value)))
		} else if now.Before(r.openUntil) {
			r.AwaitTool(now, patience)
		}
		return visit(r)
	}
	if err := scanRows(ctx, db, asItStands, `open_calls`+calls.where, calls.args...); err != nil {
		return err
	}
	return scanTurns(ctx, db, asItStands, `turns`+calls.where+` AND open_until IS NOT NULL`, calls.args...)
}
