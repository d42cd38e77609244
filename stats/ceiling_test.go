package stats

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

// lowest returns the curve of that share of 1,000 values spread evenly over a distribution.
func lowest(share float64, quantile func(float64) float64) Curve {
	var steps []Step
	for i := range int(1000 * share) {
		steps = append(steps, Step{Value: quantile((float64(i) + 0.5) / 1000), Done: 1})
	}
	return KaplanMeier(steps)
}

func TestACutShowsAtAnyDepthBesideACurveThatGoesOn(t *testing.T) {
	tailed, bounded := distuv.LogNormal{Sigma: 0.7}.Quantile, distuv.Uniform{Min: 1, Max: 2}.Quantile
	for _, kept := range []float64{0.9, 0.81, 0.5} {
		if !lowest(kept, tailed).CutBeside(lowest(1, tailed)) {
			t.Errorf("no cut is found with %g kept", kept)
		}
	}
	if lowest(1, distuv.LogNormal{Mu: -1, Sigma: 0.7}.Quantile).CutBeside(lowest(1, tailed)) || lowest(0.8, bounded).CutBeside(lowest(1, bounded)) {
		t.Error("a faster arm, or a bounded workload, looks cut")
	}
}

func TestCallsPerUnitHasTheErrorOfAMeanOverUnits(t *testing.T) {
	// Groups of 80 and 120 calls have a variance of 400 * 128/127, so the squared calls of
	// the units add up to 128 times that, 51,603. Less 12,800² / 6,400, that leaves 26,003.
	var calls PerGroup
	for g := range calls {
		calls[g] = float64(80 + 40*(g%2))
	}
	if mean, stdErr := CallsPerUnit(&calls, 6400); mean != 2 || math.Abs(stdErr-math.Sqrt(26_003)/6400) > 1e-6 {
		t.Errorf("%g ± %g", mean, stdErr)
	}
}
