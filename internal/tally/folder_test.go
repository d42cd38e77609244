package tally

import (
	"fmt"
	"maps"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

func folderOf(calls ...arms.Call) *Folder {
	f := NewFolder()
	f.KeepPairs()
	for i := range calls {
		f.Add(&calls[i])
	}
	return f
}

func TestUnitsAreCountedOnceAndCrossoversOnce(t *testing.T) {
	got := folderOf(
		arms.Call{Arm: "a", Unit: "stays"}, arms.Call{Arm: "a", Unit: "stays"},
		arms.Call{Arm: "a", Unit: "roams"}, arms.Call{Arm: "b", Unit: "roams"}, arms.Call{Arm: "c", Unit: "roams"},
		arms.Call{Arm: "b"}, arms.Call{Arm: "b"},
		arms.Call{Arm: "c", Unit: "stays", Attempt: 1}, arms.Call{Arm: "c", Unit: "previews", Preview: true},
	).Tally()
	if want := map[string]int64{"a": 2, "b": 3, "c": 1}; !maps.Equal(got.Units, want) || got.Crossovers != 1 {
		t.Errorf("units %v with %d crossovers, want %v with 1", got.Units, got.Crossovers, want)
	}
}

func TestDataIsPairedOnlyWhenMostUnitsAreShared(t *testing.T) {
	for shared, want := range map[int]bool{0: false, 10: false, 90: true} {
		f := folderOf()
		for unit := range 100 {
			f.Add(&arms.Call{Arm: "a", Unit: fmt.Sprint(unit), Ending: arms.OK})
			f.Add(&arms.Call{Arm: "b", Unit: fmt.Sprint(unit + 100 - shared), Ending: arms.OK})
		}
		if paired := f.Tally().Pairs != nil; paired != want {
			t.Errorf("%d of 100 units shared: paired = %t", shared, paired)
		}
	}
}
