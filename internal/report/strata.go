package report

import (
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

const (
	// With fewer calls in an arm, what a stratum's calls are like is too poorly known.
	fewestToAdjust = 600
	// Past these many standard errors, the arm is taken to change the requests themselves. Adjusting
	// would then erase part of its effect, so far weaker evidence counts than for a mismatch.
	mostSizeImbalance, mostCallsImbalance = 2.8, 2.0
)

// sizeStrata is the strata of a pair whose sizes can be trusted not to depend on the arm.
type sizeStrata struct {
	pair
	all   [2]stats.PerGroup
	parts []tally.SizeStratum
}

// sizeStrata returns nil where adjusting is not safe, or has nothing to add to pairing.
func (a *analysis) sizeStrata(both pair) *sizeStrata {
	if a.report.Paired || a.appBuildsArms() || min(both[0].Calls, both[1].Calls) < fewestToAdjust {
		return nil
	}
	s := strataOf(both)
	if s == nil || a.callsPerUnitDiffer(both) || s.bare().Imbalance() > mostSizeImbalance {
		return nil
	}
	return s
}

func strataOf(both pair) *sizeStrata {
	s := &sizeStrata{pair: both, parts: tally.SizeStrata([2]*tally.Arm{both[0].Arm, both[1].Arm})}
	if len(s.parts) < 2 {
		return nil
	}
	for i, arm := range both {
		s.all[i] = arm.WeightedAttempts(true).Started
	}
	return s
}

// appBuildsArms reports whether the app knows the arm when it writes a request. A file cannot say.
func (a *analysis) appBuildsArms() bool {
	e := a.Experiment
	return e.Assignment == arms.External && a.Look != Once || slices.ContainsFunc(e.Arms, func(arm arms.Arm) bool { return len(arm.Vars) > 0 })
}

// callsPerUnitDiffer reports whether an arm seems to change how long conversations last, and with
// that how large requests grow. It shows here well before it does in the sizes.
func (a *analysis) callsPerUnitDiffer(both pair) bool {
	var weights, sum float64
	for _, phase := range a.Tally.EachPhase() {
		var gap, variance float64
		for i, s := range both {
			arm, units := phase.Arms[s.name], float64(phase.Units[s.name])
			if arm == nil || units == 0 {
				variance = math.Inf(1)
				break
			}
			calls := arm.First.Started.Sum()
			gap += float64(2*i-1) * math.Log(max(calls, 1)/units)
			variance += max(arm.First.Started.Clumping()-calls/units, calls/units-1, 0.01) / max(calls, 1)
		}
		weights, sum = weights+1/variance, sum+gap/variance
	}
	return math.Abs(sum) > mostCallsImbalance*math.Sqrt(weights)
}

func (s *sizeStrata) bare() *stats.Strata {
	strata := &stats.Strata{All: s.all, Parts: make([]stats.Stratum, len(s.parts))}
	for i := range s.parts {
		strata.Parts[i].Calls = s.parts[i].Calls
	}
	return strata
}

// of returns nil if there are no strata for the metric.
func (s *sizeStrata) of(metric arms.Metric) *stats.Strata {
	if s == nil {
		return nil
	}
	if metric = s.standIn(metric); metric == "" {
		return nil
	}
	strata := s.bare()
	for i := range s.parts {
		for side, arm := range s.pair {
			times, whole := s.parts[i].Times[side].TimesOf(metric), arm.metrics[metric]
			strata.Parts[i].Beyond[side] = func(level float64) float64 { return times.Beyond(whole.Quantile(level)) }
		}
	}
	return strata
}

// adjust returns the percentiles as they compare among requests of like size, and the variance
// that this adds to their log ratio. Where a limit is open, before or after, they stay as they are.
func adjust(sides [2]percentile, strata *stats.Strata) (_ [2]percentile, variance float64, done bool) {
	if strata == nil || !sides[0].bounded() || !sides[1].bounded() {
		return sides, 0, false
	}
	by := strata.Adjust([2]*stats.Percentile{sides[0].fit, sides[1].fit})
	if by == nil {
		return sides, 0, false
	}
	adjusted := sides
	for i := range adjusted {
		p := &adjusted[i]
		p.fit, p.worst = p.fit.Adjusted(&by.Arms[i]), p.worst.Adjusted(&by.Arms[i])
		if p.estimate(); !p.bounded() {
			return sides, 0, false
		}
	}
	return adjusted, by.Variance, true
}

func (p *percentile) bounded() bool { return p.Low > 0 && !math.IsInf(p.High, 1) }
