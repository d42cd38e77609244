package tally

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/arms"
)

// UnitHash stands for a unit where only equality matters. Among ten million, the
// chance that any two collide is three in a million. It is stored, so it never changes.
func UnitHash(unit string) int64 { return int64(xxhash.Sum64String(unit)) }

// CountsAsUnit reports whether the call shows that its unit was assigned to its arm.
func CountsAsUnit(c *arms.Call) bool { return c.Compared() && c.Attempt == 0 }

// UnitCounter counts the distinct units in each arm. Its zero value is empty.
type UnitCounter struct {
	arms       []armUnits
	seenIn     map[int64]uint64 // by unit, a bit for each of arms; a phase has at most arms.MaxArms
	crossovers int64
	// Each look-up misses the processor's cache. Made one after another, their waits overlap.
	pending []armUnit
}

type armUnit struct {
	arm  int
	unit int64
}

const maxPending = 64

type armUnits struct {
	name            string
	units, unitless int64
}

// Add counts the call's unit, if CountsAsUnit says so. It keeps no reference to c.
func (u *UnitCounter) Add(c *arms.Call) {
	if !CountsAsUnit(c) {
		return
	}
	if arm := u.number(c.Arm); c.Unit == "" {
		u.arms[arm].unitless++
	} else if u.pending = append(u.pending, armUnit{arm, UnitHash(c.Unit)}); len(u.pending) == maxPending {
		u.settle()
	}
}

func (u *UnitCounter) settle() {
	for _, p := range u.pending {
		u.add(p.arm, p.unit, 0)
	}
	u.pending = u.pending[:0]
}

// Len returns how many hashes the counter holds, which is what its memory grows with.
func (u *UnitCounter) Len() int { return len(u.seenIn) + len(u.pending) }

func (u *UnitCounter) number(arm string) int {
	for i := range u.arms {
		if u.arms[i].name == arm {
			return i
		}
	}
	u.arms = append(u.arms, armUnits{name: strings.Clone(arm)})
	return len(u.arms) - 1
}

// add counts a unit in an arm, unless u has it there already, or it is among the arms where it was counted elsewhere.
func (u *UnitCounter) add(arm int, unit int64, elsewhere uint64) {
	before := u.seenIn[unit] | elsewhere
	if before&(1<<arm) != 0 {
		return
	}
	if u.seenIn == nil {
		u.seenIn = map[int64]uint64{}
	}
	u.seenIn[unit] = before | 1<<arm
	u.arms[arm].units++
	u.crossovers += oneIf(bits.OnesCount64(before) == 1)
}

// Merge adds the other's units.
func (u *UnitCounter) Merge(other *UnitCounter) { u.merge(other, nil) }

func (u *UnitCounter) merge(other *UnitCounter, elsewhere map[int64]uint64) {
	other.settle()
	for i, from := range other.arms {
		arm := u.number(from.name)
		u.arms[arm].unitless += from.unitless
		for unit, seenIn := range other.seenIn {
			if seenIn&(1<<i) != 0 {
				u.add(arm, unit, elsewhere[unit])
			}
		}
	}
}

// CountUnits returns the units by arm, and those seen in more than one arm, of all
// the counters together. Its time does not depend on the size of the first.
func CountUnits(counters ...*UnitCounter) (units map[string]int64, crossovers int64) {
	units = map[string]int64{}
	if len(counters) == 0 {
		return units, 0
	}
	counters[0].settle()
	all := UnitCounter{arms: slices.Clone(counters[0].arms), crossovers: counters[0].crossovers}
	for _, counter := range counters[1:] {
		all.merge(counter, counters[0].seenIn)
	}
	for _, arm := range all.arms {
		units[arm.name] = arm.units + arm.unitless
	}
	return units, all.crossovers
}
