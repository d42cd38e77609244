package stats

import (
	"math"
	"slices"
	"testing"
)

func finishedIn(ms float64) Timing { return Timing{Log: math.Log(ms), Known: true, Finished: true} }
func cutOffAt(ms float64) Timing   { return Timing{Log: math.Log(ms), Known: true, Censored: true} }

func pairsWithRatios(ratios ...float64) (pairs []Pair) {
	for _, ratio := range ratios {
		pairs = append(pairs, Pair{finishedIn(800), finishedIn(800 * ratio)})
	}
	return pairs
}

// In R: exp(t.test(c(mean(log(c(1.1, 1.3))), log(c(0.9, 1.25, 1.5, 1.05, 1.2))))$conf.int),
// and again with conf.level = 1 - 2*pnorm(-3).
func TestTypicalIsATTestOnEachUnitsMeanLogRatio(t *testing.T) {
	typical := TypicalOf(slices.Values([][]Pair{
		pairsWithRatios(1.1, 1.3), pairsWithRatios(0.9), pairsWithRatios(1.25), pairsWithRatios(1.5), pairsWithRatios(1.05), pairsWithRatios(1.2),
	}))
	low, high, _ := typical.Limits(1.959963985)
	wideLow, wideHigh, _ := typical.Limits(3)
	got := []float64{math.Exp(typical.LogRatio), low, high, wideLow, wideHigh}
	for i, want := range []float64{1.1682803109, 0.9754358737, 1.3992502445, 0.7937755104, 1.7194771909} {
		if math.Abs(got[i]-want) > 1e-7 {
			t.Errorf("figure %d is %v, want %v", i, got[i], want)
		}
	}
}

func TestTypicalHasNoIntervalFromFourUnits(t *testing.T) {
	typical := TypicalOf(slices.Values(slices.Repeat([][]Pair{pairsWithRatios(1, 1.1, 1.2)}, 4)))
	if _, _, ok := typical.Limits(2); ok {
		t.Error("four units gave an interval")
	}
}

func TestACallThatWasCutOffNeverCountsAsTheQuickerOne(t *testing.T) {
	for name, c := range map[string]struct {
		pair  Pair
		ratio float64
		units int
	}{
		"cut off later":         {Pair{finishedIn(1000), cutOffAt(3000)}, 3, 1},
		"cut off sooner":        {Pair{finishedIn(1000), cutOffAt(200)}, 1, 1},
		"control cut off later": {Pair{cutOffAt(4000), finishedIn(1000)}, 0.25, 1},
		"control cut off early": {Pair{cutOffAt(200), finishedIn(1000)}, 1, 1},
		"both cut off":          {Pair{cutOffAt(200), cutOffAt(3000)}, 1, 0},
		"an error":              {Pair{finishedIn(1000), Timing{}}, 1, 0},
	} {
		got := TypicalOf(slices.Values([][]Pair{{c.pair}}))
		if got.Units != c.units || math.Abs(math.Exp(got.LogRatio)-c.ratio) > 1e-9 {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestBlowUpsAreUnfinishedOrFarSlowerCalls(t *testing.T) {
	units := slices.Values([][]Pair{
		pairsWithRatios(2.4, 2.6, 1/2.4, 1/2.6, 5),
		{{finishedIn(900), cutOffAt(1000)}, {finishedIn(900), Timing{}}, {Timing{}, finishedIn(900)}, {cutOffAt(9), cutOffAt(9)}},
	})
	all, finished := CountBlowUps(units, Typical{})
	if all != (BlowUps{Arm: 4, Control: 2, Pairs: 9}) || finished != (BlowUps{Arm: 2, Control: 1, Pairs: 5}) {
		t.Errorf("all %+v, finished %+v", all, finished)
	}
}

func TestAnArmThatIsUsuallyFarQuickerCannotHideItsTail(t *testing.T) {
	units := slices.Values([][]Pair{pairsWithRatios(0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 1, 4)})
	if all, _ := CountBlowUps(units, TypicalOf(units)); all != (BlowUps{Arm: 1, Pairs: 10}) {
		t.Errorf("%+v", all)
	}
}

func TestBlowUpsAreJudgedAgainstAllowanceAndNoise(t *testing.T) {
	for _, c := range []struct {
		counts               BlowUps
		tolerable, excessive bool
	}{
		{BlowUps{2, 0, 200}, true, false},
		{BlowUps{3, 0, 200}, false, false},
		{BlowUps{26, 18, 200}, true, false},  // 26-18-2 is the root of 2*18
		{BlowUps{27, 18, 200}, false, false}, // 27-18-2 is under 3 roots of 45
		{BlowUps{13, 0, 200}, false, true},   // 13-2 is over 3 roots of 13
	} {
		if c.counts.Tolerable() != c.tolerable || c.counts.Excessive(3) != c.excessive {
			t.Errorf("%+v: tolerable %v, excessive %v", c.counts, c.counts.Tolerable(), c.counts.Excessive(3))
		}
	}
}
