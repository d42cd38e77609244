package tally

import (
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
	arms       []*armUnits
	crossovers int64
}

type armUnits struct {
	name     string
	hashes   map[int64]struct{}
	unitless int64
}

// Add counts the call's unit, if CountsAsUnit says so. It keeps no reference to c.
func (u *UnitCounter) Add(c *arms.Call) {
	switch {
	case !CountsAsUnit(c):
	case c.Unit == "":
		u.arm(c.Arm).unitless++
	default:
		u.add(c.Arm, UnitHash(c.Unit), &UnitCounter{})
	}
}

// Len returns how many hashes the counter holds, which is what its memory grows with.
func (u *UnitCounter) Len() (n int) {
	for _, arm := range u.arms {
		n += len(arm.hashes)
	}
	return n
}

func (u *UnitCounter) arm(name string) *armUnits {
	for _, arm := range u.arms {
		if arm.name == name {
			return arm
		}
	}
	u.arms = append(u.arms, &armUnits{name: strings.Clone(name), hashes: map[int64]struct{}{}})
	return u.arms[len(u.arms)-1]
}

// add counts a unit in an arm, unless u or base has it there already.
func (u *UnitCounter) add(arm string, unit int64, base *UnitCounter) {
	elsewhere := 0
	for _, counter := range [...]*UnitCounter{u, base} {
		for _, other := range counter.arms {
			if _, seen := other.hashes[unit]; seen {
				if other.name == arm {
					return
				}
				elsewhere++
			}
		}
	}
	if elsewhere == 1 {
		u.crossovers++
	}
	u.arm(arm).hashes[unit] = struct{}{}
}

// CountUnits returns the units by arm, and those seen in more than one arm, of all
// the counters together. Its time does not depend on the size of the first.
func CountUnits(counters ...*UnitCounter) (units map[string]int64, crossovers int64) {
	units = map[string]int64{}
	if len(counters) == 0 {
		return units, 0
	}
	var rest UnitCounter
	for _, counter := range counters[1:] {
		for _, arm := range counter.arms {
			rest.arm(arm.name).unitless += arm.unitless
			for unit := range arm.hashes {
				rest.add(arm.name, unit, counters[0])
			}
		}
	}
	for _, counter := range [...]*UnitCounter{counters[0], &rest} {
		for _, arm := range counter.arms {
			units[arm.name] += int64(len(arm.hashes)) + arm.unitless
		}
		crossovers += counter.crossovers
	}
	return units, crossovers
}
