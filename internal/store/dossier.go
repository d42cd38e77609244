package store

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// dossier is all that is known under one call id. Its methods are the rules for
// records that come twice, late or out of order. They change no row in place.
type dossier struct {
	stored, latest *row // nil if there is none
	removed        bool // by retention

	waiting        *arms.Outcome // facts that came before the call ended
	waitingChanged bool
}

// start takes a call that is running, unless it is known to have ended.
func (d *dossier) start(c *arms.Call) {
	switch {
	case d.removed:
	case d.latest == nil:
		d.latest = &row{Call: *c}
		d.latest.Ending = arms.Running
		d.latest.Timeout = c.Timeout.Or(arms.Milliseconds(time.Duration(arms.DefaultTimeout)))
		if c.StartedAt.IsZero() {
			d.latest.StartedAt = time.Now()
		}
	case d.latest.Ending == arms.Running:
		if next := *d.latest; advance(&next.Call, c) {
			d.latest = &next
		}
	}
}

// advance gives an unfinished call what another look at it saw, and reports any change.
func advance(c, other *arms.Call) bool {
	before := [...]arms.Maybe[float64]{c.TTFT, c.FirstAnswer, c.Total}
	c.TTFT, c.FirstAnswer = c.TTFT.Or(other.TTFT), c.FirstAnswer.Or(other.FirstAnswer)
	if !c.Total.Known || other.Total.Value > c.Total.Value {
		c.Total = other.Total
	}
	return before != [...]arms.Maybe[float64]{c.TTFT, c.FirstAnswer, c.Total}
}

// end takes a call's record, if it is the first or replaces a lost one.
func (d *dossier) end(c *arms.Call, batch int64) {
	start := d.latest
	if d.removed || start != nil && (start.final() || start.provisional && c.Ending == arms.Lost) {
		return
	}
	next := &row{Call: *c, batch: batch, provisional: c.Ending == arms.Lost}
	earlier := d.waiting
	if start != nil {
		inherit(&next.Call, &start.Call)
		if start.provisional {
			earlier = start.history.outcomesAfter(0)
		}
	}
	if earlier != nil {
		forget(&next.Call, earlier)
		next = next.amended(earlier, batch)
	}
	d.latest = next
	if d.waiting != nil {
		d.waiting, d.waitingChanged = nil, true
	}
}

func inherit(c, start *arms.Call) {
	c.Phase, c.Noted, c.Preview = start.Phase, true, c.Preview || start.Preview
	c.Unit, c.Timeout, c.Tags = cmp.Or(c.Unit, start.Unit), c.Timeout.Or(start.Timeout), overlay(start.Tags, c.Tags)
	if c.StartedAt.IsZero() {
		c.StartedAt = start.StartedAt
	}
	if c.Ending == arms.Lost {
		advance(c, start)
	}
}

// learn takes an outcome.
func (d *dossier) learn(outcome *arms.Outcome, batch int64) {
	switch {
	case d.removed:
	case d.latest != nil && d.latest.Ending != arms.Running:
		d.latest = d.latest.amended(outcome, batch)
	default:
		d.waiting = cmp.Or(d.waiting, &arms.Outcome{})
		_, changed := absorb(d.waiting, outcome)
		d.waitingChanged = d.waitingChanged || changed
	}
}

// dossiers holds one for each id in a batch, in the batch's order.
type dossiers struct {
	ids       []string
	all       []dossier
	positions map[string]int
}

func newDossiers(b *Batch) *dossiers {
	size := len(b.Open) + len(b.Calls) + len(b.Outcomes)
	ds := &dossiers{ids: make([]string, 0, size), positions: make(map[string]int, size)}
	add := func(id string) {
		if _, seen := ds.positions[id]; !seen {
			ds.positions[id], ds.ids = len(ds.ids), append(ds.ids, id)
		}
	}
	for _, calls := range [][]arms.Call{b.Calls, b.Open} {
		for i := range calls {
			add(calls[i].ID)
		}
	}
	for i := range b.Outcomes {
		add(b.Outcomes[i].ID)
	}
	ds.all = make([]dossier, len(ds.ids))
	return ds
}

func (ds *dossiers) of(id string) *dossier { return &ds.all[ds.positions[id]] }

// read fills in what is stored.
func (ds *dossiers) read(ctx context.Context, w *writer) error {
	if len(ds.ids) == 0 {
		return nil
	}
	// Looking ids up is much of a write's cost, so the tables that are mostly empty are asked first.
	const query = `
		SELECT EXISTS (SELECT FROM open_calls WHERE experiment_id = $1), EXISTS (SELECT FROM waiting_outcomes WHERE experiment_id = $1)`
	var open, waiting bool
	err := w.tx.QueryRow(ctx, query, w.id).Scan(&open, &waiting)
	if err == nil {
		err = ds.readRows(ctx, w, "calls")
	}
	if err == nil && open {
		err = ds.readRows(ctx, w, "open_calls")
	}
	if err == nil && waiting {
		err = ds.readWaiting(ctx, w)
	}
	if err == nil && w.trimmed {
		err = ds.readRemoved(ctx, w)
	}
	return err
}

func (ds *dossiers) readRows(ctx context.Context, w *writer, table string) error {
	return scanRows(ctx, w.tx, func(r *row) error {
		d := ds.of(r.ID)
		d.stored = r.clone()
		d.latest = d.stored
		return nil
	}, table+` WHERE experiment_id = $1 AND id = ANY($2)`, w.id, ds.ids)
}

func (ds *dossiers) readWaiting(ctx context.Context, w *writer) error {
	rows, _ := w.tx.Query(ctx, `SELECT id, outcome FROM waiting_outcomes WHERE experiment_id = $1 AND id = ANY($2)`, w.id, ds.ids)
	var id string
	var outcome *arms.Outcome
	_, err := pgx.ForEachRow(rows, []any{&id, &outcome}, func() error {
		ds.of(id).waiting, outcome = outcome, nil
		return nil
	})
	return err
}

func (ds *dossiers) readRemoved(ctx context.Context, w *writer) error {
	hashes, ids := make([]int64, len(ds.ids)), make(map[int64]string, len(ds.ids))
	for i, id := range ds.ids {
		hashes[i] = hash(id)
		ids[hashes[i]] = id
	}
	removed, err := collect[int64](ctx, w.tx, `SELECT id_hash FROM removed_calls WHERE experiment_id = $1 AND id_hash = ANY($2)`, w.id, hashes)
	for _, h := range removed {
		ds.of(ids[h]).removed = true
	}
	return err
}
