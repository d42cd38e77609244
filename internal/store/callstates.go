package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// callStates holds a state for each id in a batch, in the batch's order.
type callStates struct {
	ids        []string
	all        []callState
	positions  map[string]int
	anyWaiting bool // the experiment has outcomes that wait
}

func newCallStates(b *Batch) *callStates {
	size := len(b.Open) + len(b.Calls) + len(b.Shares) + len(b.Outcomes)
	cs := &callStates{ids: make([]string, 0, size), positions: make(map[string]int, size)}
	add := func(id string) {
		if _, seen := cs.positions[id]; !seen {
			cs.positions[id], cs.ids = len(cs.ids), append(cs.ids, id)
		}
	}
	for _, calls := range [][]arms.Call{b.Calls, b.Open} {
		for i := range calls {
			add(calls[i].ID)
		}
	}
	for _, s := range b.Shares {
		add(s.Call.ID)
	}
	for i := range b.Outcomes {
		add(b.Outcomes[i].ID)
	}
	cs.all = make([]callState, len(cs.ids))
	return cs
}

func (cs *callStates) of(id string) *callState { return &cs.all[cs.positions[id]] }

// read fills in what is stored.
func (cs *callStates) read(ctx context.Context, w *writer) error {
	if len(cs.ids) == 0 {
		return nil
	}
	// Looking ids up is much of a write's cost, so the tables that are mostly empty are asked first.
	const query = `
		SELECT EXISTS (SELECT FROM open_calls WHERE experiment_id = $1), EXISTS (SELECT FROM waiting_outcomes WHERE experiment_id = $1)`
	var open bool
	err := w.tx.QueryRow(ctx, query, w.id).Scan(&open, &cs.anyWaiting)
	if err == nil {
		err = cs.readRows(ctx, w, "calls", w.seen.sift(cs.ids))
	}
	if err == nil && open {
		err = cs.readRows(ctx, w, "open_calls", cs.ids)
	}
	if err == nil && cs.anyWaiting {
		err = cs.readWaiting(ctx, w)
	}
	if err == nil && w.trimmed {
		err = cs.readRemoved(ctx, w)
	}
	return err
}

func (cs *callStates) readRows(ctx context.Context, w *writer, table string, ids []string) error {
	rows, err := readRows(ctx, w.tx, table+byID, w.id, ids)
	for _, r := range rows {
		s := cs.of(r.ID)
		s.stored, s.latest = r, r
	}
	return err
}

func (cs *callStates) readWaiting(ctx context.Context, w *writer) error {
	rows, _ := w.tx.Query(ctx, `SELECT id, outcome FROM waiting_outcomes`+byID, w.id, cs.ids)
	var id string
	var outcome *arms.Outcome
	_, err := pgx.ForEachRow(rows, []any{&id, &outcome}, func() error {
		cs.of(id).waiting, outcome = outcome, nil
		return nil
	})
	return err
}

func (cs *callStates) readRemoved(ctx context.Context, w *writer) error {
	hashes, ids := make([]int64, len(cs.ids)), make(map[int64]string, len(cs.ids))
	for i, id := range cs.ids {
		hashes[i] = hash(id)
		ids[hashes[i]] = id
	}
	removed, err := collect[int64](ctx, w.tx, `SELECT id_hash FROM removed_calls WHERE experiment_id = $1 AND id_hash = ANY($2)`, w.id, hashes)
	for _, h := range removed {
		cs.of(ids[h]).removed = true
	}
	return err
}

// saveWaiting stores the outcomes whose calls have not ended, and drops those that have joined theirs.
func (cs *callStates) saveWaiting(ctx context.Context, w *writer) error {
	var joined, waiting []string
	var outcomes []*arms.Outcome
	for i, id := range cs.ids {
		switch s := &cs.all[i]; {
		case !s.waitingChanged:
		case s.waiting == nil:
			joined = append(joined, id)
		default:
			waiting, outcomes = append(waiting, id), append(outcomes, s.waiting)
			if s.latest == nil {
				w.turnIDs = append(w.turnIDs, id)
			}
		}
	}
	var writes pgx.Batch
	if len(joined) > 0 {
		writes.Queue(`DELETE FROM waiting_outcomes`+byID, w.id, joined)
	}
	if len(waiting) > 0 {
		const query = `
			INSERT INTO waiting_outcomes (experiment_id, id, outcome) SELECT $1::bigint, * FROM unnest($2::text[], $3::jsonb[])
			ON CONFLICT (experiment_id, id) DO UPDATE SET outcome = excluded.outcome`
		writes.Queue(query, w.id, waiting, outcomes)
	}
	return w.send(ctx, &writes)
}
