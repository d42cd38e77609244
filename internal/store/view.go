package store

import (
	"context"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// subject says what a view sums.
type subject struct {
	Experiment int64
	Filter     arms.Filter
	By         string // a tag; without one, all calls are under the value ""
	Timeline   bool
}

// picks reports whether the subject tells calls of its phase apart.
func (of *subject) picks() bool { return of.By != "" || !of.Filter.WholePhase() }

// segment returns the segment whose stored tally is the subject's, if there is one.
func (of *subject) segment(l *ledger) (position int, stored bool) {
	position, stored = l.segmentFor(&of.Filter)
	return position, stored && of.By == ""
}

// view is a tally in memory that follows the database by folding only newer rows.
// It starts from a stored tally if it can, and else from nothing.
type view struct {
	subject
	limits memoryLimits
	loaded bool
	stored bool // it started from a stored tally, and the ledger counts its units
	layers [len(streams)]layer
}

// layer sums some of a view's calls, by tag value.
type layer struct {
	through int64 // the last batch in it
	tallies map[string]*tally.Tally
	units   map[string]*unitSet
}

func newLayer() layer { return layer{tallies: map[string]*tally.Tally{}, units: map[string]*unitSet{}} }

// read catches up with the transaction's snapshot and returns tallies that share nothing with the view.
func (v *view) read(ctx context.Context, tx pgx.Tx) (map[string]*tally.Tally, error) {
	l, err := readLedger(ctx, tx, v.Experiment, v.Filter.Phase)
	if err != nil {
		return nil, err
	}
	if v.picks() {
		if err := checkSince(v.Filter.Since, l.Cutoff); err != nil {
			return nil, err
		}
	}
	if err := v.catchUp(ctx, tx, l); err != nil {
		return nil, err
	}
	running := newLayer()
	if err := scanRunning(ctx, tx, selectCalls(v.Experiment, &v.Filter), v.adder(&running)); err != nil {
		return nil, err
	}
	return v.sum(l, &v.layers[finalRows], &v.layers[provisionalRows], &running), nil
}

func (v *view) catchUp(ctx context.Context, tx pgx.Tx, l *ledger) error {
	position, stored := v.segment(l)
	afresh := !v.loaded || stored != v.stored
	v.loaded, v.stored = false, stored // a failure part of the way spoils it
	calls := l.selectCalls(v.Experiment, &v.Filter)
	if v.By != "" {
		calls = calls.and("tags ? $%d", v.By)
	}
	for _, s := range streams {
		layer := &v.layers[s]
		if afresh || v.outdated(s, l) {
			if err := v.restart(ctx, tx, l, s, position); err != nil {
				return err
			}
		}
		if layer.through < l.Changed {
			if err := scanChanged(ctx, tx, calls, s, layer.through, v.adder(layer)); err != nil {
				return err
			}
			layer.through = l.Changed
		}
	}
	v.loaded = true
	return nil
}

// outdated reports whether folding newer rows would not be enough, or not the quickest way.
func (v *view) outdated(s stream, l *ledger) bool {
	through := v.layers[s].through
	return v.stored && through < l.Folded[s] ||
		s == provisionalRows && through < l.Replaced ||
		through > max(l.Changed, l.Folded[s]) // the database has gone back to an earlier state
}

func (v *view) restart(ctx context.Context, tx pgx.Tx, l *ledger, s stream, position int) (err error) {
	v.layers[s] = newLayer()
	if v.stored && l.Folded[s] > 0 {
		v.layers[s].through = l.Folded[s]
		v.layers[s].tallies[""], err = tallyKey{v.Experiment, l.phase, s, position}.read(ctx, tx, v.Timeline)
	}
	return err
}

// adder returns a function that adds a row from a later batch to the layer.
func (v *view) adder(to *layer) func(*row) error {
	rows := 0
	return func(r *row) error {
		value, tagged := r.Tags[v.By]
		if v.By != "" && !tagged || !r.Compared() {
			return nil
		}
		if v.By != "" {
			r.Tags = nil
		}
		if to.tallies[value] == nil {
			to.tallies[value], to.units[value] = newTally(v.Timeline), &unitSet{}
		}
		addRow(to.tallies[value], r, to.through)
		if !v.stored && !r.history.storedBy(to.through) {
			to.units[value].add(&r.Call)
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

func (v *view) sum(l *ledger, layers ...*layer) map[string]*tally.Tally {
	sums := map[string]*tally.Tally{}
	if v.By == "" {
		sums[""] = newTally(v.Timeline)
	}
	// A view too large to be kept gives its tallies away, and does not double in size.
	if v.loaded = v.size() <= v.limits.all; !v.loaded {
		maps.Copy(sums, layers[0].tallies)
	}
	units := map[string][]*unitSet{}
	for _, layer := range layers {
		for value, t := range layer.tallies {
			if sums[value] == nil {
				sums[value] = newTally(v.Timeline)
			}
			if sums[value] != t {
				merge(sums[value], t)
			}
			units[value] = append(units[value], layer.units[value])
		}
	}
	for value, t := range sums {
		if position, stored := v.segment(l); stored {
			t.Units, t.Crossovers = l.Segments[position].Units, l.Segments[position].Crossovers
		} else {
			t.Units, t.Crossovers = countUnits(units[value])
		}
		maps.DeleteFunc(t.Units, func(_ string, n int64) bool { return n == 0 })
		t.Dropped = l.Dropped
	}
	return sums
}
