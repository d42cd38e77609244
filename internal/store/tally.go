package store

import (
	"context"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Tally returns the caller's own summary of the calls of one phase that pass the
// filter. A running call counts as taking at least as long as it has run.
func (s *Store) Tally(ctx context.Context, id int64, filter arms.Filter) (*tally.Tally, error) {
	return s.tallyOf(ctx, tallyQuery{Experiment: id, Filter: filter, Timeline: true})
}

// TallyWithoutTimeline leaves out what is most of the cost of a small experiment's Tally.
func (s *Store) TallyWithoutTimeline(ctx context.Context, id int64, filter arms.Filter) (*tally.Tally, error) {
	return s.tallyOf(ctx, tallyQuery{Experiment: id, Filter: filter})
}

func (s *Store) tallyOf(ctx context.Context, query tallyQuery) (_ *tally.Tally, err error) {
	var tallies map[string]*tally.Tally
	if query.Filter, err = s.withPhase(ctx, query.Experiment, query.Filter); err == nil {
		tallies, err = s.readCached(ctx, query)
	}
	return tallies[""], failed("read the tally", err)
}

// TallyBy is TallyWithoutTimeline for each value of a tag, with no counts of tag values.
// Calls without the tag are left out.
func (s *Store) TallyBy(ctx context.Context, id int64, filter arms.Filter, tag string) (map[string]*tally.Tally, error) {
	filter, err := s.withPhase(ctx, id, filter)
	var tallies map[string]*tally.Tally
	if err == nil {
		tallies, err = s.tallyBy(ctx, id, filter, tag)
	}
	for _, t := range tallies {
		for _, arm := range (&tally.Layers{t, t.PerCall}).Arms() {
			arm.Detail.Tags = tally.Named[tally.TagValues]{}
		}
	}
	// A value may be left of a start whose record named another.
	maps.DeleteFunc(tallies, func(_ string, t *tally.Tally) bool { return len(t.Arms)+len(t.Per(arms.PerCall).Arms) == 0 })
	return tallies, failed("read the tallies by tag", err)
}

func (s *Store) tallyBy(ctx context.Context, id int64, filter arms.Filter, tag string) (map[string]*tally.Tally, error) {
	state, err := readPhaseState(ctx, s.reports, id, filter.Phase)
	if err != nil {
		return nil, err
	}
	if !filter.WholePhase() || !state.covers(tag) {
		return s.readCached(ctx, tallyQuery{Experiment: id, Filter: filter, By: tag})
	}
	tallies := map[string]*tally.Tally{}
	for value := range state.byTag[tag] {
		filter.Tags = map[string]string{tag: value}
		if tallies[value], err = s.TallyWithoutTimeline(ctx, id, filter); err != nil {
			return nil, err
		}
	}
	return tallies, nil
}

// readCached brings the query's cached tally up to date and returns a copy of its tallies.
func (s *Store) readCached(ctx context.Context, query tallyQuery) (tallies map[string]*tally.Tally, err error) {
	cached, err := s.cache.take(ctx, query)
	if err != nil {
		return nil, err
	}
	defer s.cache.release(cached)
	if !cached.loaded && query.splitsPhase() {
		done, err := s.waitToScan(ctx, &query)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	cached.memory = s.Memory.Claim(ctx, budget.Scans, "")
	defer cached.memory.Close()
	err = snapshot(ctx, s.reports, func(tx pgx.Tx) error {
		if err = cached.checkOrigin(ctx, tx); err == nil {
			tallies, err = cached.read(ctx, tx)
		}
		return err
	})
	return tallies, err
}

// waitToScan waits, if the query has no stored tally, until few others are folding raw calls.
func (s *Store) waitToScan(ctx context.Context, query *tallyQuery) (done func(), err error) {
	state, err := readPhaseState(ctx, s.reports, query.Experiment, query.Filter.Phase)
	if err != nil {
		return nil, err
	}
	if _, stored := query.segment(state); stored {
		return func() {}, nil
	}
	return func() { s.scans.Release(1) }, s.scans.Acquire(ctx, 1)
}
