package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Timeline returns the timeline of all phases together, over turns or over calls.
func (s *Store) Timeline(ctx context.Context, id int64, per arms.Per) (*tally.Timeline, error) {
	timeline, joined := tally.NewTimeline(), tally.Turns
	if per == arms.PerCall {
		joined = tally.Members
	}
	add := func(r *row) error { //nolint:unparam // a visitor of rows
		if layer := r.layer(); (layer == tally.Single || layer == joined) && !r.sums.Mixed {
			timeline.Add(&r.Call)
		}
		return nil
	}
	err := snapshot(ctx, s.reports, func(tx pgx.Tx) error {
		if err := addStoredTimelines(ctx, tx, id, joined, timeline); err != nil {
			return err
		}
		const query = `
			SELECT coalesce(array_agg(phase) FILTER (WHERE unfolded > 0), '{}'), coalesce(max((ledger->>'longest_tool_ms')::float8), 0)
			FROM ledgers WHERE experiment_id = $1`
		var behind []int
		var longestToolMs float64
		if err := tx.QueryRow(ctx, query, id).Scan(&behind, &longestToolMs); err != nil {
			return err
		}
		for _, phase := range behind {
			if err := scanUnfolded(ctx, tx, id, phase, add); err != nil {
				return err
			}
		}
		return scanOpen(ctx, tx, selectCalls(id, &arms.Filter{Phase: arms.AllPhases}), longestToolMs, add)
	})
	return timeline, failed("read the timeline", err)
}

func addStoredTimelines(ctx context.Context, tx pgx.Tx, id int64, joined tally.Layer, timeline *tally.Timeline) error {
	const query = `
		SELECT timeline FROM tallies JOIN ledgers USING (experiment_id, phase)
		WHERE experiment_id = $1 AND segment IN (0, $2) AND (ledger->'folded'->provisional::int)::bigint > 0`
	rows, _ := tx.Query(ctx, query, id, int(joined)*layerStep)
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

func scanUnfolded(ctx context.Context, tx pgx.Tx, id int64, phase int, visit func(*row) error) error {
	state, err := readPhaseState(ctx, tx, id, phase)
	for _, class := range rowClasses {
		if err != nil {
			break
		}
		err = scanChanged(ctx, tx, selectCalls(id, &arms.Filter{Phase: phase}), class, state.Folded[class], func(r *row) error {
			if r.history.storedBy(state.Folded[class]) {
				return nil
			}
			return visit(r)
		})
	}
	return err
}
