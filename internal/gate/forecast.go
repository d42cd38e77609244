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
	calls := c.arm.Calls
	for _, arm := range c.sides(f.Rule) {
		calls = min(calls, arm.Calls)
		if needed := percentile(arm, f.Rule).CallsNeeded; needed > 0 {
			f.MoreCalls = max(f.MoreCalls, needed-arm.Calls, 1)
		}
	}
	typical := f.Rule.Measure.Statistic == arms.Typical
	switch {
	case f.MoreCalls > 0:
		return needs("at least", f.MoreCalls)
	case typical && f.High == nil:
		f.MoreCalls = roundsToPass * max(stats.FewestGroups-c.comparison.Pairing.Units, 1)
		return needs("at least", f.MoreCalls) + " They must be on other prompts."
	case f.Value == nil:
		return "Too many calls were cut short before this percentile, so more calls may not help: raise the timeout, or limit a lower percentile."
	}
	growth := growthToDecide(f.Interval, f.Rule)
	f.MoreCalls = max(int64(math.Ceil(float64(calls)*(min(growth, furthestForecast)-1))), 1)
	switch {
	case growth > furthestForecast:
		return needs("over", f.MoreCalls) + " The estimate lies almost on the limit."
	case f.Low == nil || f.High == nil:
		return needs("at least", f.MoreCalls)
	case c.report.Paired:
		return needs("about", f.MoreCalls) + " New prompts help more than repeats."
	}
	return needs("about", f.MoreCalls)
}

// growthToDecide returns how many times the calls so far would shrink the
// interval until it no longer reaches the limit, if the estimate stayed put.
func growthToDecide(measured report.Interval, rule arms.Rule) float64 {
	value, limit, end := *measured.Value, rule.Limit, measured.High
	if value > limit {
		end = measured.Low
	}
	if end == nil {
		return 2
	}
	reach, room := *end-value, limit-value
	if rule.Bound == arms.Ratio && min(*end, value) > 0 {
		reach, room = math.Log(*end/value), math.Log(limit/value)
	}
	switch {
	case room == 0:
		return math.Inf(1)
	case rule.Unfinished && *measured.Value == 0:
		return math.Abs(reach / room) // with no events, a rate's limit falls as 1/n
	}
	return reach * reach / (room * room)
}

func needs(how string, calls int64) string {
	if calls == 1 {
		return "It needs " + how + " 1 more call an arm."
	}
	return fmt.Sprintf("It needs %s %s more calls an arm.", how, phrase.Roughly(calls))
}
