package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// FewestBlocks is how many blocks of time it takes to tell spells from chance.
const FewestBlocks = 6

// SpellVariance returns what the variance of a log ratio gains from the gap changing over time,
// or 0 unless it changes by more than chance. The pulls are those of each block on the log
// ratio, with the given degrees of freedom, and r is the correlation of the percentiles.
func SpellVariance(pulls []float64, degrees int, control, arm *Percentile, r float64) float64 {
	var overTime float64
	for _, pull := range pulls {
		overTime += pull * pull * float64(len(pulls)) / float64(degrees)
	}
	a, b := control.Variance(), arm.Variance()
	overUnits := a + b - 2*r*math.Sqrt(a*b)
	if !(overUnits > 0) || (distuv.ChiSquared{K: float64(degrees)}).Survival(overTime/overUnits*float64(degrees)) > 0.05 {
		return 0
	}
	return overTime - min(overUnits, a/control.DesignEffect+b/arm.DesignEffect)
}

// SplitChanges returns the indices, in order, at which the arms' shares of the calls change.
// It takes each arm's calls in each stretch of time, and their design effect.
func SplitChanges(calls [][]float64, effect float64) []int {
	const leastErrors, leastChange = 4.5, 0.1 // the second on the arcsine scale: 50% to 55%, or 5% to 7.4%
	at, best := 0, leastErrors
	for _, arm := range calls {
		own, all := make([]float64, len(arm)+1), make([]float64, len(arm)+1)
		for i := range arm {
			own[i+1], all[i+1] = own[i]+arm[i], all[i]
			for _, other := range calls {
				all[i+1] += other[i]
			}
		}
		for i, end := 1, len(arm); i < end; i++ {
			change := 2 * math.Abs(math.Asin(math.Sqrt(own[i]/all[i]))-math.Asin(math.Sqrt((own[end]-own[i])/(all[end]-all[i]))))
			if errors := change / math.Sqrt(effect*(1/all[i]+1/(all[end]-all[i]))); errors > best && change > leastChange {
				at, best = i, errors
			}
		}
	}
	if at == 0 {
		return nil
	}
	var before, after [][]float64
	for _, arm := range calls {
		before, after = append(before, arm[:at]), append(after, arm[at:])
	}
	later := SplitChanges(after, effect)
	for i := range later {
		later[i] += at
	}
	return slices.Concat(SplitChanges(before, effect), []int{at}, later)
}
