package store

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

// unitSet counts the distinct units of some calls in memory. Its zero value is empty.
type unitSet struct {
	arms       []string
	seen       map[int64]bitSet // by unit, a bit for each of arms
	units      map[string]int64
	crossovers int64
}

func (s *unitSet) add(c *arms.Call) {
	if !countsAsUnit(c) {
		return
	}
	if s.seen == nil {
		s.seen, s.units = map[int64]bitSet{}, map[string]int64{}
	}
	if c.Unit == "" {
		s.units[c.Arm]++
		return
	}
	s.see(hash(c.Unit), c.Arm, 0)
}

// see notes a unit in an arm. Elsewhere has the bits of the arms in which it is counted already.
func (s *unitSet) see(unit int64, arm string, elsewhere bitSet) {
	number := slices.Index(s.arms, arm)
	if number < 0 {
		number, s.arms = len(s.arms), append(s.arms, arm)
	}
	before := s.seen[unit] | elsewhere
	if after := before | 1<<number; after != before {
		s.seen[unit] = after
		s.units[arm]++
		if bits.OnesCount64(uint64(after)) == 2 {
			s.crossovers++
		}
	}
}

// countUnits counts the union of the sets, in time that does not depend on the size of the first.
func countUnits(sets []*unitSet) (units map[string]int64, crossovers int64) {
	union := unitSet{seen: map[int64]bitSet{}, units: map[string]int64{}}
	if len(sets) == 0 {
		return union.units, 0
	}
	first := sets[0]
	union.arms, union.crossovers = slices.Clone(first.arms), first.crossovers
	maps.Copy(union.units, first.units)
	for _, set := range sets[1:] {
		for arm, n := range set.units {
			union.units[arm] += n
		}
		for unit, seen := range set.seen {
			for number := range seen.all() {
				union.units[set.arms[number]]-- // it counts only if it is new to the union
				union.see(unit, set.arms[number], first.seen[unit])
			}
		}
	}
	return union.units, union.crossovers
}
