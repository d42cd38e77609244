package report

import (
	"fmt"
	"math"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

func TestPairsShowASlowdownThatThePercentileCannot(t *testing.T) {
	e := &arms.Experiment{Name: "test", Interface: arms.Blocking, Arms: []arms.Arm{{Name: "control"}, {Name: "b"}}}
	e.SetDefaults()
	folder := tally.NewFolder()
	folder.KeepPairs()
	for call := range 100 {
		prompt := call % 50
		own := 1000 * math.Exp(float64(prompt)/25)
		// Half the prompts are no slower and half 30%: the geometric mean is 1.14.
		for arm, factor := range map[string]float64{"control": 1, "b": 1 + 0.3*float64(prompt%2)} {
			folder.Add(&arms.Call{Arm: arm, Unit: fmt.Sprint(prompt), Ending: arms.OK, Total: arms.Some(own * factor)})
		}
	}
	r := Build(Input{Experiment: e, Tally: folder.Tally(), Look: Once})
	c := r.Comparisons[0]
	if gaps := c.Metrics[arms.Total]; gaps[arms.Typical].Verdict != Slower || gaps[arms.P95].Verdict == Slower {
		t.Errorf("typical is %s and p95 %s", gaps[arms.Typical].Verdict, gaps[arms.P95].Verdict)
	}
	if p := c.Pairing; p.Units != 50 || p.Pairs != 100 || p.Rounds != 2 || p.BlowUps[arms.Total] != (BlowUps{Pairs: 100, Verdict: Same}) {
		t.Errorf("%+v", p)
	}
	// The standard error is log(1.3)/2/7, and t with 49 degrees of freedom 2.01.
	if got, want := r.typicalText(&c), "Pair by pair, the typical change in total time is +14% (+9.8% to +18%)."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
