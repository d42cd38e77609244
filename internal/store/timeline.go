package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Timeline returns the timeline of all phases together.
func (s *Store) Timeline(ctx context.Context, id int64) (*tally.Timeline, error) {
	timeline := tally.NewTimeline()
	err := snapshot(ctx, s.reports, func(tx pgx.Tx) error {
		if err := addStoredTimelines(ctx, tx, id, timeline); err != nil {
			return err
		}
		behind, err := collect[int](ctx, tx, `SELECT phase FROM ledgers WHERE experiment_id = $1 AND unfolded > 0`, id)
		if err != nil {
			return err
		}
		for _, phase := range behind {
			if err := addUnfolded(ctx, tx, id, phase, timeline); err != nil {
				return err
			}
		}
		return scanRunning(ctx, tx, selectCalls(id, &arms.Filter{Phase: arms.AllPhases}), func(r *row) error {
			timeline.Add(&r.Call)
			return nil
		})
	})
	return timeline, failed("read the timeline", err)
}

func addStoredTimelines(ctx context.Context, tx pgx.Tx, id int64, timeline *tally.Timeline) error {
	const query = `
		SELECT timeline FROM tallies JOIN ledgers USING (experiment_id, phase)
		WHERE experiment_id = $1 AND segment = 0 AND (ledger->'folded'->provisional::int)::bigint > 0`
	rows, _ := tx.Query(ctx, query, id)
	var data []byte
	_, err := pgx.ForEachRow(rows, []any{&data}, func() error {
		stored := tally.NewTimeline()
		if err := stored.UnmarshalBinary(data); err != nil {
			return unreadable(err)
		}
		timeline.Merge(stored)
		return nil
	})
	return err
}

func addUnfolded(ctx context.Context, tx pgx.Tx, id int64, phase int, timeline *tally.Timeline) error {
	state, err := readPhaseState(ctx, tx, id, phase)
	for _, class := range rowClasses {
		if err != nil {
			break
		}
		err = scanChanged(ctx, tx, selectCalls(id, &arms.Filter{Phase: phase}), class, state.Folded[class], func(r *row) error {
			if !r.history.storedBy(state.Folded[class]) {
				timeline.Add(&r.Call)
			}
			return nil
		})
	}
	return err
}
