package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// TurnCalls is a turn with its calls, in the order of their start.
type TurnCalls struct {
	arms.Turn
	Calls []arms.Call
}

// SlowestTurns returns up to n of the longest compared turns that have several calls,
// longest first, however they ended.
func (s *Store) SlowestTurns(ctx context.Context, id int64, filter arms.Filter, n int) (turns []TurnCalls, err error) {
	selected, err := s.selectInPhase(ctx, id, filter)
	if err != nil {
		return nil, failed("find the slowest turns", err)
	}
	selected = selected.compared().and(`extra_calls > 0 AND NOT mixed ORDER BY total_ms DESC NULLS LAST LIMIT $%d`, n)
	err = snapshot(ctx, s.reports, func(tx pgx.Tx) error {
		var ids []string
		places := map[string]*arms.Call{}
		err := scanTurns(ctx, tx, func(r *row) error {
			calls := make([]arms.Call, len(r.callIDs))
			for i, id := range r.callIDs {
				ids, places[id] = append(ids, id), &calls[i]
			}
			turns = append(turns, TurnCalls{arms.Turn{Call: r.Clone(), TurnSums: r.sums}, calls})
			return nil
		}, `turns`+selected.where, selected.args...)
		if err != nil {
			return err
		}
		rows, err := readCalls(ctx, tx, byID, id, ids)
		for _, r := range rows {
			*places[r.ID] = r.Call
		}
		return err
	})
	return turns, failed("find the slowest turns", err)
}
