package tally

import (
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/arms"
)

// Folder folds calls into a whole tally in memory.
type Folder struct {
	arms       map[string]*foldedArm
	last       *foldedArm // calls often come in runs of one arm
	crossovers int64
	timeline   *Timeline
	pairs      *Pairs
}

type foldedArm struct {
	Arm
	name string
	// Units are told apart by a 64-bit hash. Among ten million, the chance that
	// any two collide is three in a million.
	units    map[uint64]struct{}
	unitless int64
}

// NewFolder returns an empty Folder.
func NewFolder() *Folder { return &Folder{arms: map[string]*foldedArm{}, timeline: NewTimeline()} }

// KeepPairs makes the folder keep what a paired comparison needs. Call it before Add.
func (f *Folder) KeepPairs() { f.pairs = NewPairs() }

// Add folds in a call, unless it is not to be compared. It keeps no reference to c.
func (f *Folder) Add(c *arms.Call) {
	if !c.Compared() {
		return
	}
	arm := f.arm(c.Arm)
	arm.Add(c)
	f.timeline.Add(c)
	if f.pairs != nil {
		f.pairs.Add(c)
	}
	switch {
	case c.Attempt > 0:
	case c.Unit == "":
		arm.unitless++
	default:
		f.addUnit(arm, xxhash.Sum64String(c.Unit))
	}
}

func (f *Folder) arm(name string) *foldedArm {
	if f.last != nil && f.last.name == name {
		return f.last
	}
	if f.last = f.arms[name]; f.last == nil {
		f.last = &foldedArm{name: strings.Clone(name), units: map[uint64]struct{}{}}
		f.arms[f.last.name] = f.last
	}
	return f.last
}

func (f *Folder) addUnit(arm *foldedArm, unit uint64) {
	if _, seen := arm.units[unit]; seen {
		return
	}
	elsewhere := 0
	for _, other := range f.arms {
		if _, seen := other.units[unit]; seen {
			elsewhere++
		}
	}
	f.crossovers += oneIf(elsewhere == 1)
	arm.units[unit] = struct{}{}
}

// Tally returns the calls so far. It shares the folder's memory, so it is good
// until the next Add.
func (f *Folder) Tally() *Tally {
	t := New()
	t.Crossovers, t.Timeline = f.crossovers, f.timeline
	for name, arm := range f.arms {
		t.Arms[name], t.Units[name] = &arm.Arm, int64(len(arm.units))+arm.unitless
	}
	// No more units can be shared than the second largest arm has.
	if units := slices.Sorted(maps.Values(t.Units)); len(units) > 1 && 2*f.crossovers > units[len(units)-2] {
		t.Pairs = f.pairs
	}
	return t
}
