package tally

import (
	"maps"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

// Folder folds calls into a whole tally in memory.
type Folder struct {
	sums  *Tally
	units UnitCounter
	pairs *Pairs
}

// NewFolder returns an empty Folder.
func NewFolder() *Folder {
	return &Folder{sums: &Tally{Arms: map[string]*Arm{}, Timeline: NewTimeline()}}
}

// KeepPairs makes the folder keep what a paired comparison needs. Call it before Add.
func (f *Folder) KeepPairs() { f.pairs = NewPairs() }

// Add folds in a call, unless it is not to be counted. It keeps no reference to c.
func (f *Folder) Add(c *arms.Call) {
	if !c.Counted() {
		return
	}
	f.sums.Arm(c.Arm).Add(c)
	f.sums.Timeline.Add(c)
	f.units.Add(c)
	if f.pairs != nil {
		f.pairs.Add(c)
	}
}

// Tally returns the calls so far. It shares the folder's memory, so it is good
// until the next Add.
func (f *Folder) Tally() *Tally {
	t := &Tally{Arms: maps.Clone(f.sums.Arms), Timeline: f.sums.Timeline}
	t.Units, t.Crossovers = CountUnits(&f.units)
	// No more units can be shared than the second largest arm has.
	if units := slices.Sorted(maps.Values(t.Units)); len(units) > 1 && 2*t.Crossovers > units[len(units)-2] {
		t.Pairs = f.pairs
	}
	return t
}
