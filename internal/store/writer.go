package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// patience is how long to wait for someone else's change to the experiment, as a lock_timeout.
type patience string

const (
	waitForLock patience = "0"  // no limit
	waitBriefly patience = "1s" // for a batch, but not for an import
)

// writer is a transaction that has one experiment to itself.
type writer struct {
	tx      pgx.Tx
	id      int64
	batch   int64
	trimmed bool
	phase   int // the current one, once it has been asked for

	ledgers map[int]*ledger // those read so far, by phase; all are saved at the end
	census  census

	// Staged for flush, by table.
	deletes map[string][]string
	inserts map[string][]*row
}

// change runs a job as the experiment's next batch.
func change(ctx context.Context, pool *pgxpool.Pool, id int64, wait patience, job func(*writer) error) error {
	options := pgx.TxOptions{BeginQuery: writing.BeginQuery + `; SET LOCAL lock_timeout = '` + string(wait) + `'`}
	return pgx.BeginTxFunc(ctx, pool, options, func(tx pgx.Tx) error {
		w := &writer{
			tx: tx, id: id, ledgers: map[int]*ledger{}, census: newCensus(),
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
	if err := w.census.flush(ctx, w); err != nil {
		return err
	}
	var writes pgx.Batch
	for _, l := range w.ledgers {
		l.queueSave(&writes, w.id)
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

// ledger returns a phase's ledger. Phase 0 is the current one.
func (w *writer) ledger(ctx context.Context, phase int) (l *ledger, err error) {
	if phase == 0 {
		if w.phase == 0 {
			if w.phase, err = currentPhase(ctx, w.tx, w.id); err != nil {
				return nil, err
			}
		}
		phase = w.phase
	}
	if l = w.ledgers[phase]; l == nil {
		if l, err = readLedger(ctx, w.tx, w.id, phase); err != nil {
			return nil, err
		}
		w.ledgers[phase] = l
	}
	return l, nil
}

// stage puts next in the place of old, which is nil for a new call and else of the same phase.
func (w *writer) stage(ctx context.Context, old, next *row) error {
	l, err := w.ledger(ctx, next.Phase)
	if err != nil {
		return err
	}
	next.experiment, next.batch, next.Phase = w.id, w.batch, l.phase
	next.crowded = l.admit(next.Tags)
	w.inserts[next.table()] = append(w.inserts[next.table()], next)
	if next.table() == "calls" {
		l.Changed = w.batch
		l.unfolded++
	}
	if old != nil {
		w.deletes[old.table()] = append(w.deletes[old.table()], old.ID)
		if old.final() {
			return nil // it only gained an outcome
		}
		if old.provisional && !next.provisional {
			l.Replaced, l.Folded[provisionalRows] = w.batch, 0
		}
		w.census.count(l, old, -1)
	}
	w.census.count(l, next, +1)
	return nil
}

// flush writes the staged rows.
func (w *writer) flush(ctx context.Context) error {
	for table, ids := range w.deletes {
		if _, err := w.tx.Exec(ctx, `DELETE FROM `+table+` WHERE experiment_id = $1 AND id = ANY($2)`, w.id, ids); err != nil {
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
