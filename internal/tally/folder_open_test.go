package tally

import (
	"strconv"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// addRounds adds calls that start a millisecond apart, and returns the most that the folder held.
func addRounds(f *Folder, calls int, turnOf func(i int) int) (held int) {
	c := arms.Call{Arm: "a", Unit: "user", Ending: arms.OK, Total: arms.Some(1.0)}
	for i := range calls {
		c.Turn, c.StartedAt = strconv.Itoa(turnOf(i)), time.UnixMilli(1e12+int64(i)/10)
		f.Add(&c)
		held = max(held, len(f.open.calls))
	}
	return held
}

func TestAFolderHoldsABoundedNumberOfCalls(t *testing.T) {
	const calls = 240_000
	for name, test := range map[string]struct {
		turnOf func(i int) int
		turns  int64
	}{
		"turns of three, a thousand at once": {func(i int) int { return i/3000*1000 + i%1000 }, calls / 3},
		"one id for all":                     {func(int) int { return 1 }, calls / arms.MaxTurnCalls},
	} {
		f := NewFolder()
		held := addRounds(f, calls, test.turnOf)
		got := f.Tally()
		if turns, each := got.Arms["a"].Calls, got.PerCall.Arms["a"].Calls; turns != test.turns || each != calls || f.Scattered() || held > 3*TurnWindow {
			t.Errorf("%s: %d turns of %d calls, want %d; held %d, scattered %t", name, turns, each, test.turns, held, f.Scattered())
		}
	}
}

func TestAFolderNoticesATurnThatItGaveUpTooSoon(t *testing.T) {
	f := NewFolder()
	if addRounds(f, 2*TurnWindow+1, func(i int) int { return i % (2 * TurnWindow) }); !f.Scattered() {
		t.Error("the first turn's second call went unnoticed")
	}
}
