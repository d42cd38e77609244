package report

import (
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// mismatch is what the checks found, before it is put into words.
type mismatch struct {
	suspect *armData // the arm that is short of calls, or that finishes fewer
	against *armData // the arm that finishes more
	counts  *Check   // the count that is off
	ceiling *ceiling // where the short arm's finished calls stop

	failing []*armData // all that are shown to finish fewer calls, which may include control

	// unevenCalls is true when calls are off the split because units differ in how many they make.
	unevenCalls bool
}

// diagnose runs the checks and names the cause. A count that is off comes first,
// since it spoils the finish rates too.
func (a *analysis) diagnose() {
	srm, m := &a.report.SRM, &a.mismatch
	if a.countsChecked() {
		now := a.latestPhase()
		units, calls := now.checkCounts("units", now.unitCounts(), 1), now.checkCounts("calls", now.callCounts(), now.splitEffect())
		if calls.Mismatch && !units.Mismatch && (a.noneMissing() || now.variantsCallMore()) {
			calls.Uneven = true
		}
		m.unevenCalls, calls.Mismatch = calls.Uneven, calls.Mismatch && !calls.Uneven && !a.noneMissing()
		srm.Checks = append(srm.Checks, units, calls)
		if i := slices.IndexFunc(srm.Checks, func(c Check) bool { return c.Mismatch }); i >= 0 {
			m.counts = new(srm.Checks[i])
		}
	}
	srm.Checks = append(srm.Checks, a.checkFinishRates())
	if m.counts != nil {
		a.diagnoseCounts()
	} else {
		// A timeout that cuts every arm alike leaves the counts even.
		for _, s := range a.arms {
			s.hiddenCeiling = a.findCeiling(s, func(metric arms.Metric, finished stats.Curve) bool {
				return finished.LooksCut() || slices.ContainsFunc(a.rivals(s), func(other *armData) bool {
					return other.metrics[metric] != nil && finished.CutBeside(other.metrics[metric].finished)
				})
			})
		}
	}
	switch {
	case m.suspect == nil:
		return
	case m.ceiling != nil:
		srm.Diagnosis = UnloggedTimeouts
	case m.counts != nil:
		srm.Diagnosis = Assignment
	case m.excess(errored) > m.excess(interrupted):
		srm.Diagnosis = Errors
	default:
		srm.Diagnosis = Timeouts
	}
	srm.Arm = m.suspect.name
	for _, s := range m.failing {
		if s != m.suspect && m.counts == nil {
			srm.Others = append(srm.Others, s.name)
		}
	}
}

// variantsCallMore reports whether calls that are off the split are explained by arms
// whose units make more than control's. Fewer could as well be calls that went missing.
func (a *analysis) variantsCallMore() (some bool) {
	for _, s := range a.arms[1:] {
		if a.callsMore(a.control(), s) {
			return false
		}
		some = some || a.callsMore(s, a.control())
	}
	return some && a.findCeiling(a.control(), stopsShort) == nil
}

func errored(s *armData) int64 { return s.calls.Error }
func interrupted(s *armData) int64 {
	return s.calls.Timeout + s.calls.Abandoned + s.calls.Lost + s.stuck
}

// excess returns by how much the suspect's share of some endings is the larger.
func (m *mismatch) excess(count func(*armData) int64) float64 {
	return m.suspect.endedShare(count(m.suspect)) - m.against.endedShare(count(m.against))
}

func (s *armData) endedShare(calls int64) float64 {
	return float64(calls) / float64(max(s.calls.Calls-s.calls.Running+s.stuck, 1))
}

// countsChecked is false when there is no planned split: a replay sends every
// prompt through every arm, whatever the weights.
func (a *analysis) countsChecked() bool { return !a.Experiment.Observational && a.Look != Replay }

// noneMissing reports whether every call was noted at its start, and kept.
func (a *analysis) noneMissing() bool {
	return a.Tally.Dropped == 0 && !slices.ContainsFunc(a.arms, func(s *armData) bool { return s.Unnoted > 0 })
}

func (a *analysis) eachArm(number func(*armData) float64) []float64 {
	numbers := make([]float64, len(a.arms))
	for i, s := range a.arms {
		numbers[i] = number(s)
	}
	return numbers
}

func (a *analysis) unitCounts() []float64 {
	return a.eachArm(func(s *armData) float64 { return float64(s.units) })
}

func (a *analysis) callCounts() []float64 {
	return a.eachArm(func(s *armData) float64 { return s.First.Started.Sum() })
}

func (a *analysis) shares() []float64 { return a.eachArm(func(s *armData) float64 { return s.share }) }

// splitEffect is 1 when every call is its own unit, which needs no estimate.
func (a *analysis) splitEffect() float64 {
	if slices.Equal(a.unitCounts(), a.callCounts()) {
		return 1
	}
	var calls []*stats.PerGroup
	for _, s := range a.arms {
		if s.share > 0 {
			calls = append(calls, &s.First.Started)
		}
	}
	return stats.SplitEffect(calls)
}

// checkLevel shrinks with alpha when that is split over segments.
func (a *analysis) checkLevel() float64 { return checkAlpha * a.alpha / reportAlpha }

// testSplit returns the chi-square p, and whether the counts are off the shares.
func (a *analysis) testSplit(counts, shares []float64, effect float64) (p float64, off bool) {
	split := stats.NewSplit(counts, shares, effect)
	if a.Look == Once {
		return split.P(), split.P() < a.checkLevel()
	}
	return split.P(), split.SequentialP() < a.checkLevel()
}

func (a *analysis) checkCounts(name string, counts []float64, effect float64) Check {
	check := Check{Name: name, Arms: []CheckedArm{}}
	check.P, check.Mismatch = a.testSplit(counts, a.shares(), effect)
	var total float64
	for i, s := range a.arms {
		if s.share > 0 {
			total += counts[i]
			check.Arms = append(check.Arms, CheckedArm{Arm: s.name, Count: int64(counts[i]), Expected: s.share})
		}
	}
	for i := range check.Arms {
		check.Arms[i].Observed = float64(check.Arms[i].Count) / max(total, 1)
	}
	return check
}

func (s *armData) unfinishedRate() stats.Rate {
	return s.unfinishedIn(s.calls.WeightedAttempts(false))
}

// checkFinishRates sets each arm against control, and suspects the worse side of the widest gap.
func (a *analysis) checkFinishRates() Check {
	check := Check{Name: "finish_rate", P: 1, Arms: a.finishRates()}
	control, base, widest := a.control(), a.control().unfinishedRate(), 0.0
	for i, s := range a.arms[1:] {
		rate := s.unfinishedRate()
		over := rate.Over(base)
		check.P = min(check.P, 2*stats.Tail(math.Abs(over))/a.alphaEach(1))
		balanced := 2 * rate.Calls * base.Calls / max(rate.Calls+base.Calls, 1) // an even split's calls of the same precision
		if math.Abs(over) <= a.report.critical(a.alphaEach(a.checkLevel()), int64(balanced)) {
			continue
		}
		check.Mismatch, a.report.Comparisons[i].Failing = true, over > 0
		if over > 0 {
			a.mismatch.failing = append(a.mismatch.failing, s)
		} else if !slices.Contains(a.mismatch.failing, control) {
			a.mismatch.failing = append(a.mismatch.failing, control)
		}
		if math.Abs(over) > widest {
			widest, a.mismatch.suspect, a.mismatch.against = math.Abs(over), s, control
			if over < 0 {
				a.mismatch.suspect, a.mismatch.against = control, s
			}
		}
	}
	return check
}

// finishRates expects of every arm the rate of all together.
func (a *analysis) finishRates() []CheckedArm {
	rates := []CheckedArm{}
	var finished, ended float64
	for _, s := range a.arms {
		if rate := s.unfinishedRate(); rate.Calls > 0 {
			rates = append(rates, CheckedArm{Arm: s.name, Count: int64(rate.Calls - rate.Hits), Observed: 1 - rate.Share()})
			finished, ended = finished+rate.Calls-rate.Hits, ended+rate.Calls
		}
	}
	for i := range rates {
		rates[i].Expected = finished / ended
	}
	return rates
}

// diagnoseCounts suspects the arm that falls furthest short, and looks at its tail.
func (a *analysis) diagnoseCounts() {
	m, furthest := &a.mismatch, 0.0
	for _, arm := range m.counts.Arms {
		if short := (arm.Expected - arm.Observed) / math.Sqrt(arm.Expected*(1-arm.Expected)); short > furthest {
			furthest = short
			m.suspect = a.arm(arm.Arm)
		}
	}
	m.ceiling = a.findCeiling(m.suspect, stopsShort)
}

func (c *Check) arm(name string) CheckedArm {
	return c.Arms[slices.IndexFunc(c.Arms, func(arm CheckedArm) bool { return arm.Arm == name })]
}
