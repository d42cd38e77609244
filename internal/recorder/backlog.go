package recorder

import (
	"context"
	"time"
)

const (
	// StaleAfter is how long a record may wait before reports say that they lack it.
	StaleAfter = 10 * time.Second
	// staleAfterFailure takes its place while the store is known to be failing.
	staleAfterFailure = 2 * time.Second
	// busyFor is how long after its last record an experiment is expected to have more.
	busyFor = time.Minute
	// anyExperiment is no experiment's id. It owns what the last run left.
	anyExperiment = 0
)

// backlog is one experiment's share of a round, from its first record until all are stored.
type backlog struct {
	experiment int64
	since      time.Time
	records    bool  // it is not only there for a report to wait on
	inMemory   int64 // its records and dropped calls that the journal lacks
	stored     chan struct{}
}

// backlogOf returns the experiment's share of the next round. It needs r.mu.
func (r *Recorder) backlogOf(experiment int64) *backlog {
	b := r.next[experiment]
	if b == nil {
		b = &backlog{experiment: experiment, since: time.Now(), stored: make(chan struct{})}
		r.next[experiment], r.backlogs[b] = b, struct{}{}
	}
	return b
}

func (r *Recorder) settle(b *backlog) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unkept.add(b.experiment, -b.inMemory)
	delete(r.backlogs, b)
	close(b.stored)
}

// Behind returns the age of the oldest unstored record of each experiment that has lately had any.
func (r *Recorder) Behind() map[int64]time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	behind := map[int64]time.Duration{}
	for experiment, last := range r.lastRecord {
		if behind[experiment] = 0; time.Since(last) > busyFor {
			delete(r.lastRecord, experiment)
		}
	}
	for b := range r.backlogs {
		if b.records {
			behind[b.experiment] = max(behind[b.experiment], time.Since(b.since))
		}
	}
	return behind
}

// Stale reports whether records of the experiment have waited too long, and since when.
func (r *Recorder) Stale(experiment int64) (since time.Time, stale bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	since = time.Now()
	for b := range r.backlogs {
		if (b.experiment == experiment || b.experiment == anyExperiment) && b.since.Before(since) {
			since = b.since
		}
	}
	return since, time.Since(since) > StaleAfter || time.Since(since) > staleAfterFailure && r.failure.Load() != nil
}

// CatchUp waits until the experiment's records so far, and its running calls, are
// stored, or until it is Stale. So a report either has them or says that it does not.
func (r *Recorder) CatchUp(ctx context.Context, experiment int64) (caughtUp bool) {
	r.mu.Lock()
	stored := r.backlogOf(experiment).stored
	r.mu.Unlock()
	for r.wakeFlusher(); ; {
		if _, stale := r.Stale(experiment); stale {
			return false
		}
		select {
		case <-time.After(r.period / 10):
			continue
		case <-stored:
			return true
		case <-r.stopped:
		case <-ctx.Done():
		}
		return false
	}
}
