package gate

import (
	"fmt"
	"math"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/stats"
)

// furthestForecast is the most by which a forecast multiplies the calls so far.
// Past it the estimate is so near the limit that the figure would mean nothing.
const furthestForecast = 100

// forecast sets the calls that an undecided rule still needs, and words them.
func (c *candidate) forecast(f *Finding) string {
	size := func(arm *report.ArmSummary) int64 { return arm.Calls }
	if f.noun == "turn" {
		size = func(arm *report.ArmSummary) int64 { return arm.Turns }
	}
	calls := size(c.arm)
	for _, arm := range c.sides(f.Rule) {
		calls = min(calls, size(arm))
		if needed := percentile(arm, f.Rule).CallsNeeded; needed > 0 {
			f.MoreCalls = max(f.MoreCalls, needed-size(arm), 1)
		}
	}
	typical := f.Rule.Measure.Statistic == arms.Typical
	switch {
	case f.MoreCalls > 0:
		return f.needs("at least")
	case typical && f.High == nil:
		f.MoreCalls = roundsToPass * max(stats.FewestGroups-c.comparison.Pairing.Units, 1)
		return f.needs("at least") + " They must be on other prompts."
	case f.Value == nil:
		return "Too many calls were cut short before this percentile, so more calls may not help: raise the timeout, or limit a lower percentile."
	}
	if score := c.comparison.Why.Score; f.Rule.IsFloor() && f.Low != nil && score.Best-score.Worst > (*score.High-*score.Low)/2 {
		return "One arm has more of its calls scored, so more calls may not help: score the same share of each."
	}
	growth := c.growthToDecide(f, calls)
	f.MoreCalls = max(int64(math.Ceil(float64(calls)*(min(growth, furthestForecast)-1))), 1)
	switch {
	case growth > furthestForecast:
		return f.needs("over") + " The estimate lies almost on the limit."
	case f.Low == nil || f.High == nil:
		return f.needs("at least")
	case c.report.Paired && !c.report.Shadow:
		return f.needs("about") + " New prompts help more than repeats."
	}
	return f.needs("about")
}

// growthToDecide returns how many times the calls so far would shrink the
// interval until it no longer reaches the limit, if the estimate stayed put.
func (c *candidate) growthToDecide(f *Finding, calls int64) float64 {
	limit := f.Rule.Limit
	if *f.Value > limit && f.Low == nil || *f.Value <= limit && f.High == nil {
		return 2 // there is no limit on that side to project
	}
	ratio := f.Rule.Bound == arms.Ratio && f.Rule.Subject == "" && *f.Value > 0
	if ratio {
		limit = math.Log(limit)
	}
	forecast := c.report.Forecast(f.Interval, ratio, calls)
	forecast.NoEvents = f.Rule.Subject.IsShare() && *f.Value == 0
	return forecast.ToExclude(limit)
}

func (f *Finding) needs(how string) string {
	if f.MoreCalls == 1 {
		return "It needs " + how + " 1 more " + f.noun + " an arm."
	}
	return fmt.Sprintf("It needs %s %s more %ss an arm.", how, phrase.Roughly(f.MoreCalls), f.noun)
}
