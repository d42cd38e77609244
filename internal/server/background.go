package server

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
)

// task is work that every server repeats in the background.
type task struct {
	name         string
	every, limit time.Duration
	do           func(context.Context) error
}

func (s *Server) startBackgroundTasks(ctx context.Context) {
	o := s.options
	watcher := &live.Watcher{Catalog: s.catalog, Reporter: s.reporter, Store: s.store, Log: o.Log}
	if alerts := o.Config.Alerts; alerts.Webhook != "" || alerts.WebhookEnv != "" {
		watcher.Webhook = &live.Webhook{URL: cmp.Or(alerts.Webhook, o.Getenv(alerts.WebhookEnv)), PublicURL: alerts.PublicURL}
	}
	maintain := func(ctx context.Context) error { return s.store.Maintain(ctx, time.Duration(o.Config.Retention)) }

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, t := range []task{
		{"reading experiments", 500 * time.Millisecond, 5 * time.Second, s.refresh},
		{"storing pauses and sign-outs", 500 * time.Millisecond, 5 * time.Second, s.catalog.StoreHeld},
		{"keeping a copy of the experiments", time.Second, time.Minute, func(context.Context) error { return s.catalog.Keep() }},
		{"writing a heartbeat", time.Second, 5 * time.Second, s.reporter.Heartbeat},
		{"closing overdue calls", time.Second, time.Minute, maintain},
		{"counting shadows' copies", time.Second, time.Minute, s.countCopies},
		{"checking guardrails", 2 * time.Second, time.Minute, watcher.Check},
	} {
		running.Go(func() { s.repeat(ctx, t) })
	}
	s.onStop(func() error { cancel(); running.Wait(); return nil })
}

func (s *Server) countCopies(ctx context.Context) error {
	return s.shadows.Count(ctx, s.catalog.All(), func(ctx context.Context, e *arms.Experiment) (copies int64, err error) {
		phase, err := s.store.TallyWithoutTimeline(ctx, e.ID, arms.Filter{Phase: e.Phase})
		if err != nil {
			return 0, err
		}
		for _, arm := range e.Arms[1:] {
			if sums := phase.Arms[arm.Name]; sums != nil {
				copies += sums.Calls
			}
		}
		return copies, nil
	})
}

// repeat logs when a task begins to fail and when it recovers, not each failure.
func (s *Server) repeat(ctx context.Context, t task) {
	pause := time.NewTimer(t.every)
	defer pause.Stop()
	for failing := false; ; pause.Reset(t.every) {
		select {
		case <-ctx.Done():
			return
		case <-pause.C:
		}
		limited, cancel := context.WithTimeout(ctx, t.limit)
		err := t.do(limited)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			s.options.Log.Error(t.name+" failed; it will be tried again", "error", err)
		} else if err == nil && failing {
			s.options.Log.Info(t.name + " works again")
		}
		failing = err != nil
	}
}
