package tally

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// Folder joins calls into turns and folds both into a whole tally in memory. Set its
// fields before the first call.
type Folder struct {
	Gap    time.Duration // the experiment's turn_gap
	Filter arms.Filter   // for calls, and for turns by their own record
	By     string        // a tag, whose values each get a tally too

	whole    folded
	segments map[string]*folded
	pairs    bool
	open     openCalls
}

type folded struct {
	layers Layers
	units  UnitCounter
}

// NewFolder returns an empty Folder.
func NewFolder() *Folder {
	return &Folder{Gap: time.Duration(arms.DefaultTurnGap), segments: map[string]*folded{}}
}

// KeepPairs makes the folder keep what a paired comparison needs. Call it before Add.
func (f *Folder) KeepPairs() { f.pairs = true }

// Add takes a call. It keeps no reference to c.
func (f *Folder) Add(c *arms.Call) {
	if c.Joinable() || c.MayRetry() {
		f.open.add(c, f.Gap, f.addTurn)
	} else {
		f.fold(Single, c, &arms.TurnSums{})
	}
}

// AddWhole takes calls that can join no others, and so need not be held. It may reorder them.
func (f *Folder) AddWhole(calls []*arms.Call) {
	for _, turn := range arms.Join(calls, f.Gap) {
		f.addTurn(turn)
	}
}

func (f *Folder) addTurn(calls []*arms.Call) {
	if c := calls[0]; len(calls) == 1 {
		f.fold(Single, c, &arms.TurnSums{})
		return
	}
	for _, c := range calls {
		f.fold(Members, c, &arms.TurnSums{})
	}
	turn := arms.TurnOf(calls, f.Gap)
	f.fold(Turns, &turn.Call, &turn.TurnSums)
}

func (f *Folder) fold(layer Layer, c *arms.Call, sums *arms.TurnSums) {
	if !c.Counted() || !f.Filter.WholePhase() && !f.Filter.Keeps(c) {
		return
	}
	f.foldInto(&f.whole, layer, c, sums)
	if f.By == "" {
		return
	}
	if value, tagged := c.Tags[f.By]; tagged {
		if f.segments[value] == nil {
			f.segments[strings.Clone(value)] = new(folded)
		}
		f.foldInto(f.segments[value], layer, c, sums)
	}
}

func (f *Folder) foldInto(to *folded, layer Layer, c *arms.Call, sums *arms.TurnSums) {
	t := to.layers.Of(layer, true)
	if f.pairs && t.Pairs == nil {
		t.Pairs = NewPairs()
	}
	if t.Add(c, sums); layer.Assigned(c) {
		to.units.Add(c)
	}
}

// Tally returns the calls so far, with each turn as it stands. It shares the folder's
// memory, so it is good until the next Add.
func (f *Folder) Tally() *Tally { return f.whole.with(&f.ofOpenCalls().whole) }

// Segments is Tally for each value of the tag By.
func (f *Folder) Segments() map[string]*Tally {
	rest, tallies := f.ofOpenCalls(), map[string]*Tally{}
	for _, value := range slices.Concat(sortedNames(f.segments), sortedNames(rest.segments)) {
		if tallies[value] == nil {
			tallies[value] = cmp.Or(f.segments[value], new(folded)).with(cmp.Or(rest.segments[value], new(folded)))
		}
	}
	return tallies
}

// Values returns how many values of the tag By have been folded so far.
func (f *Folder) Values() int { return len(f.segments) }

// Scattered reports whether a call came after its turn had been folded, which then counts twice.
func (f *Folder) Scattered() bool { return f.open.scattered }

func (f *Folder) ofOpenCalls() *Folder {
	rest := &Folder{Gap: f.Gap, Filter: f.Filter, By: f.By, pairs: f.pairs, segments: map[string]*folded{}}
	rest.AddWhole(slices.Clone(f.open.calls))
	return rest
}

// with returns the tally of both, and may change rest.
func (f *folded) with(rest *folded) *Tally {
	all := &f.layers
	if rest.layers != (Layers{}) {
		rest.layers.Merge(all)
		all = &rest.layers
	}
	t := *all.Tally(true)
	t.Arms = maps.Clone(t.Arms)
	t.Units, t.Crossovers = CountUnits(&f.units, &rest.units)
	// No more units can be shared than the second largest arm has.
	if units := slices.Sorted(maps.Values(t.Units)); len(units) < 2 || 2*t.Crossovers <= units[len(units)-2] {
		if t.Pairs = nil; t.PerCall != nil {
			t.PerCall.Pairs = nil
		}
	}
	return &t
}
