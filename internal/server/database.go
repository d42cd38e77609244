package server

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tailgate-ab/tailgate/api"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/localdb"
	"github.com/tailgate-ab/tailgate/internal/recorder"
	"github.com/tailgate-ab/tailgate/internal/store"
)

const (
	// knownWait is how long a server that knows its experiments waits for newer ones.
	knownWait = time.Second
	// firstWait lets a new server and its Postgres be started together, as containers are.
	firstWait    = 30 * time.Second
	connectPause = 250 * time.Millisecond

	// stopWait bounds all that follows the grace period, of which the last delivery
	// may take lastDeliveryWait. What is left then stays in the journal.
	stopWait         = 9 * time.Second
	lastDeliveryWait = 4 * time.Second
)

func (s *Server) openData(ctx context.Context) (err error) {
	o := s.options
	if o.DatabaseURL == "" {
		if s.embedded, err = localdb.Launch(ctx, filepath.Join(o.DataDir, "postgres")); err != nil {
			return err
		}
		s.onStop(func() error { return s.embedded.StopBy(s.stopping.Add(o.Grace + stopWait)) })
		o.DatabaseURL = s.embedded.URL()
	}
	if s.store, err = store.New(ctx, o.DatabaseURL); err != nil {
		return err
	}
	s.store.Memory = s.memory
	s.onStop(func() error { s.store.Close(); return nil })
	s.catalog = live.NewCatalog(s.store, o.Config.AllProviders())
	known, err := s.catalog.Recall(filepath.Join(o.DataDir, "experiments.json"))
	if err != nil {
		o.Log.Warn("cannot read the experiments of the last run", "error", err)
	}
	s.guard.KeepSessionsIn(s.catalog)
	if err := s.awaitDatabase(ctx, known); err != nil {
		return err
	}
	if s.recorder, err = recorder.Open(filepath.Join(o.DataDir, "journal"), s.store, o.Log); err != nil {
		return err
	}
	s.reporter = live.NewReporter(s.catalog, s.store, s.recorder)
	s.onStop(func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastDeliveryWait)
		defer cancel()
		err := s.recorder.Close(ctx)
		if ctx.Err() == nil {
			_ = s.reporter.Leave(ctx) // else the others forget it in time
		}
		return err
	})
	return nil
}

// awaitDatabase starts to connect, and waits for that only as long as the server
// has nothing to serve. A fault that waiting will not mend, such as a wrong
// password, ends the start if it shows by then.
func (s *Server) awaitDatabase(ctx context.Context, known bool) error {
	background, cancel := context.WithCancel(context.WithoutCancel(ctx))
	outcome, ended := make(chan error, 1), make(chan struct{})
	var failure atomic.Pointer[error]
	failure.Store(new(errors.New("it has not answered yet")))
	go func() {
		defer close(ended)
		s.keepConnecting(background, func(err error) {
			if failure.Store(&err); !store.IsUnavailable(err) && (!known || !errors.Is(err, localdb.ErrNotRunning)) && len(outcome) == 0 {
				outcome <- err
			}
		})
	}()
	s.onStop(func() error { cancel(); <-ended; return nil })

	limit := time.After(knownWait)
	if !known && s.embedded != nil {
		limit = nil // its recovery from a crash takes as long as it takes
	} else if !known {
		limit = time.After(firstWait)
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), *failure.Load())
	case <-limit:
	}
	if !known {
		return fmt.Errorf("a new data directory needs Postgres for its experiments: %w", *failure.Load())
	}
	s.options.Log.Warn("using the experiments of the last run until Postgres answers")
	return nil
}

// keepConnecting tells the outcome of each attempt, until one succeeds.
func (s *Server) keepConnecting(ctx context.Context, tell func(error)) {
	complaints := rate.Sometimes{First: 2, Interval: time.Minute}
	for pause, first := connectPause, true; ; pause, first = min(2*pause, time.Second), false {
		err := s.connect(ctx, first)
		if tell(err); err == nil || ctx.Err() != nil {
			return
		}
		complaints.Do(func() { s.options.Log.Warn("cannot prepare the database; it will be tried again", "error", err) })
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (s *Server) connect(ctx context.Context, first bool) error {
	if s.embedded != nil && first {
		if err := s.embedded.Ready(ctx); err != nil {
			return err
		}
	}
	if err := s.store.Migrate(ctx); err != nil {
		return err
	}
	if err := s.refresh(ctx); err != nil {
		return err
	}
	return s.createMissing(ctx)
}

// createMissing never updates: an old file on one server must not undo a change made since.
func (s *Server) createMissing(ctx context.Context) error {
	file, log := s.options.Config, s.options.Log
	for i := range file.Experiments {
		wanted := &file.Experiments[i]
		if s.catalog.Get(wanted.Name) != nil {
			continue
		}
		switch _, err := s.catalog.Create(ctx, wanted, live.Edit{By: arms.ByConfiguration}); {
		case err == nil:
			log.Info("created an experiment", "experiment", wanted.Name)
		case store.IsUnavailable(err):
			return err
		case !errors.Is(err, live.ErrExists) && !errors.Is(err, live.ErrDeleted):
			return file.Locate(i, err)
		}
	}
	if err := s.catalog.Refresh(ctx); err != nil {
		return err
	}
	for i := range file.Experiments {
		s.warnIfDifferent(&file.Experiments[i])
	}
	return nil
}

func (s *Server) warnIfDifferent(wanted *arms.Experiment) {
	log, stored := s.options.Log, s.catalog.Get(wanted.Name)
	if stored == nil {
		log.Warn("the file has an experiment that was deleted, which stays so; 'tailgate apply' creates it again", "experiment", wanted.Name)
		return
	}
	var fields []string
	for _, change := range stored.Changes(wanted) {
		fields = append(fields, change.Field)
	}
	if len(fields) > 0 {
		log.Warn("the file differs from the stored experiment, which stays as it is; 'tailgate apply' updates it", "experiment", wanted.Name, "fields", fields)
	}
}

func (s *Server) refresh(ctx context.Context) error {
	err := s.catalog.Refresh(ctx)
	s.databaseUp.Store(err == nil)
	return err
}

func (s *Server) health() api.Health {
	health := api.Health{Ready: true, Database: "ok", Journal: "ok"}
	if !s.databaseUp.Load() {
		health.Database = "unreachable"
	} else if s.reporter.ReadOnly() {
		health.Database = "read-only"
	}
	if stats := s.recorder.Stats(); stats.Full {
		health.Journal = "full"
	} else if stats.Behind > recorder.StaleAfter {
		health.Journal = "behind"
	}
	return health
}
