package store

import (
	"context"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// tallyQuery says what a cached tally sums.
type tallyQuery struct {
	Experiment int64
	Filter     arms.Filter
	By         string // a tag; without one, all calls are under the value ""
	Timeline   bool
}

// splitsPhase reports whether the query tells calls of its phase apart.
func (of *tallyQuery) splitsPhase() bool { return of.By != "" || !of.Filter.WholePhase() }

// segment returns the segment whose stored tally is the query's, if there is one.
func (of *tallyQuery) segment(state *phaseState) (position int, stored bool) {
	position, stored = state.segmentFor(&of.Filter)
	return position, stored && of.By == ""
}

// cachedTally is a tally in memory that follows the database by folding only newer rows.
// It starts from a stored tally if it can, and else from nothing.
type cachedTally struct {
	tallyQuery
	limits memoryLimits
	loaded bool
	stored bool // it started from a stored tally, and the phaseState counts its units
	parts  [len(rowClasses)]partialTally
}

// partialTally sums some of a cached tally's calls, by tag value.
type partialTally struct {
	through int64 // the last batch in it
	tallies map[string]*tally.Tally
	units   map[string]*tally.UnitCounter
}

func newPartialTally() partialTally {
	return partialTally{tallies: map[string]*tally.Tally{}, units: map[string]*tally.UnitCounter{}}
}

// read catches up with the transaction's snapshot and returns tallies that share nothing with the cached tally.
func (v *cachedTally) read(ctx context.Context, tx pgx.Tx) (map[string]*tally.Tally, error) {
	state, err := readPhaseState(ctx, tx, v.Experiment, v.Filter.Phase)
	if err != nil {
		return nil, err
	}
	if v.splitsPhase() {
		if err := checkSince(v.Filter.Since, state.Cutoff); err != nil {
			return nil, err
		}
	}
	if err := v.catchUp(ctx, tx, state); err != nil {
		return nil, err
	}
	running := newPartialTally()
	if err := scanRunning(ctx, tx, selectCalls(v.Experiment, &v.Filter), v.adder(&running)); err != nil {
		return nil, err
	}
	return v.sum(state, &v.parts[finalRows], &v.parts[provisionalRows], &running), nil
}

func (v *cachedTally) catchUp(ctx context.Context, tx pgx.Tx, state *phaseState) error {
	position, stored := v.segment(state)
	afresh := !v.loaded || stored != v.stored
	v.loaded, v.stored = false, stored // a failure part of the way spoils it
	calls := state.selectCalls(v.Experiment, &v.Filter)
	if v.By != "" {
		calls = calls.and("tags ? $%d", v.By)
	}
	for _, class := range rowClasses {
		part := &v.parts[class]
		if afresh || v.outdated(class, state) {
			if err := v.restart(ctx, tx, state, class, position); err != nil {
				return err
			}
		}
		if part.through < state.Changed {
			if err := scanChanged(ctx, tx, calls, class, part.through, v.adder(part)); err != nil {
				return err
			}
			part.through = state.Changed
		}
	}
	v.loaded = true
	return nil
}

// outdated reports whether folding newer rows would not be enough, or not the quickest way.
func (v *cachedTally) outdated(class rowClass, state *phaseState) bool {
	through := v.parts[class].through
	return v.stored && through < state.Folded[class] ||
		class == provisionalRows && through < state.Replaced ||
		through > max(state.Changed, state.Folded[class]) // the database has gone back to an earlier state
}

func (v *cachedTally) restart(ctx context.Context, tx pgx.Tx, state *phaseState, class rowClass, position int) (err error) {
	v.parts[class] = newPartialTally()
	if v.stored && state.Folded[class] > 0 {
		v.parts[class].through = state.Folded[class]
		v.parts[class].tallies[""], err = tallyKey{v.Experiment, state.phase, class, position}.read(ctx, tx, v.Timeline)
	}
	return err
}

// adder returns a function that adds a row from a later batch to the part.
func (v *cachedTally) adder(to *partialTally) func(*row) error {
	rows := 0
	return func(r *row) error {
		value, tagged := r.Tags[v.By]
		if v.By != "" && !tagged || !r.Counted() {
			return nil
		}
		if v.By != "" {
			r.Tags = nil
		}
		if to.tallies[value] == nil {
			to.tallies[value], to.units[value] = newTally(v.Timeline), &tally.UnitCounter{}
		}
		addRow(to.tallies[value], r, to.through)
		if !v.stored && !r.history.storedBy(to.through) {
			to.units[value].Add(&r.Call)
		}
		if len(to.tallies) > arms.MaxTagValues {
			return &Refusal{fmt.Sprintf("tag %q has more than %d values, too many to break a report down by", v.By, arms.MaxTagValues)}
		}
		if rows++; rows%pageRows == 0 && v.size() > v.limits.one {
			return &Refusal{fmt.Sprintf("this report would need more than %d MB of memory, for its many units or tag values: "+
				"narrow it to a shorter time or by a tag", v.limits.one>>20)}
		}
		return nil
	}
}

func (v *cachedTally) sum(state *phaseState, parts ...*partialTally) map[string]*tally.Tally {
	sums := map[string]*tally.Tally{}
	if v.By == "" {
		sums[""] = newTally(v.Timeline)
	}
	// A cached tally too large to be kept gives its tallies away, and does not double in size.
	if v.loaded = v.size() <= v.limits.all; !v.loaded {
		maps.Copy(sums, parts[0].tallies)
	}
	units := map[string][]*tally.UnitCounter{}
	for _, part := range parts {
		for value, t := range part.tallies {
			if sums[value] == nil {
				sums[value] = newTally(v.Timeline)
			}
			if sums[value] != t {
				merge(sums[value], t)
			}
			units[value] = append(units[value], part.units[value])
		}
	}
	for value, t := range sums {
		if position, stored := v.segment(state); stored {
			t.Units, t.Crossovers = state.Segments[position].Units, state.Segments[position].Crossovers
		} else {
			t.Units, t.Crossovers = tally.CountUnits(units[value]...)
		}
		maps.DeleteFunc(t.Units, func(_ string, n int64) bool { return n == 0 })
		t.Dropped = state.Dropped
	}
	return sums
}
