package recorder

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/tailgate-ab/tailgate/internal/store"
)

const parallelWrites = 4

var errPanic = errors.New("the store panicked")

// store returns when the batch is dealt with, or ctx has ended.
func (r *Recorder) store(ctx context.Context, experiment int64, b *store.Batch) {
	if records := size(b); r.sendBatch(ctx, experiment, b, false) == nil {
		r.pending.Add(-int64(records))
	}
}

// sendBatch halves a batch that the store refuses until the records at fault
// stand alone, and sets those aside. Again says that its records were set aside before.
func (r *Recorder) sendBatch(ctx context.Context, experiment int64, b *store.Batch, again bool) error {
	if isEmpty(b) {
		return nil
	}
	if again {
		_, b.Recovered = identify(b)
	}
	var refusal error
	err := r.retry(ctx, func() error {
		switch err := r.write(ctx, experiment, b); {
		case errors.Is(err, store.ErrNotFound):
			return r.keepStrays(ctx, experiment, b)
		case err == nil:
			if _, stray := r.strays.LoadAndDelete(experiment); stray {
				signal(r.found)
			}
		case errors.Is(err, errPanic), store.IsPermanent(err):
			refusal = err
		default:
			return err
		}
		return nil
	})
	switch {
	case refusal == nil:
		return err
	case size(b) == 0:
		r.complaints.Do(func() {
			r.log.Error("the store refused a count of dropped records", "experiment_id", experiment, "error", refusal)
		})
		return nil
	case size(b) == 1 && b.Dropped == 0:
		return r.setAside(ctx, experiment, b, again, refusal)
	}
	first, second := halve(b)
	return errors.Join(r.sendBatch(ctx, experiment, first, again), r.sendBatch(ctx, experiment, second, again))
}

// write survives a panic, which the same record would cause again after every restart.
func (r *Recorder) write(ctx context.Context, experiment int64, b *store.Batch) (err error) {
	if err := r.writers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.writers.Release(1)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, cause, debug.Stack())
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, r.writeTimeout)
	defer cancel()
	return r.db.Write(ctx, experiment, b)
}

// retry repeats attempt until it succeeds or ctx ends. It logs the start and the
// end of an outage, not each failure.
func (r *Recorder) retry(ctx context.Context, attempt func() error) error {
	for pause, failed := r.period/16, false; ; pause, failed = min(2*pause, r.period), true {
		err := attempt()
		if err == nil {
			if failed && r.failure.Swap(nil) != nil {
				r.log.Info("storing records again", "pending", r.pending.Load())
			}
			return nil
		}
		if ctx.Err() == nil && r.failure.Swap(&err) == nil {
			r.log.Warn("cannot store records; they will be tried again", "error", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
