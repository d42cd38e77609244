package live

import (
	"context"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/recorder"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// peerMemory is how long a server that has fallen silent may be holding calls.
// Nothing tells one that is cut off from one that is gone for good.
const peerMemory = 5 * time.Minute

// heartbeat is the outcome of the latest.
type heartbeat struct {
	at    time.Time // of the last that was stored, or of the first attempt
	peers []store.Peer
	err   error
}

// Heartbeat tells the other servers how far behind this one is, and learns the
// same of them. As a write, it also shows whether the database takes any.
func (r *Reporter) Heartbeat(ctx context.Context) error {
	next := heartbeat{at: time.Now()}
	next.peers, next.err = r.store.Heartbeat(ctx, r.catalog.current.Load().Server, r.recorder.Behind(), peerMemory)
	if last := r.heartbeat.Load(); next.err != nil && last != nil {
		next.at, next.peers = last.at, last.peers
	}
	r.heartbeat.Store(&next)
	return next.err
}

// Leave tells the other servers that this one has stopped with nothing left to store.
func (r *Reporter) Leave(ctx context.Context) error {
	return r.store.Leave(ctx, r.catalog.current.Load().Server)
}

// ReadOnly reports whether the database refused the last heartbeat as read-only.
func (r *Reporter) ReadOnly() bool {
	last := r.heartbeat.Load()
	return last != nil && store.IsReadOnly(last.err)
}

// freshness says whether any server is holding up calls of the experiment, and since when.
func (r *Reporter) freshness(experiment *arms.Experiment) (oldest report.Freshness) {
	staleSince := func(since time.Time, cause string) {
		if !oldest.Stale {
			oldest = report.Freshness{AsOf: since, Stale: true, Cause: cause}
		} else if since.Before(oldest.AsOf) {
			oldest.AsOf = since
		}
		oldest.AsOf = oldest.AsOf.UTC().Truncate(time.Second)
	}
	// Calls count only while an experiment runs, so a later fault takes nothing from it.
	counting := func(at time.Time) bool {
		return experiment.State == arms.StateRunning || at.Before(experiment.StateSince)
	}
	last := r.heartbeat.Load()
	if last != nil && last.err != nil && counting(last.at) {
		if store.IsReadOnly(last.err) {
			staleSince(last.at, "Postgres is read-only")
		} else if time.Since(last.at) > recorder.StaleAfter {
			staleSince(last.at, "Postgres takes no writes")
		}
	}
	if since, stale := r.recorder.Stale(experiment.ID); stale {
		staleSince(since, "later calls are waiting to be stored, behind an import or a fault in Postgres")
	}
	if last == nil {
		return oldest
	}
	for _, peer := range last.peers {
		behind, taking := peer.Behind[experiment.ID]
		since := last.at.Add(-peer.Silent - behind)
		if taking && behind > recorder.StaleAfter {
			staleSince(since, "another server cannot store its calls")
		} else if taking && peer.Silent > recorder.StaleAfter && counting(since) {
			staleSince(since, "another server has fallen silent, and may hold calls")
		}
	}
	return oldest
}
