package stats

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestChiSquareMatchesGrowthBook(t *testing.T) {
	data, err := os.ReadFile(testenv.SharedPath(t, "data/growthbook/srm_vectors.json"))
	if err != nil {
		t.Fatal(err)
	}
	var vectors []struct {
		Users, Weights []float64
		P              float64
	}
	if err := json.Unmarshal(data, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("%d vectors: %v", len(vectors), err)
	}
	for _, v := range vectors {
		if got := NewSplit(v.Users, v.Weights, 1).P(); math.Abs(got-v.P) > 1e-9 {
			t.Errorf("%v at %v: p = %.9f, want %.9f", v.Users, v.Weights, got, v.P)
		}
	}
}

func TestSplitTestsMatchR(t *testing.T) {
	// chisq.test(c(520, 480, 230), p = c(.4, .4, .2))
	near(t, "chi-square", NewSplit([]float64{520, 480, 230}, []float64{2, 2, 1}, 1).P(), 0.231444625182, 1e-8)
	near(t, "with an arm of weight 0, and a design effect", NewSplit([]float64{1040, 77, 960, 460}, []float64{2, 0, 2, 1}, 2).P(), 0.231444625182, 1e-8)
	// exp(lbeta(500, 500) + 10000 * log(.5) - lbeta(5800, 5200))
	near(t, "inverse Bayes factor", NewSplit([]float64{5300, 4700}, []float64{1, 1}, 1).SequentialP(), 2.57029431929e-07, 1e-7)
}

func TestAnArmWithWeightAndNoCallsIsAMismatch(t *testing.T) {
	if p := NewSplit([]float64{500, 0}, []float64{1, 1}, 1).SequentialP(); p > 1e-9 {
		t.Errorf("p = %g", p)
	}
}

func TestOneBusyUnitWidensTheSplit(t *testing.T) {
	var control, arm PerGroup
	for g := range control {
		control[g], arm[g] = 10, 10
	}
	if effect := SplitEffect([]*PerGroup{&control, &arm}); effect != 1 {
		t.Errorf("even groups: effect = %g, want 1", effect)
	}
	arm[7] += 1000
	if p := NewSplit([]float64{control.Sum(), arm.Sum()}, []float64{1, 1}, SplitEffect([]*PerGroup{&control, &arm})).P(); p < 0.2 {
		t.Errorf("one unit's 1,000 calls: p = %g, want no sign of a mismatch", p)
	}
}

func TestRateLimitsAreWilsons(t *testing.T) {
	// prop.test(3, 40, correct = FALSE)
	got := RateWithEffect(3, 40, 1).Estimate(Normal(0.05))
	near(t, "low", got.Low, 0.0258360257746, 1e-8)
	near(t, "high", got.High, 0.1986423352431, 1e-8)
}

func TestFailuresOfOneUnitAreNotAFailingArm(t *testing.T) {
	var calls, none, spread, lumped PerGroup
	for g := range calls {
		calls[g], spread[g] = 128, 1
	}
	lumped[0] = 128
	healthy := NewRate(&none, &calls)
	if z := NewRate(&spread, &calls).Over(healthy); z < 9 {
		t.Errorf("failures in every group: z = %g, want over 9", z)
	}
	if z := NewRate(&lumped, &calls).Over(healthy); z > 1.5 {
		t.Errorf("as many in one group: z = %g, want under 1.5", z)
	}
}
