package store

import (
	"context"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Tally returns the caller's own summary of the calls of one phase that pass the
// filter. A running call counts as taking at least as long as it has run.
func (s *Store) Tally(ctx context.Context, id int64, filter arms.Filter) (*tally.Tally, error) {
	filter, err := s.withPhase(ctx, id, filter)
	if err != nil {
		return nil, failed("read the tally", err)
	}
	tallies, err := s.look(ctx, subject{Experiment: id, Filter: filter})
	return tallies[""], failed("read the tally", err)
}

// TallyBy is Tally for each value of a tag, with no timeline and no counts of
// tag values. Calls without the tag are left out.
func (s *Store) TallyBy(ctx context.Context, id int64, filter arms.Filter, tag string) (map[string]*tally.Tally, error) {
	filter, err := s.withPhase(ctx, id, filter)
	var tallies map[string]*tally.Tally
	if err == nil {
		tallies, err = s.tallyBy(ctx, id, filter, tag)
	}
	for _, t := range tallies {
		t.Timeline = nil
		for _, arm := range t.Arms {
			arm.Detail.Tags = tally.Named[tally.TagValues]{}
		}
	}
	// A value may be left of a start whose record named another.
	maps.DeleteFunc(tallies, func(_ string, t *tally.Tally) bool { return len(t.Arms) == 0 })
	return tallies, failed("read the tallies by tag", err)
}

func (s *Store) tallyBy(ctx context.Context, id int64, filter arms.Filter, tag string) (map[string]*tally.Tally, error) {
	l, err := readLedger(ctx, s.reports, id, filter.Phase)
	if err != nil {
		return nil, err
	}
	if !filter.WholePhase() || !l.covers(tag) {
		return s.look(ctx, subject{id, filter, tag})
	}
	tallies := map[string]*tally.Tally{}
	for value := range l.byTag[tag] {
		filter.Tags = map[string]string{tag: value}
		if tallies[value], err = s.Tally(ctx, id, filter); err != nil {
			return nil, err
		}
	}
	return tallies, nil
}

// look brings the subject's view up to date and returns a copy of its tallies.
func (s *Store) look(ctx context.Context, of subject) (tallies map[string]*tally.Tally, err error) {
	v, err := s.views.take(ctx, of)
	if err != nil {
		return nil, err
	}
	defer s.views.release(v)
	if !v.loaded && (of.By != "" || !of.Filter.WholePhase()) {
		done, err := s.turnToScan(ctx, &of)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	err = snapshot(ctx, s.reports, func(tx pgx.Tx) error {
		tallies, err = v.read(ctx, tx)
		return err
	})
	return tallies, err
}

// turnToScan waits, if the subject has no stored tally, until few others are folding raw calls.
func (s *Store) turnToScan(ctx context.Context, of *subject) (done func(), err error) {
	l, err := readLedger(ctx, s.reports, of.Experiment, of.Filter.Phase)
	if err != nil {
		return nil, err
	}
	if _, stored := of.segment(l); stored {
		return func() {}, nil
	}
	return func() { s.scans.Release(1) }, s.scans.Acquire(ctx, 1)
}

// Timeline returns the timeline of all phases together.
func (s *Store) Timeline(ctx context.Context, id int64) (*tally.Timeline, error) {
	timeline := tally.NewTimeline()
	err := snapshot(ctx, s.reports, func(tx pgx.Tx) error {
		if err := addStoredTimelines(ctx, tx, id, timeline); err != nil {
			return err
		}
		behind, err := collect[int](ctx, tx, `SELECT phase FROM ledgers WHERE experiment_id = $1 AND unfolded > 0`, id)
		if err != nil {
			return err
		}
		for _, phase := range behind {
			if err := addUnfolded(ctx, tx, id, phase, timeline); err != nil {
				return err
			}
		}
		return scanRunning(ctx, tx, selectCalls(id, &arms.Filter{Phase: arms.AllPhases}), func(r *row) error {
			timeline.Add(&r.Call)
			return nil
		})
	})
	return timeline, failed("read the timeline", err)
}

func addStoredTimelines(ctx context.Context, tx pgx.Tx, id int64, timeline *tally.Timeline) error {
	const query = `
		SELECT timeline FROM tallies JOIN ledgers USING (experiment_id, phase)
		WHERE experiment_id = $1 AND segment = 0 AND (ledger->'folded'->provisional::int)::bigint > 0`
	rows, _ := tx.Query(ctx, query, id)
	var data []byte
	_, err := pgx.ForEachRow(rows, []any{&data}, func() error {
		stored := tally.NewTimeline()
		err := stored.UnmarshalBinary(data)
		if err == nil {
			timeline.Merge(stored)
		}
		return err
	})
	return err
}

func addUnfolded(ctx context.Context, tx pgx.Tx, id int64, phase int, timeline *tally.Timeline) error {
	l, err := readLedger(ctx, tx, id, phase)
	for _, s := range streams {
		if err != nil {
			break
		}
		err = scanChanged(ctx, tx, selectCalls(id, &arms.Filter{Phase: phase}), s, l.Folded[s], func(r *row) error {
			if !r.history.storedBy(l.Folded[s]) {
				timeline.Add(&r.Call)
			}
			return nil
		})
	}
	return err
}
