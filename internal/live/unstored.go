package live

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// Pausing and signing out make things safe, so they must work when nothing else
// does. If the database cannot take one, it holds on this server and is stored later.

// pause is an order to pause an experiment.
type pause struct {
	Experiment int64
	From       arms.State
	At         time.Time
	By         arms.Author
	Reason     string
}

// apply pauses, unless someone has set the state since the order was given.
func (p pause) apply(status *arms.Status) {
	undecided := (status.State == p.From || status.State == arms.StateRunning) && !status.StateSince.After(p.At)
	if status.ID == p.Experiment && status.State != arms.StatePaused && undecided {
		if status.State == arms.StateRunning {
			status.StateSince = p.At
		}
		status.State, status.Winner, status.Reason = arms.StatePaused, "", p.Reason
	}
}

// pause makes a change that pauses an experiment, or else holds it.
func (c *Catalog) pause(ctx context.Context, name string, edit Edit, change func(*arms.Status)) (*arms.Saved, error) {
	brief, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	saved, err := c.setStatus(brief, name, edit, change)
	current := c.Get(name)
	_, conflict := errors.AsType[*Conflict](err)
	if err == nil || conflict || errors.Is(err, store.ErrNotFound) || current == nil {
		return saved, err
	}
	if err := edit.check(name, current); err != nil {
		return nil, err
	}
	next := *current
	if change(&next.Status); next.State != arms.StatePaused { // a guardrail came too late
		return nil, err
	}
	// What this server knows may be old, so the order stands even if it seems to change nothing.
	order := pause{current.ID, current.State, time.Now().UTC().Truncate(time.Microsecond), edit.By, next.Reason}
	c.update(func(s *snapshot) {
		order.From = cmp.Or(s.Experiments[name], current).State // as it is stored, under any earlier order
		s.Pauses = with(s.Pauses, name, order)
	})
	next = *current
	order.apply(&next.Status)
	return &arms.Saved{Experiment: next, Changes: []arms.Change{}, Unstored: true}, nil
}

// PauseUnstored reports whether the experiment's pause so far holds only on this server.
func (c *Catalog) PauseUnstored(name string) bool {
	_, held := c.current.Load().Pauses[name]
	return held
}

// EndSession has every server refuse a sign-in from now on.
func (c *Catalog) EndSession(ctx context.Context, id string, expires time.Time) {
	c.update(func(next *snapshot) { next.SignOuts = with(next.SignOuts, id, expires) })
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	_ = c.StoreHeld(ctx) // it is tried again in the background
}

// SessionEnded reports whether a sign-in has been ended, on any server.
func (c *Catalog) SessionEnded(id string) bool {
	s := c.current.Load()
	return !s.EndedSessions[id].IsZero() || !s.SignOuts[id].IsZero()
}

// StoreHeld stores the pauses and sign-outs that so far hold only on this server.
func (c *Catalog) StoreHeld(ctx context.Context) error {
	held := c.current.Load()
	for name, order := range held.Pauses {
		_, err := c.save(ctx, name, Edit{By: order.By}, changeStatus(name, order.apply))
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		c.update(func(next *snapshot) {
			if next.Pauses[name] == order {
				next.Pauses = without(next.Pauses, name)
			}
		})
	}
	for id, expires := range held.SignOuts {
		if err := c.store.EndSession(ctx, id, expires); err != nil {
			return err
		}
		c.update(func(next *snapshot) {
			next.Revision, next.EndedSessions, next.SignOuts = "", with(next.EndedSessions, id, expires), without(next.SignOuts, id)
		})
	}
	return nil
}

// with and without change a copy, since a snapshot's maps are shared.
func with[V any](m map[string]V, key string, value V) map[string]V {
	m = maps.Collect(maps.All(m))
	m[key] = value
	return m
}

func without[V any](m map[string]V, key string) map[string]V {
	m = maps.Clone(m)
	delete(m, key)
	return m
}
