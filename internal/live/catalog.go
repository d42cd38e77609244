// Package live serves the experiments of a running server. The Catalog keeps
// them in memory, so that no call waits for the database, and is the one way in
// which they change. The Reporter builds their reports from the store. The
// Watcher pauses one whose guardrail is shown broken, and announces that and any
// sample ratio mismatch once across all servers.
package live

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// briefWait is how long to wait for the database where there is a way to do without it.
const briefWait = 2 * time.Second

// Catalog holds the experiments as last read from the store.
type Catalog struct {
	store     *store.Store
	providers arms.Providers
	current   atomic.Pointer[snapshot]
	updating  sync.Mutex

	keeping sync.Mutex
	path    string    // of the file that keeps what is known, if there is one
	kept    *snapshot // the one in it
}

// snapshot is never changed once it is published.
type snapshot struct {
	known

	byName map[string]*arms.Experiment // with the pauses that are not stored yet
	apps   map[string]*arms.App
}

// NewCatalog returns a catalog that knows no experiment until Recall or Refresh.
func NewCatalog(db *store.Store, providers arms.Providers) *Catalog {
	c := &Catalog{store: db, providers: providers}
	c.current.Store(&snapshot{})
	return c
}

// Get returns the experiment of that name, or nil. It is shared: do not change it.
func (c *Catalog) Get(name string) *arms.Experiment { return c.current.Load().byName[name] }

// App returns the app of that name, or nil. It is shared: do not change it.
func (c *Catalog) App(name string) *arms.App { return c.current.Load().apps[name] }

// Find is Get for callers that can wait for the database. It also finds an
// experiment that another server made a moment ago, and else returns a NotFound.
func (c *Catalog) Find(ctx context.Context, name string) (*arms.Experiment, error) {
	if experiment := c.Get(name); experiment != nil {
		return experiment, nil
	}
	return c.Latest(ctx, name)
}

// Latest is Find with what other servers have just changed, if the database answers.
func (c *Catalog) Latest(ctx context.Context, name string) (*arms.Experiment, error) {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	err := c.Refresh(ctx)
	if experiment := c.Get(name); experiment != nil {
		return experiment, nil
	}
	return nil, cmp.Or[error](err, NotFound(name))
}

// All returns the experiments by name. They are shared: do not change them.
func (c *Catalog) All() []*arms.Experiment {
	return slices.SortedFunc(maps.Values(c.current.Load().byName), func(a, b *arms.Experiment) int {
		return cmp.Compare(a.Name, b.Name)
	})
}

// Phases returns the experiment's phases in order. The last one holds the
// experiment as given. They are shared: do not change them.
func (c *Catalog) Phases(ctx context.Context, experiment *arms.Experiment) (phases []arms.Phase, err error) {
	if phases = c.current.Load().Phases[experiment.ID]; len(phases) < experiment.Phase { // it has only just begun
		if phases, err = c.store.Phases(ctx, experiment.ID); err != nil {
			return nil, err
		}
	}
	if len(phases) < experiment.Phase {
		return nil, NotFound(experiment.Name)
	}
	phases = slices.Clone(phases[:experiment.Phase])
	phases[len(phases)-1].Experiment = *experiment
	return phases, nil
}

// LinkKey returns the secret behind arms.Links, which all servers of the database share.
func (c *Catalog) LinkKey() [32]byte { return c.current.Load().LinkKey }

// Providers returns the server's providers.
func (c *Catalog) Providers() arms.Providers { return c.providers }

// Refresh takes in what other servers have changed.
func (c *Catalog) Refresh(ctx context.Context) error {
	before := c.current.Load()
	revision, err := c.store.Revision(ctx)
	if err != nil || revision == before.Revision {
		return err
	}
	read, err := c.store.Directory(ctx)
	if err != nil {
		return err
	}
	c.update(func(next *snapshot) {
		if now := c.current.Load(); now != before {
			keepNewer(read, &before.Directory, &now.Directory)
		}
		next.Directory = *read
	})
	return nil
}

// keepNewer puts into a directory what this server learnt while it was being read.
func keepNewer(read, before, now *store.Directory) {
	read.Revision = ""
	maps.Copy(read.EndedSessions, now.EndedSessions)
	for name := range before.Experiments {
		if now.Experiments[name] == nil {
			delete(read.Experiments, name)
		}
	}
	for name, experiment := range now.Experiments {
		if experiment != before.Experiments[name] && supersedes(experiment, read.Experiments[name]) {
			read.Experiments[name] = experiment
		}
	}
}

// supersedes also holds across a deletion, since a name's versions count on.
func supersedes(a, b *arms.Experiment) bool { return b == nil || a.Version >= b.Version }

// publish shows a change made here at once. A nil experiment was deleted.
func (c *Catalog) publish(name string, experiment *arms.Experiment) {
	c.update(func(next *snapshot) {
		next.Revision = ""
		if experiment == nil {
			next.Experiments = without(next.Experiments, name)
		} else if supersedes(experiment, next.Experiments[name]) { // two saves may end in either order
			next.Experiments = with(next.Experiments, name, experiment)
		}
	})
}

// update publishes a changed copy of the snapshot.
func (c *Catalog) update(change func(next *snapshot)) {
	defer c.Keep() //nolint:errcheck // the server tries again, and logs a failure
	c.updating.Lock()
	defer c.updating.Unlock()
	last := c.current.Load()
	next := *last
	change(&next)
	next.index(last)
	c.current.Store(&next)
}

func (s *snapshot) index(last *snapshot) {
	s.byName = maps.Clone(s.Experiments)
	for name, order := range s.Pauses {
		if stored := s.byName[name]; stored != nil {
			s.byName[name] = new(*stored)
			order.apply(&s.byName[name].Status)
		}
	}
	// A base URL that worked goes on working, also if a restore has taken its experiment.
	s.Apps = maps.Collect(maps.All(s.Apps))
	for name, app := range last.apps {
		if app.Provider != "" && s.LinkKey == last.LinkKey {
			s.Apps[name] = cmp.Or(s.Apps[name], app.Provider)
		}
	}
	s.apps = arms.Apps(slices.Collect(maps.Values(s.byName)))
	for name, provider := range s.Apps {
		s.apps[name] = cmp.Or(s.apps[name], &arms.App{Name: name, Provider: provider})
	}
}
