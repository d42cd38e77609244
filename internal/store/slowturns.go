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

// CountedInTurns returns the ids of the calls that count only as part of a compared turn:
// unmatched ones, and retries without a unit.
func (s *Store) CountedInTurns(ctx context.Context, id int64, filter arms.Filter) (map[string]bool, error) {
	turns, err := s.selectInPhase(ctx, id, filter)
	if err != nil {
		return nil, failed("read the turns' calls", err)
	}
	members := turns.compared()
	members.where = ` WHERE experiment_id = $1 AND id IN (SELECT unnest(call_ids) FROM turns` + members.where + ` AND NOT mixed)`
	members = members.and(`(flags & $%d <> 0 OR attempt > 0 AND unit IS NULL)`, int16(arms.Unmatched|arms.Unchangeable))
	ids, err := collect[string](ctx, s.bulk, `SELECT id FROM calls`+members.where, members.args...)
	counted := make(map[string]bool, len(ids))
	for _, id := range ids {
		counted[id] = true
	}
	return counted, failed("read the turns' calls", err)
}
