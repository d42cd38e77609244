package report

import (
	"math"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// pair is control and one arm, in that order.
type pair [2]*armData

// addGaps gives the comparison every ratio of percentiles. Each arm's limits come from its own
// curve. Strata of request size move and narrow them, and spells of time widen their ratio's.
func (a *analysis) addGaps(c *Comparison, s *armData) {
	both := pair{a.control(), s}
	sizes, blocks := a.sizeStrata(both), a.blocksOf(both)
	for metric, own := range s.metrics {
		base := a.control().metrics[metric]
		if base == nil {
			continue
		}
		strata, times := sizes.of(metric), blocks.of(metric)
		c.Metrics[metric] = map[arms.Statistic]Gap{}
		for statistic := range own.percentiles {
			sides := [2]percentile{base.percentiles[statistic], own.percentiles[statistic]}
			z := max(base.z, own.z)
			spells := times.spells(statistic.Level(), sides, a.correlation(sides), max(both[0].z, s.z))
			sides, variance, adjusted := adjust(sides, strata)
			gap := a.gap(sides, stats.Widening(z, variance))
			if spells != nil {
				steady := gap.Verdict
				gap = a.gap(sides, math.Hypot(stats.Widening(z, variance), spells.widening))
				spells.Decisive = gap.Verdict != steady
			}
			gap.Adjusted, gap.Spells = adjusted, spells
			c.Metrics[metric][statistic] = gap
		}
	}
	a.report.Adjusted = a.report.Adjusted || a.report.primaryGap(c).Adjusted
}

// correlation is 0 unless units can be in both arms, as they also can over a ramp.
func (a *analysis) correlation(sides [2]percentile) float64 {
	if a.report.Paired || a.Tally.Phases != nil {
		return sides[1].fit.Correlation(sides[0].fit)
	}
	return 0
}

// gap takes a further reach of the log ratio's limits, from errors that are in neither arm's own.
func (a *analysis) gap(sides [2]percentile, widening float64) Gap {
	control, arm := sides[0], sides[1]
	joint := stats.Joint{Correlation: a.correlation(sides), Widening: widening}
	low, high := joint.Ratio(control.Estimate, arm.Estimate)
	low, high = low/(1+tally.BinWidth), high*(1+tally.BinWidth)
	gap := Gap{
		Ratio: ratioOf(arm.Value, control.Value), Low: positive(low), High: finite(high),
		Verdict:      gapVerdict(low, high, a.report.Margin),
		FinishedOnly: ratioOf(arm.finishedOnly, control.finishedOnly),
	}
	if widening > 0 {
		joint.Widening *= math.Sqrt(arm.Value * control.Value)
	}
	least, most := joint.Difference(control.Estimate, arm.Estimate)
	bin := tally.BinWidth * max(control.Low, arm.Low)
	gap.Difference = Interval{finite(arm.Value - control.Value), finite(least - bin), finite(most + bin)}
	return gap
}

func ratioOf(arm, control float64) *float64 {
	if math.IsInf(control, 1) {
		return nil
	}
	return finite(arm / control)
}

// gapVerdict takes the limits of a ratio, which are 0 and +Inf when open.
func gapVerdict(low, high float64, margin arms.Percent) Verdict {
	switch bound := 1 + float64(margin); {
	case low >= 1/bound && high <= bound:
		return Same
	case low > 1:
		return Slower
	case high < 1:
		return Faster
	}
	return Undecided
}

// standIn returns the metric by which strata and blocks are judged for one, or "" for none.
// They see no outcomes, so for end-to-end time that is the total.
func (p pair) standIn(metric arms.Metric) arms.Metric {
	if metric == arms.E2E {
		metric = arms.Total
	}
	for _, kept := range tally.TimelineMetrics {
		if kept == metric && p[0].metrics[metric] != nil && p[1].metrics[metric] != nil {
			return metric
		}
	}
	return ""
}
