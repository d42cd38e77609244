// Package tally folds calls into a summary that only adds, so that summaries of
// batches merge into that of the whole in any order. A report reads a tally and
// never the calls, whether they came from a file or from Postgres.
package tally

import "strings"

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
