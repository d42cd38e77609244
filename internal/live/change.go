package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// ErrExists is returned by Create for a name that is taken.
var ErrExists = errors.New("an experiment of that name exists")

// NotFound is the name of an experiment that does not exist. It is a store.ErrNotFound.
type NotFound string

func (n NotFound) Error() string { return fmt.Sprintf("there is no experiment %.100q", string(n)) }

// Unwrap makes errors.Is see store.ErrNotFound.
func (NotFound) Unwrap() error { return store.ErrNotFound }

// Put creates or updates an experiment. Its state stays as it is unless one is given.
func (c *Catalog) Put(ctx context.Context, experiment *arms.Experiment) (*arms.Saved, error) {
	return c.save(ctx, experiment.Name, func(current *arms.Experiment) (*arms.Experiment, error) {
		return withStatus(experiment, current), nil
	})
}

// Create is Put for an experiment that must be new.
func (c *Catalog) Create(ctx context.Context, experiment *arms.Experiment) (*arms.Saved, error) {
	return c.save(ctx, experiment.Name, func(current *arms.Experiment) (*arms.Experiment, error) {
		if current != nil {
			return nil, ErrExists
		}
		return withStatus(experiment, nil), nil
	})
}

// Try returns what Put would do, and changes nothing.
func (c *Catalog) Try(experiment *arms.Experiment) (*arms.Saved, error) {
	current := c.Get(experiment.Name)
	next := withStatus(experiment, current)
	if current == nil || current.StartsPhase(next) {
		next.Phase++
	}
	return c.review(current, next)
}

// SetState runs, pauses or finishes an experiment. Only a finished one has a winner.
func (c *Catalog) SetState(ctx context.Context, name string, state arms.State, winner string) (*arms.Saved, error) {
	return c.setStatus(ctx, name, func(status *arms.Status) { setState(status, state, winner) })
}

// PauseFor pauses an experiment for a reason, unless its phase or state has changed since it was seen.
func (c *Catalog) PauseFor(ctx context.Context, seen *arms.Experiment, reason string) (*arms.Saved, error) {
	return c.setStatus(ctx, seen.Name, func(status *arms.Status) {
		if status.Phase == seen.Phase && status.StateSince.Equal(seen.StateSince) {
			setState(status, arms.StatePaused, "")
			status.Reason = reason
		}
	})
}

// Delete removes an experiment with all its calls.
func (c *Catalog) Delete(ctx context.Context, name string) error {
	experiment, err := c.Find(ctx, name)
	if err != nil {
		return err
	}
	if err := c.store.Delete(ctx, name); err != nil {
		return err
	}
	c.publish(name, nil)
	c.phases.Delete(experiment.ID)
	return nil
}

// Rebuild counts an experiment's tallies again from its calls.
func (c *Catalog) Rebuild(ctx context.Context, name string) error {
	experiment, err := c.Find(ctx, name)
	if err != nil {
		return err
	}
	return c.store.Rebuild(ctx, experiment.ID)
}

// setStatus does not consult the providers: an experiment whose provider has
// left the configuration can still be paused.
func (c *Catalog) setStatus(ctx context.Context, name string, change func(*arms.Status)) (*arms.Saved, error) {
	stored, err := c.store.Save(ctx, name, func(current *arms.Experiment) (*arms.Experiment, error) {
		if current == nil {
			return nil, NotFound(name)
		}
		next := *current
		change(&next.Status)
		return &next, next.Check()
	})
	if err != nil {
		return nil, err
	}
	c.publish(name, stored)
	return &arms.Saved{Experiment: *stored, Changes: []arms.Change{}}, nil
}

func (c *Catalog) save(ctx context.Context, name string, change func(*arms.Experiment) (*arms.Experiment, error)) (*arms.Saved, error) {
	var saved *arms.Saved
	stored, err := c.store.Save(ctx, name, func(current *arms.Experiment) (*arms.Experiment, error) {
		next, err := change(current)
		if err == nil {
			saved, err = c.review(current, next)
		}
		return next, err
	})
	if err != nil {
		return nil, err
	}
	c.publish(name, stored)
	saved.Experiment = *stored
	return saved, nil
}

func (c *Catalog) review(current, next *arms.Experiment) (*arms.Saved, error) {
	if err := next.Check(); err != nil {
		return nil, err
	}
	if err := c.providers.Serve(next); err != nil {
		return nil, err
	}
	saved := &arms.Saved{Experiment: *next, Created: current == nil, Changes: []arms.Change{}}
	if current != nil {
		saved.Changes = append(saved.Changes, current.Changes(next)...)
	}
	return saved, nil
}

// withStatus returns a copy of wanted with its defaults and the status it is to have.
func withStatus(wanted, current *arms.Experiment) *arms.Experiment {
	next := *wanted
	next.SetDefaults()
	next.Status = arms.Status{State: arms.StateRunning}
	if current != nil {
		next.Status = current.Status
	}
	if wanted.State != "" {
		setState(&next.Status, wanted.State, wanted.Winner)
	}
	return &next
}

func setState(status *arms.Status, state arms.State, winner string) {
	if state != status.State {
		status.Reason = ""
		// From paused to finished, calls stopped counting at the pause.
		if state == arms.StateRunning || status.State == arms.StateRunning {
			status.StateSince = time.Now().UTC().Truncate(time.Microsecond)
		}
	}
	status.State, status.Winner = state, winner
}
