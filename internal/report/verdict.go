package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/stats"
)

// choosePrimary falls back to a measure that the data has.
func (a *analysis) choosePrimary() {
	primary := &a.report.Primary
	wanted := *primary
	if primary.Statistic == arms.Typical && a.Tally.Pairs == nil {
		primary.Statistic = arms.P50
		a.noteIf(true, Note{Code: "primary_fallback", Warning: true})
	}
	candidates := []arms.Metric{wanted.Metric, arms.TTFT, arms.Total, arms.E2E}
	if i := slices.IndexFunc(candidates, a.allHave); i > 0 {
		primary.Metric = candidates[i]
		a.noteIf(true, Note{Code: "primary_fallback", Metric: wanted.Metric, Warning: a.Experiment.Primary != arms.Measure{}})
	}
	reasons := slices.ContainsFunc(a.arms, func(s *armData) bool { return s.Reasoned > 0 })
	if a.Experiment.Primary == (arms.Measure{}) && primary.Metric == arms.FirstAnswer && !reasons && a.allHave(arms.TTFT) {
		primary.Metric = arms.TTFT
	}
}

// allHave reports whether the metric can be compared: some arm has it, and no arm's finished calls lack it.
func (a *analysis) allHave(metric arms.Metric) (some bool) {
	for _, s := range a.arms {
		has := s.Has(metric)
		if s.OK > 0 && !has {
			return false
		}
		some = some || has
	}
	return some
}

func (a *analysis) compareArm(s *armData) Comparison {
	control := a.control()
	c := Comparison{Arm: s.name, Metrics: map[arms.Metric]map[arms.Statistic]Gap{}}
	if unfinished := excess(&s.summary.Unfinished, &control.summary.Unfinished); unfinished != nil {
		c.Unfinished = *unfinished
	}
	a.addGaps(&c, s)
	return c
}

func (a *analysis) primaryVerdict(c *Comparison) Verdict {
	return cmp.Or(a.report.primaryGap(c).Verdict, Undecided)
}

// giveVerdict gives an arm the first that applies.
func (a *analysis) giveVerdict(c *Comparison, s *armData) {
	a.withhold(c, s)
	primary := a.primaryVerdict(c)
	switch {
	case cmp.Or(a.whole, a.report).SRM.Diagnosis.Untrustworthy(), a.report.SRM.Diagnosis.Untrustworthy():
		c.Verdict = Untrustworthy
	case c.Failing && primary != Slower:
		c.Verdict = Failing
	default:
		c.Verdict = primary
	}
}

// withhold takes back the verdicts on times that the data cannot support.
func (a *analysis) withhold(c *Comparison, s *armData) {
	primary := a.primaryVerdict(c)
	control := a.control()
	cut, flattered := cmp.Or(s.hiddenCeiling, control.hiddenCeiling), true
	switch {
	case a.whole != nil && a.whole.Comparison(s.name).Withheld != "":
		c.Withheld, c.Incomparable = a.whole.Comparison(s.name).Withheld, a.whole.Comparison(s.name).Incomparable
	case clocksDiffer(s, control):
		c.Incomparable = true
		c.Withheld = fmt.Sprintf("%s and %s were timed by different mixes of sources, whose clocks stop at different events", s.name, control.name)
	case a.Withheld != "":
		c.Withheld = a.Withheld
	case cut != nil:
		flattered = s.hiddenCeiling != nil
		c.Incomparable = !flattered && cut.explainsGap(s, a.report.Margin) && primary != Faster
		if flattered || c.Incomparable || primary != Faster && primary != Slower {
			c.Withheld = fmt.Sprintf("finished calls stop at a ceiling of about %s with no timeouts recorded, so the slowest calls may be missing", phrase.Millis(cut.value))
		}
	case (primary == Same || primary == Faster) && a.leaversHideTail(s):
		c.Withheld = fmt.Sprintf("if those who left early had the slowest calls, its %s is well above %s's", phrase.MeasureLabel(a.report.Primary), control.name)
	default:
		return
	}
	for metric, gaps := range c.Metrics {
		for statistic, gap := range gaps {
			if metric.IsTime() && (c.Incomparable || gap.Verdict == Same || flattered && gap.Verdict == Faster) {
				gap.Verdict = Undecided
				gaps[statistic] = gap
			}
		}
	}
}

// clocksDiffer reports whether some source timed a clearly larger share of one
// arm's calls than of the other's.
func clocksDiffer(x, y *armData) bool {
	const leastGap = 0.05
	rate := func(s *armData, source string) stats.Rate {
		var calls int64
		if count := s.Sources.Get(source); count != nil {
			calls = *count
		}
		return stats.RateWithEffect(float64(calls), float64(s.Calls), s.First.Started.Clumping())
	}
	for _, s := range []*armData{x, y} {
		for source := range s.Sources.All() {
			inX, inY := rate(x, source), rate(y, source)
			gap := math.Abs(inX.Share() - inY.Share())
			if x.Calls > 0 && y.Calls > 0 && gap > 1-leastGap || gap > leastGap && math.Abs(inX.Over(inY)) > stats.Normal(checkAlpha) {
				return true
			}
		}
	}
	return false
}
