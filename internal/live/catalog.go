// Package live serves the experiments of a running server. The Catalog keeps
// them in memory, so that no call waits for the database, and is the one way in
// which they change. The Reporter builds their reports from the store. The
// Watcher pauses one whose guardrail is shown broken, and announces that and any
// sample ratio mismatch once across all servers.
package live

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// Catalog holds the experiments as last read from the store.
type Catalog struct {
	store     *store.Store
	providers arms.Providers
	current   atomic.Pointer[snapshot]
	phases    sync.Map // experiment id to []arms.Phase
}

// snapshot is never changed once it is published.
type snapshot struct {
	revision string // empty after a change here, which forces the next refresh
	byName   map[string]*arms.Experiment
	linkKey  [32]byte
}

// OpenCatalog reads the experiments.
func OpenCatalog(ctx context.Context, db *store.Store, providers arms.Providers) (*Catalog, error) {
	c := &Catalog{store: db, providers: providers}
	c.current.Store(&snapshot{byName: map[string]*arms.Experiment{}})
	return c, c.Refresh(ctx)
}

// Get returns the experiment of that name, or nil. It is shared: do not change it.
func (c *Catalog) Get(name string) *arms.Experiment { return c.current.Load().byName[name] }

// Find is Get for callers that can wait for the database. It also finds an
// experiment that another server made a moment ago, and else returns a NotFound.
func (c *Catalog) Find(ctx context.Context, name string) (*arms.Experiment, error) {
	if experiment := c.Get(name); experiment != nil {
		return experiment, nil
	}
	if err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	if experiment := c.Get(name); experiment != nil {
		return experiment, nil
	}
	return nil, NotFound(name)
}

// All returns the experiments by name. They are shared: do not change them.
func (c *Catalog) All() []*arms.Experiment {
	return slices.SortedFunc(maps.Values(c.current.Load().byName), func(a, b *arms.Experiment) int {
		return cmp.Compare(a.Name, b.Name)
	})
}

// LinkKey returns the secret behind arms.Links, which all servers of the database share.
func (c *Catalog) LinkKey() [32]byte { return c.current.Load().linkKey }

// Providers returns the server's providers.
func (c *Catalog) Providers() arms.Providers { return c.providers }

// Refresh takes in what other servers have changed.
func (c *Catalog) Refresh(ctx context.Context) error {
	before := c.current.Load()
	revision, err := c.store.Revision(ctx)
	if err != nil || revision == before.revision && revision != "" {
		return err
	}
	experiments, err := c.store.Experiments(ctx)
	if err != nil {
		return err
	}
	next := &snapshot{revision: revision, byName: make(map[string]*arms.Experiment, len(experiments))}
	if next.linkKey, err = c.store.LinkKey(ctx); err != nil {
		return err
	}
	for i := range experiments {
		next.byName[experiments[i].Name] = &experiments[i]
		// Ingest needs the earlier phases, also while the database is down.
		if experiments[i].Phase > 1 {
			if _, err := c.Phases(ctx, &experiments[i]); err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
	}
	// If a change was made here meanwhile, this list may be older than it.
	c.current.CompareAndSwap(before, next)
	return nil
}

// publish shows a change made here at once. A nil experiment was deleted.
func (c *Catalog) publish(name string, experiment *arms.Experiment) {
	for {
		before := c.current.Load()
		next := &snapshot{byName: maps.Clone(before.byName), linkKey: before.linkKey}
		next.byName[name] = experiment
		if experiment == nil {
			delete(next.byName, name)
		}
		if c.current.CompareAndSwap(before, next) {
			return
		}
	}
}
