package tally

import (
	"maps"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

func TestUnitsAreCountedOnceHoweverTheCallsAreSplit(t *testing.T) {
	calls := []arms.Call{
		{Arm: "a", Unit: "stays"}, {Arm: "a", Unit: "crosses"}, {Arm: "a"}, {Arm: "a", Unit: "stays"},
		{Arm: "b", Unit: "crosses"}, {Arm: "b", Unit: "stays", Attempt: 1}, {Arm: "c", Unit: "stays", Preview: true},
		{Arm: "c", Unit: "crosses"}, {Arm: "a"}, {Arm: "b", Unit: "crosses"},
	}
	want := map[string]int64{"a": 4, "b": 1, "c": 1}
	for first := range len(calls) + 1 {
		for second := first; second <= len(calls); second++ {
			var counters []*UnitCounter
			for _, part := range [][]arms.Call{calls[:first], calls[first:second], calls[second:]} {
				var counter UnitCounter
				for i := range part {
					counter.Add(&part[i])
				}
				counters = append(counters, &counter)
			}
			if units, crossovers := CountUnits(counters...); !maps.Equal(units, want) || crossovers != 1 {
				t.Fatalf("split at %d and %d: %v and %d crossovers, want %v and 1", first, second, units, crossovers, want)
			}
		}
	}
}
