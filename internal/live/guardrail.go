package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// Watcher checks experiments.
type Watcher struct {
	Catalog  *Catalog
	Reporter *Reporter
	Store    *store.Store
	Webhook  *Webhook // nil when the server has none
	Log      *slog.Logger
}

// Check looks at every experiment once.
func (w *Watcher) Check(ctx context.Context) error {
	var failures []error
	for _, experiment := range w.Catalog.All() {
		if err := w.check(ctx, experiment); err != nil && !errors.Is(err, store.ErrNotFound) {
			failures = append(failures, fmt.Errorf("%s: %w", experiment.Name, err))
		}
	}
	return errors.Join(failures...)
}

func (w *Watcher) check(ctx context.Context, experiment *arms.Experiment) error {
	if experiment.State != arms.StateRunning {
		return w.announcePause(ctx, experiment)
	}
	if len(experiment.Guardrails) == 0 && w.Webhook == nil {
		return nil
	}
	r, err := w.Reporter.SinceResumed(ctx, experiment)
	if err != nil || r.Phase != experiment.Phase {
		return err
	}
	if broken := gate.Broken(r, experiment.Guardrails); len(broken) > 0 {
		return w.pause(ctx, experiment, r, broken)
	}
	switch {
	case r.SRM.Diagnosis != report.Healthy:
		text := fmt.Sprintf("%s has a sample ratio mismatch (%s). %s %s %s", experiment.Name, r.SRM.Diagnosis, r.Headline, r.SRM.Finding, r.SRM.Advice)
		return w.announce(ctx, experiment, "mismatch", text)
	case r.Decision == report.DecisionBroken:
		return w.announce(ctx, experiment, "broken "+string(r.Fault), experiment.Name+" is broken. "+r.Headline)
	}
	return nil
}

// pause tells of a mismatch that came with the broken rules in the same message.
func (w *Watcher) pause(ctx context.Context, experiment *arms.Experiment, r *report.Report, broken []gate.Finding) error {
	var reasons []string
	for i, finding := range broken {
		if i == 0 || broken[i-1].Arm != finding.Arm {
			reasons = append(reasons, r.Comparison(finding.Arm).Headline)
		}
		reasons = append(reasons, finding.Text)
	}
	if r.SRM.Diagnosis != report.Healthy {
		reasons = append(reasons, r.SRM.Finding)
	}
	saved, err := w.Catalog.PauseFor(ctx, experiment, strings.Join(reasons, " "))
	if err != nil || saved.Reason == "" {
		return err
	}
	w.Log.Warn("a guardrail paused an experiment", "experiment", experiment.Name, "reason", saved.Reason)
	return w.announcePause(ctx, &saved.Experiment)
}

// announcePause goes by the stored reason, so a message that could not be sent
// is tried again, by any server, for as long as the pause lasts.
func (w *Watcher) announcePause(ctx context.Context, experiment *arms.Experiment) error {
	if experiment.Reason == "" {
		return nil
	}
	text := fmt.Sprintf("A guardrail paused %s, and everyone now gets %s. %s", experiment.Name, experiment.Control().Name, experiment.Reason)
	return w.announce(ctx, experiment, fmt.Sprintf("paused %d", experiment.StateSince.UnixMicro()), text)
}

func (w *Watcher) announce(ctx context.Context, experiment *arms.Experiment, key, text string) error {
	if w.Webhook == nil {
		return nil
	}
	if first, err := w.Store.ClaimAlert(ctx, experiment.ID, experiment.Phase, key); err != nil || !first {
		return err
	}
	err := w.Webhook.send(ctx, experiment.Name, text)
	if err != nil {
		// The claim is given back also while the server is stopping.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
		defer cancel()
		err = errors.Join(err, w.Store.ReleaseAlert(ctx, experiment.ID, experiment.Phase, key))
	}
	return err
}
