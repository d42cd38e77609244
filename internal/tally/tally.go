// Package tally turns calls into sums, so that a report never has to read the calls.
//
// An [Arm] holds the sums of one arm: counts of how its calls ended, a histogram
// for each metric, and a [Detail] of the means that explain them. A call that did
// not finish is not dropped. It enters a histogram as "at least this long", by
// the rules in censoring.go, which the [Timeline] and [Pairs] follow too. Calls of
// one unit are alike, so units are hashed into groups and the sums are also kept
// by group, which is what an interval needs.
//
// A turn of several calls is folded twice: as its calls, and as one call-shaped
// record, each in its own [Layer]. In an Arm over turns, "calls" are turns.
//
// Everything here only adds. Tallies of any batches, merged in any order, equal
// the tally of all their calls to the last bit, and so a file, a replay and
// Postgres give the same report. Each type lists its fields by name once, and
// merging and storing both follow that list (fields.go). Package stats makes the
// estimates from these sums.
package tally

import (
	"strings"
	"time"
)

// Tally summarises the calls of one phase, or of a part of it.
type Tally struct {
	Arms map[string]*Arm
	// Units counts distinct units by arm, over the first attempts of compared
	// calls. A call with no unit counts as one.
	Units      map[string]int64
	Crossovers int64 // units seen in more than one arm
	Dropped    int64 // records that a server could not keep

	Timeline *Timeline // may be nil
	Pairs    *Pairs    // nil unless the same units are in the arms

	Phases []*Tally // those that it pools, if it is made by Pool

	// PerCall is nil when each turn is one call. Else the fields above are over
	// turns, and its Arms, Timeline and Pairs over calls.
	PerCall *Tally
	// JoinedSince is when a phase that an earlier release began had its calls first joined into turns.
	JoinedSince time.Time
}

// New returns an empty tally.
func New() *Tally { return &Tally{Arms: map[string]*Arm{}, Units: map[string]int64{}} }

// Arm returns the arm of that name, made if missing.
func (t *Tally) Arm(name string) *Arm {
	arm := t.Arms[name]
	if arm == nil {
		arm = NewArm()
		t.Arms[strings.Clone(name)] = arm
	}
	return arm
}

// EachPhase returns the phases that the tally pools, or else itself.
func (t *Tally) EachPhase() []*Tally {
	if t.Phases != nil {
		return t.Phases
	}
	return []*Tally{t}
}
