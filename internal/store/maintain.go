package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

const (
	// lostGrace lets the record of a call that ended at its timeout arrive first.
	lostGrace = 2 * time.Second
	// outcomeWait is how long an outcome waits for its call.
	outcomeWait = 7 * 24 * time.Hour
	// foldThreshold is the product of unfolded rows and their wait in seconds at which a
	// phase is folded: every 3 seconds at 10,000 calls a second, every 100 at 10.
	// Reads then fold few rows, and a quiet phase's tallies are seldom rewritten.
	foldThreshold = 100_000
	// maxTaskPages bounds the pages of rows that a task takes in one round.
	maxTaskPages = 10
)

// task is upkeep that is due for some experiments.
type task struct {
	name string
	due  string // a query for their ids, given the time
	time time.Time
	// do does a bounded part of it, and reports whether more is left.
	do func(w *writer, ctx context.Context, t time.Time) (more bool, err error)
}

// Maintain marks overdue calls as lost, closes turns, drops the outcomes and unmatched calls
// that have waited in vain, folds new calls into the stored tallies and, if retention is
// above 0, removes calls older than that. Every server should call it every few seconds.
func (s *Store) Maintain(ctx context.Context, retention time.Duration) error {
	return s.maintain(ctx, time.Now(), retention)
}

func (s *Store) maintain(ctx context.Context, now time.Time, retention time.Duration) error {
	tasks := []task{
		{"mark overdue calls as lost", `SELECT DISTINCT experiment_id FROM open_calls WHERE ` + overdue, now.Add(-lostGrace), (*writer).loseOverdue},
		{"close turns", `SELECT DISTINCT experiment_id FROM turns WHERE ` + dueForClosing, now, (*writer).closeTurns},
		{"drop old outcomes", `SELECT DISTINCT experiment_id FROM waiting_outcomes WHERE received_at < $1`, now.Add(-outcomeWait), (*writer).dropOutcomes},
		{"fold calls", `SELECT DISTINCT experiment_id FROM ledgers WHERE ` + dueForFolding, now, (*writer).foldDue},
	}
	wait := unmatchedWait
	if retention > 0 {
		tasks, wait = append(tasks, retentionTask(now, retention)), min(wait, retention)
	}
	var errs []error
	for _, job := range tasks {
		ids, err := collect[int64](ctx, s.live, job.due, job.time)
		if err != nil {
			return errors.Join(append(errs, failed(job.name, err))...)
		}
		for _, id := range ids { // one experiment's trouble does not stop the upkeep of the others
			errs = append(errs, failed(job.name, s.runTask(ctx, &job, id)))
		}
	}
	return errors.Join(append(errs, failed("drop unmatched calls", s.dropUnmatched(ctx, now.Add(-wait))))...)
}

// runTask does a task in short transactions, so that writes get their turn. It
// leaves the rest of a long one, or a busy experiment's, for the next round.
func (s *Store) runTask(ctx context.Context, job *task, id int64) error {
	for range maxTaskPages {
		more := false
		err := change(ctx, s.live, id, waitBriefly, func(w *writer) (err error) {
			more, err = job.do(w, ctx, job.time)
			return err
		})
		if busy := sqlState(err) == lockNotAvailable; busy || errors.Is(err, ErrNotFound) {
			return nil
		}
		if err != nil || !more {
			return err
		}
	}
	return nil
}

const overdue = `started_at + timeout_ms * interval '1 millisecond' < $1`

func (w *writer) loseOverdue(ctx context.Context, before time.Time) (more bool, err error) {
	var lost Batch
	err = scanRows(ctx, w.tx, func(r *row) error {
		r.Ending = arms.Lost
		lost.Calls = append(lost.Calls, r.Clone())
		return nil
	}, `open_calls WHERE `+overdue+` AND experiment_id = $2 LIMIT $3`, before, w.id, pageRows)
	if err != nil {
		return false, err
	}
	return len(lost.Calls) == pageRows, w.write(ctx, &lost, nil)
}

func (w *writer) dropOutcomes(ctx context.Context, before time.Time) (more bool, err error) {
	_, err = w.tx.Exec(ctx, `DELETE FROM waiting_outcomes WHERE experiment_id = $1 AND received_at < $2`, w.id, before)
	return false, err
}

var dueForFolding = fmt.Sprintf(`unfolded * extract(epoch FROM $1::timestamptz - unfolded_since) >= %d`, foldThreshold)

func (w *writer) foldDue(ctx context.Context, now time.Time) (more bool, err error) {
	phases, err := collect[int](ctx, w.tx, `SELECT phase FROM ledgers WHERE `+dueForFolding+` AND experiment_id = $2`, now, w.id)
	if err != nil {
		return false, err
	}
	for _, phase := range phases {
		state, err := w.phaseState(ctx, phase)
		if err == nil {
			err = w.checkpoint(ctx, state.newTallies(finalRows))
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}
