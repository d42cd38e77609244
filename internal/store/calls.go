package store

import (
	"cmp"
	"context"
	"iter"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// Calls yields the ended calls that pass the filter, with their outcomes and the id
// of their turn, in the order of their start; those without one come last. The call is reused. After
// retention, whole phases yield the calls that are left.
func (s *Store) Calls(ctx context.Context, id int64, filter arms.Filter) iter.Seq2[*arms.Call, error] {
	return func(yield func(*arms.Call, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stopped := false
		err := s.scanCalls(ctx, id, filter, func(r *row) error {
			r.Turn = cmp.Or(r.joined, r.Turn)
			if stopped = !yield(&r.Call, nil); stopped {
				cancel() // or the rest of the rows would be read, only to be discarded
				return ctx.Err()
			}
			return nil
		})
		if err != nil && !stopped {
			yield(nil, failed("read calls", err))
		}
	}
}

func (s *Store) scanCalls(ctx context.Context, id int64, filter arms.Filter, visit func(*row) error) error {
	filter, err := s.withPhase(ctx, id, filter)
	if err != nil {
		return err
	}
	return snapshot(ctx, s.bulk, func(tx pgx.Tx) error {
		if err := checkRetention(ctx, tx, id, &filter); err != nil {
			return err
		}
		// By the index, the first rows come at once, and millions are not sorted on disk.
		if _, err := tx.Exec(ctx, `SET LOCAL enable_sort = off`); err != nil {
			return err
		}
		calls := selectCalls(id, &filter)
		if err := scanRows(ctx, tx, visit, `calls`+calls.where+` AND started_at IS NOT NULL ORDER BY started_at`, calls.args...); err != nil {
			return err
		}
		return scanRows(ctx, tx, visit, `calls`+calls.where+` AND started_at IS NULL ORDER BY batch`, calls.args...)
	})
}

func (s *Store) selectInPhase(ctx context.Context, id int64, filter arms.Filter) (selection, error) {
	filter, err := s.withPhase(ctx, id, filter)
	if err == nil {
		err = checkRetention(ctx, s.reports, id, &filter)
	}
	if err != nil || len(filter.Tags) == 0 || filter.Phase == arms.AllPhases {
		return selectCalls(id, &filter), err
	}
	state, err := readPhaseState(ctx, s.reports, id, filter.Phase)
	if err != nil {
		return selection{}, err
	}
	return state.selectCalls(id, &filter), nil
}

// Starts returns, by id, those of the calls that are stored, whether or not they have ended.
func (s *Store) Starts(ctx context.Context, id int64, ids []string) (map[string]arms.Call, error) {
	rows, err := readCalls(ctx, s.live, byID, id, ids)
	starts := make(map[string]arms.Call, len(rows))
	for _, r := range rows {
		starts[r.ID] = r.Call
	}
	return starts, failed("read starts", err)
}
