package report

import (
	"math"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// ceiling is where an arm's finished calls stop, with no record of any that ran into it.
type ceiling struct {
	metric   arms.Metric
	value    float64
	finished stats.Curve
}

func stopsShort(_ arms.Metric, finished stats.Curve) bool { return finished.StopsShort() }

// findCeiling tests the metrics that an app's timeout can act on.
func (a *analysis) findCeiling(s *armData, shows func(arms.Metric, stats.Curve) bool) *ceiling {
	if s.Unnoted == 0 || a.Look == Replay {
		return nil
	}
	for _, metric := range []arms.Metric{arms.Total, arms.TTFT, arms.E2E} {
		var finished stats.Curve
		if m := s.metrics[metric]; m != nil {
			finished = m.finished
		} else {
			finished = s.FinishedOnly(metric)
		}
		if !shows(metric, finished) {
			continue
		}
		c := &ceiling{metric, finished.Quantile(0.999), finished}
		if c.recorded(s.Sample(metric, a.coverage(metric)).Curve) {
			return nil // it bounds the other metrics too
		}
		return c
	}
	return nil
}

// recorded reports whether the calls that reached the ceiling are on record as
// unfinished: then far more of all calls get close to it than of the finished.
func (c *ceiling) recorded(all stats.Curve) bool {
	near := 0.99 * c.value
	return 1-all.Share(near) > 2*(1-c.finished.Share(near))
}

// missing scales the short arm up to what the other arms' counts imply. Most
// units keep some of their calls, so the calls usually show more of the loss.
func (a *analysis) missing() *Missing {
	suspect, c, kept := a.mismatch.suspect, a.mismatch.ceiling, 1.0
	for _, check := range a.report.SRM.Checks[:2] {
		arm := check.arm(suspect.name)
		kept = min(kept, arm.Observed/(1-arm.Observed)*(1-arm.Expected)/arm.Expected)
	}
	missing := &Missing{
		Calls:  int64(math.Round(suspect.First.Started.Sum() * (1/kept - 1))),
		Metric: c.metric, Ceiling: c.value, Restored: Percentiles{},
	}
	for _, statistic := range arms.Percentiles {
		p := Percentile{FinishedOnly: finite(c.finished.Quantile(statistic.Level()))}
		if p.Value = finite(c.finished.Quantile(statistic.Level() / kept)); p.Value == nil {
			p.MoreThan = new(c.value)
		}
		missing.Restored[statistic] = p
	}
	return missing
}

// explainsGap reports whether an arm's calls below control's ceiling are like
// control's, so that it may look slower only because control's slowest are missing.
func (c *ceiling) explainsGap(s *armData, margin arms.Percent) bool {
	m := s.metrics[c.metric]
	return m != nil && m.Quantile(m.Share(c.value)/2) <= (1+float64(margin))*c.finished.Quantile(0.5)
}
