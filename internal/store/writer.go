package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// lockTimeout is how long to wait for someone else's change to the experiment, as a lock_timeout.
type lockTimeout string

const (
	waitForLock lockTimeout = "0"  // no limit
	waitBriefly lockTimeout = "1s" // for a batch, but not for an import
)

// writer is a transaction that has one experiment to itself.
type writer struct {
	tx        pgx.Tx
	id        int64
	batch     int64
	trimmed   bool
	importing bool
	seen      seenIDs // nil unless this batch stores all that the experiment has
	phase     int     // the current one, once it has been asked for

	states   map[int]*phaseState // those read so far, by phase; all are saved at the end
	units    unitChanges
	turnIDs  []string // those that a waiting outcome may now be meant for
	newLinks []uint64 // those that turns have gained, by which unmatched calls may be waiting

	// Staged for flush, by table.
	deletes map[string][]string
	inserts map[string][]*row
}

// change runs a job as the experiment's next batch.
func change(ctx context.Context, pool *pgxpool.Pool, id int64, wait lockTimeout, job func(*writer) error) error {
	options := pgx.TxOptions{BeginQuery: writing.BeginQuery + `; SET LOCAL lock_timeout = '` + string(wait) + `'`}
	return pgx.BeginTxFunc(ctx, pool, options, func(tx pgx.Tx) error {
		w := &writer{
			tx: tx, id: id, states: map[int]*phaseState{}, units: newUnitChanges(),
			deletes: map[string][]string{}, inserts: map[string][]*row{},
		}
		const query = `SELECT batch + 1, trimmed FROM heads WHERE experiment_id = $1 FOR UPDATE`
		if err := tx.QueryRow(ctx, query, id).Scan(&w.batch, &w.trimmed); err != nil {
			return found(err)
		}
		if err := job(w); err != nil {
			return err
		}
		return w.finish(ctx)
	})
}

func (w *writer) finish(ctx context.Context) error {
	if err := w.flushUnits(ctx); err != nil {
		return err
	}
	var writes pgx.Batch
	for _, state := range w.states {
		state.queueSave(&writes, w.id)
	}
	writes.Queue(`UPDATE heads SET batch = $2, trimmed = $3 WHERE experiment_id = $1`, w.id, w.batch, w.trimmed)
	return w.send(ctx, &writes)
}

func (w *writer) send(ctx context.Context, statements *pgx.Batch) error {
	if statements.Len() == 0 {
		return nil
	}
	return w.tx.SendBatch(ctx, statements).Close()
}

// phaseState returns a phase's state. Phase 0 is the current one.
func (w *writer) phaseState(ctx context.Context, phase int) (state *phaseState, err error) {
	if phase == 0 {
		if w.phase == 0 {
			if w.phase, err = currentPhase(ctx, w.tx, w.id); err != nil {
				return nil, err
			}
		}
		phase = w.phase
	}
	if state = w.states[phase]; state == nil {
		if state, err = readPhaseState(ctx, w.tx, w.id, phase); err != nil {
			return nil, err
		}
		if w.states[phase] = state; state.JoinedSince.IsZero() {
			state.JoinedSince = time.Now().Truncate(time.Second).Add(time.Second)
		}
	}
	return state, nil
}

// stage puts next in the place of old, which is nil for a new call and else of the same phase.
func (w *writer) stage(ctx context.Context, old, next *row) error {
	state, err := w.phaseState(ctx, next.Phase)
	if err != nil {
		return err
	}
	if w.insert(state, next); old == nil {
		state.Calls++
	} else {
		w.deletes[old.table()] = append(w.deletes[old.table()], old.ID)
		if old.final() {
			return nil // it only gained an outcome
		}
		if old.provisional && !next.provisional {
			state.Replaced, state.Folded[provisionalRows] = w.batch, 0
		}
		w.units.count(state, old, -1)
	}
	w.units.count(state, next, +1)
	return nil
}

func (w *writer) insert(state *phaseState, r *row) {
	r.experiment, r.batch, r.crowded = w.id, w.batch, state.addSegments(r.Tags)
	if w.inserts[r.table()] = append(w.inserts[r.table()], r); !r.open() {
		w.changed(state)
	}
}

// changed notes a row that the phase's tallies lack.
func (w *writer) changed(state *phaseState) {
	state.Changed = w.batch
	state.unfolded++
}

// flush writes the staged rows.
func (w *writer) flush(ctx context.Context) error {
	for table, ids := range w.deletes {
		if _, err := w.tx.Exec(ctx, `DELETE FROM `+table+byID, w.id, ids); err != nil {
			return err
		}
	}
	for table, rows := range w.inserts {
		if err := copyRows(ctx, w.tx, table, rows); err != nil {
			return err
		}
	}
	clear(w.deletes)
	clear(w.inserts)
	return nil
}
