package report

import (
	"cmp"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// ColdCache marks an arm that is slower because, with little traffic, fewer of its prompts are in the provider's cache.
type ColdCache struct {
	// Explained is the part of the gap in mean time that the cache accounts for. It is null when the calls cannot tell.
	Explained *float64 `json:"explained"`
}

func (a *analysis) coldCache(c *Comparison, s *armData) *ColdCache {
	const mostTraffic, leastExplained = 0.5, 0.6
	control, both := a.control(), a.contrast(s)
	onlyTime := !slices.ContainsFunc(c.Harms, func(h Harm) bool { return h.Rule.Subject != "" || !h.Rule.Measure.Metric.IsTime() })
	colder := -both.gap(tally.Cached).Value()
	if c.Decision != DecisionReject || !onlyTime || float64(s.Calls) > mostTraffic*float64(control.Calls) || colder <= 0 || !both.differs(tally.Cached, 0.05) {
		return nil
	}
	// What a token costs when it has to be read shows in each arm's own hits and misses.
	slope := cmp.Or(known(s.calls.Detail.Uncached.Slope), known(control.calls.Detail.Uncached.Slope))
	if slope == nil {
		return &ColdCache{}
	}
	gap := both.gap(tally.WaitingTime).Value()
	if slices.ContainsFunc(c.Harms, func(h Harm) bool { return h.Rule.Measure.Metric == arms.Total }) || a.report.Primary.Metric == arms.Total {
		gap = both.gap(tally.TotalTime).Value()
	}
	if explained := *slope * colder * s.calls.Detail.Of(tally.InputLength).All().Value() / gap; explained > leastExplained {
		return &ColdCache{Explained: new(min(explained, 1))}
	}
	return nil
}
