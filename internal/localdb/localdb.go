// Package localdb runs a private Postgres: no TCP, a random password, and a
// socket that only its owner can reach. The server never outlives the program
// that started it, and is started again if it dies first.
package localdb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const restartPause = 250 * time.Millisecond

// ErrNotRunning marks a failure to start a Postgres that has all it needs. It is tried again.
var ErrNotRunning = errors.New("the embedded Postgres did not start")

// DB is a private Postgres.
type DB struct {
	cluster  *cluster
	owner    *flock.Flock
	launched chan struct{} // closed after the first attempt
	failure  error         // of that attempt
	cancel   context.CancelFunc
	stopped  chan error
	stopping sync.Once
	stopErr  error
}

// Launch runs the durable Postgres that is kept in dir, creating it on first use,
// and does not wait for it to recover from a crash. Nothing else may be kept in
// dir. The context bounds only the call.
func Launch(ctx context.Context, dir string) (*DB, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	return start(ctx, &cluster{dir: dir})
}

// Ready waits for the first attempt to start, and returns its outcome.
func (db *DB) Ready(ctx context.Context) error {
	select {
	case <-db.launched:
		return db.failure
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (db *DB) await(ctx context.Context) (*DB, error) {
	if err := db.Ready(ctx); err != nil {
		return nil, errors.Join(err, db.Stop())
	}
	return db, nil
}

// StartTemporary runs an empty Postgres that never syncs to disk and whose
// data is deleted when it stops.
func StartTemporary(ctx context.Context) (*DB, error) {
	dir, err := os.MkdirTemp("", "tailgate-db-")
	if err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	db, err := start(ctx, &cluster{dir: dir, temporary: true})
	if err != nil {
		return nil, err
	}
	return db.await(ctx)
}

func start(ctx context.Context, c *cluster) (*DB, error) {
	db := &DB{cluster: c, owner: flock.New(c.path("owner.lock")), launched: make(chan struct{}), stopped: make(chan error, 1)}
	if err := db.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start Postgres in %s: %w", c.dir, err), db.release())
	}
	ctx, db.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		running, err := c.launch(ctx)
		if err != nil {
			db.failure = fmt.Errorf("%w in %s: %w", ErrNotRunning, c.dir, err)
		}
		if close(db.launched); err != nil {
			running = db.relaunch(ctx)
		}
		db.stopped <- db.supervise(ctx, running)
	}()
	return db, nil
}

func (db *DB) prepare(ctx context.Context) error {
	if err := os.MkdirAll(db.cluster.dir, 0o700); err != nil {
		return err
	}
	if locked, err := db.owner.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.New("another process is using it")
	}
	return db.cluster.prepare(ctx)
}

// supervise keeps a server running until ctx ends, and then stops it.
func (db *DB) supervise(ctx context.Context, running *server) error {
	for running != nil {
		select {
		case <-ctx.Done():
			return running.stop(db.cluster.stopBy)
		case <-running.exited:
			slog.Warn("the embedded Postgres stopped; starting it again", "log", db.cluster.path(logFile))
			running = db.relaunch(ctx)
		}
	}
	return nil
}

// relaunch tries until a server runs, and returns nil if ctx ends first.
func (db *DB) relaunch(ctx context.Context) *server {
	for pause := restartPause; sleep(ctx, pause) == nil; pause = min(2*pause, 30*time.Second) {
		running, err := db.cluster.launch(ctx)
		if err == nil {
			return running
		}
		if ctx.Err() == nil {
			slog.Error("cannot start the embedded Postgres", "error", err)
		}
	}
	return nil
}

// URL returns the address to connect to. It holds the password, and stays the
// same until Stop.
func (db *DB) URL() string { return db.cluster.url() }

// Stop shuts Postgres down and waits until it has gone. It may be called again.
func (db *DB) Stop() error { return db.StopBy(time.Now().Add(time.Minute)) }

// StopBy is Stop with a deadline, before which it turns to an immediate shutdown.
func (db *DB) StopBy(deadline time.Time) error {
	db.stopping.Do(func() {
		db.cluster.stopBy = deadline
		db.cancel()
		db.stopErr = errors.Join(<-db.stopped, db.release())
	})
	return db.stopErr
}

func (db *DB) release() error {
	c := db.cluster
	var errs []error
	if c.releaseBinaries != nil {
		errs = append(errs, c.releaseBinaries())
	}
	errs = append(errs, db.owner.Close())
	for _, dir := range c.scratch() {
		errs = append(errs, os.RemoveAll(dir))
	}
	return errors.Join(errs...)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
