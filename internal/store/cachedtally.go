package store

import (
	"context"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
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
func (q *tallyQuery) splitsPhase() bool { return q.By != "" || !q.Filter.WholePhase() }

// segment returns the segment whose stored tally is the query's, if there is one.
func (q *tallyQuery) segment(state *phaseState) (position int, stored bool) {
	position, stored = state.segmentFor(&q.Filter)
	return position, stored && q.By == ""
}

// cachedTally is a tally in memory that follows the database by folding only newer rows.
// It starts from a stored tally if it can, and else from packs or from nothing.
type cachedTally struct {
	tallyQuery
	limits memoryLimits
	memory *budget.Claim // of the caller that has it now
	loaded bool
	stored bool // it started from a stored tally, and the phaseState counts its units
	parts  [len(rowClasses)]partialTally
}

// partialTally sums one class of rows, or the open ones.
type partialTally struct {
	through int64 // the last batch in it
	byValue map[string]*valueTally
	rows    int // added so far
}

type valueTally struct {
	layers tally.Layers
	units  tally.UnitCounter
}

// read catches up with the transaction's snapshot and returns the caller's own tallies.
func (c *cachedTally) read(ctx context.Context, tx pgx.Tx) (map[string]*tally.Tally, error) {
	state, err := readPhaseState(ctx, tx, c.Experiment, c.Filter.Phase)
	if err != nil {
		return nil, err
	}
	if c.splitsPhase() {
		if err := checkSince(c.Filter.Since, state.Cutoff); err != nil {
			return nil, err
		}
	}
	if err := c.catchUp(ctx, tx, state); err != nil {
		return nil, err
	}
	running := partialTally{byValue: map[string]*valueTally{}}
	if err := scanOpen(ctx, tx, selectCalls(c.Experiment, &c.Filter), state.LongestToolMs, c.adder(&running)); err != nil {
		return nil, err
	}
	return c.sum(state, &c.parts[finalRows], &c.parts[provisionalRows], &running), nil
}

func (c *cachedTally) catchUp(ctx context.Context, tx pgx.Tx, state *phaseState) error {
	position, stored := c.segment(state)
	afresh := !c.loaded || stored != c.stored
	c.loaded, c.stored = false, stored // a failure part of the way spoils it
	calls := state.selectCalls(c.Experiment, &c.Filter)
	if c.By != "" {
		calls = calls.and("tags ? $%d", c.By)
	}
	for _, class := range rowClasses {
		part := &c.parts[class]
		if afresh || c.outdated(class, state) {
			*part = partialTally{byValue: map[string]*valueTally{}}
			if stored && state.Folded[class] > 0 {
				layers, err := tallyKey{c.Experiment, state.phase, class, position}.read(ctx, tx, c.Timeline)
				if err != nil {
					return err
				}
				part.through, part.byValue[""] = state.Folded[class], &valueTally{layers: layers}
			} else if packs, ok := state.packsFor(c.Experiment, &c.Filter); ok && class == finalRows {
				if err := c.foldPacks(ctx, tx, packs, part); err != nil {
					return err
				}
				part.through = state.Folded[class]
			}
		}
		if part.through < state.Changed {
			if err := scanChanged(ctx, tx, calls, class, part.through, c.adder(part)); err != nil {
				return err
			}
			part.through = state.Changed
		}
	}
	c.loaded = true
	return nil
}

// outdated reports whether folding newer rows would not be enough, or not the quickest way.
func (c *cachedTally) outdated(class rowClass, state *phaseState) bool {
	through := c.parts[class].through
	return c.stored && through < state.Folded[class] ||
		class == finalRows && through < state.Rejoined ||
		class == provisionalRows && through < state.Replaced ||
		through > max(state.Changed, state.Folded[class]) // the database has gone back to an earlier state
}

// adder returns a function that adds a row from a later batch to the part.
func (c *cachedTally) adder(to *partialTally) func(*row) error {
	return func(r *row) error {
		value, tagged := r.Tags[c.By]
		if c.By != "" && !tagged || !r.Counted() {
			return nil
		}
		if c.By != "" {
			r.Tags = nil
		}
		sum := to.byValue[value]
		if sum == nil {
			sum = new(valueTally)
			to.byValue[value] = sum
		}
		c.add(sum, r, to.through)
		if len(to.byValue) > arms.MaxTagValues {
			return &Refusal{fmt.Sprintf("tag %q has more than %d values, too many to break a report down by", c.By, arms.MaxTagValues)}
		}
		if to.rows++; to.rows%pageRows != 0 {
			return nil
		}
		return c.holdMemory()
	}
}

func (c *cachedTally) add(sum *valueTally, r *row, after int64) {
	addRow(&sum.layers, r, after, c.Timeline)
	if !c.stored && !r.history.storedBy(after) && r.layer().Assigned(&r.Call) {
		sum.units.Add(&r.Call)
	}
}

func (c *cachedTally) holdMemory() error {
	size := c.size()
	if size > c.limits.one {
		return &Refusal{fmt.Sprintf("this report would need more than %d MB of memory, for its many units or tag values: "+
			"narrow it to a shorter time or by a tag", c.limits.one>>20)}
	}
	return c.memory.Hold(size)
}

func (c *cachedTally) sum(state *phaseState, parts ...*partialTally) map[string]*tally.Tally {
	sums := map[string]*tally.Layers{}
	if c.By == "" {
		sums[""] = new(tally.Layers)
	}
	c.loaded = c.size() <= c.limits.all
	units := map[string][]*tally.UnitCounter{}
	for i, part := range parts {
		for value, from := range part.byValue {
			units[value] = append(units[value], &from.units)
			if i == 0 && !c.loaded { // too large to be kept, so it is given away and not copied
				sums[value] = &from.layers
				continue
			}
			if sums[value] == nil {
				sums[value] = new(tally.Layers)
			}
			sums[value].Merge(&from.layers)
		}
	}
	tallies := make(map[string]*tally.Tally, len(sums))
	for value, layers := range sums {
		t := layers.Tally(c.Timeline)
		if position, stored := c.segment(state); stored {
			t.Units, t.Crossovers = state.Segments[position].Units, state.Segments[position].Crossovers
		} else {
			t.Units, t.Crossovers = tally.CountUnits(units[value]...)
		}
		maps.DeleteFunc(t.Units, func(_ string, n int64) bool { return n == 0 })
		if t.Dropped, tallies[value] = state.Dropped, t; state.JoinedSince.Unix() > 0 {
			t.JoinedSince = state.JoinedSince
		}
	}
	return tallies
}
