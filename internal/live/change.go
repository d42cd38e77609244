package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// ErrDeleted is returned by Create when the configuration names an experiment that was deleted.
var ErrDeleted = errors.New("an experiment of that name was deleted")

// Put creates or updates an experiment. Its state stays as it is unless one is given.
func (c *Catalog) Put(ctx context.Context, experiment *arms.Experiment, edit Edit) (*arms.Saved, error) {
	if err := c.StoreHeld(ctx); err != nil {
		return nil, err
	}
	var before *arms.Experiment
	saved, err := c.save(ctx, experiment.Name, edit, func(stored store.Stored) (*arms.Saved, error) {
		before = stored.Current
		return c.review(stored, withStatus(experiment, before))
	})
	if err == nil {
		c.countMoves(ctx, before, saved.Moves)
	}
	return saved, err
}

// Create is Put for an experiment that must be new. The configuration, which is
// read at every start, does not bring back one that was deleted.
func (c *Catalog) Create(ctx context.Context, experiment *arms.Experiment, edit Edit) (*arms.Saved, error) {
	return c.save(ctx, experiment.Name, edit, func(stored store.Stored) (*arms.Saved, error) {
		switch {
		case stored.Current != nil:
			return nil, ErrExists
		case stored.DeletedVersion > 0 && edit.By == arms.ByConfiguration:
			return nil, ErrDeleted
		}
		return c.review(stored, withStatus(experiment, nil))
	})
}

// Try returns what Put would do, and changes nothing.
func (c *Catalog) Try(experiment *arms.Experiment) (*arms.Saved, error) {
	stored := store.Stored{Current: c.Get(experiment.Name)}
	stored.Others = slices.DeleteFunc(c.All(), func(other *arms.Experiment) bool { return other.Name == experiment.Name })
	next := withStatus(experiment, stored.Current)
	if stored.Current == nil || stored.Current.StartsPhase(next) {
		next.Phase++
	}
	saved, err := c.review(stored, next)
	if err == nil {
		c.countMoves(context.Background(), stored.Current, saved.Moves)
	}
	return saved, err
}

// countMoves adds how many units each move takes, unless the database is slow to say.
func (c *Catalog) countMoves(ctx context.Context, before *arms.Experiment, moves []arms.Move) {
	if len(moves) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	if phase, err := c.store.TallyWithoutTimeline(ctx, before.ID, arms.Filter{Phase: before.Phase}); err == nil {
		for i := range moves {
			moves[i].Units = int64(moves[i].Share*float64(phase.Units[moves[i].From]) + 0.5)
		}
	}
}

// SetState runs, pauses or finishes an experiment. Only a finished one has a winner.
// A pause works without the database, and is then Unstored.
func (c *Catalog) SetState(ctx context.Context, name string, state arms.State, winner string, edit Edit) (*arms.Saved, error) {
	change := func(status *arms.Status) { setState(status, state, winner) }
	if state == arms.StatePaused && winner == "" {
		return c.pause(ctx, name, edit, change)
	}
	return c.setStatus(ctx, name, edit, change)
}

// PauseFor has a guardrail pause an experiment, unless its phase or state has changed since it was seen.
func (c *Catalog) PauseFor(ctx context.Context, seen *arms.Experiment, reason string) (*arms.Saved, error) {
	return c.pause(ctx, seen.Name, Edit{By: arms.ByGuardrail}, func(status *arms.Status) {
		if status.Phase == seen.Phase && status.StateSince.Equal(seen.StateSince) {
			setState(status, arms.StatePaused, "")
			status.Reason = reason
		}
	})
}

// Delete removes an experiment with all its calls. Its app's calls go on to the provider.
func (c *Catalog) Delete(ctx context.Context, name string, edit Edit) error {
	if _, err := c.Find(ctx, name); err != nil {
		return err
	}
	if err := c.store.Delete(ctx, name, func(current *arms.Experiment) error { return edit.check(name, current) }); err != nil {
		return err
	}
	c.publish(name, nil)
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

func (c *Catalog) setStatus(ctx context.Context, name string, edit Edit, change func(*arms.Status)) (*arms.Saved, error) {
	if err := c.StoreHeld(ctx); err != nil { // an earlier pause must not undo this
		return nil, err
	}
	return c.save(ctx, name, edit, changeStatus(name, change))
}

// changeStatus does not consult the providers: an experiment whose provider has
// left the configuration can still be paused.
func changeStatus(name string, change func(*arms.Status)) func(store.Stored) (*arms.Saved, error) {
	return func(stored store.Stored) (*arms.Saved, error) {
		if stored.Current == nil {
			return nil, NotFound(name)
		}
		next := *stored.Current
		change(&next.Status)
		if next.State == arms.StatePaused { // which nothing may stand in the way of
			stored.Others = nil
		}
		return &arms.Saved{Experiment: next, Changes: []arms.Change{}}, check(&next, stored.Others)
	}
}

func (c *Catalog) save(ctx context.Context, name string, edit Edit, change func(store.Stored) (*arms.Saved, error)) (*arms.Saved, error) {
	var saved *arms.Saved
	result, err := c.store.Save(ctx, name, edit.By, func(stored store.Stored) (_ *arms.Experiment, err error) {
		if err = edit.check(name, stored.Current); err == nil {
			saved, err = change(stored)
		}
		if err != nil {
			return nil, err
		}
		return &saved.Experiment, nil
	})
	if err != nil {
		return nil, err
	}
	c.publish(name, result)
	saved.Experiment = *result
	return saved, nil
}

func (c *Catalog) review(stored store.Stored, next *arms.Experiment) (*arms.Saved, error) {
	if err := check(next, stored.Others); err != nil {
		return nil, err
	}
	if err := c.providers.Serve(next); err != nil {
		return nil, err
	}
	saved := &arms.Saved{Experiment: *next, Created: stored.Current == nil, Changes: []arms.Change{}}
	if !saved.Created {
		saved.Changes = append(saved.Changes, stored.Current.Changes(next)...)
		saved.Moves = stored.Current.Moves(next)
	}
	return saved, nil
}

// check judges an experiment by itself and beside the others, none of which can change meanwhile.
func check(next *arms.Experiment, others []*arms.Experiment) error {
	if err := next.Check(); err != nil {
		return err
	}
	return next.CheckBeside(others)
}

// withStatus returns a copy of wanted with its defaults and the status it is to have.
func withStatus(wanted, current *arms.Experiment) *arms.Experiment {
	next := *wanted
	next.SetDefaults()
	next.Status = arms.Status{State: arms.StateRunning, CreatedAt: time.Now().UTC()}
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
