package report

import (
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// This file keeps whatever is missing more from one arm from helping that arm.

// coverage returns the share of all finished calls that have the metric.
func (a *analysis) coverage(metric arms.Metric) float64 {
	var with, all int64
	for _, s := range a.arms {
		with, all = with+s.sumsFor(metric).Finished(metric), all+s.sumsFor(metric).OK
	}
	return float64(with) / float64(max(all, 1))
}

// presumedWeight is what a call counts for if it was cut short, and may or may not have had the metric.
//
// That is the coverage, but for a first token where the app also makes many calls that do
// not stream. They may be all that time out, so only an arm's clear excess of them counts.
func (a *analysis) presumedWeight(s *armData, metric arms.Metric) float64 {
	rate := func(s *armData) stats.Rate {
		return s.Weighted(func(part *tally.Arm) int64 { return part.Presumed(metric) }, max(1, s.First.Started.Clumping()/2))
	}
	if censoring := metric.Spec().Censoring; censoring != arms.UntilFirstToken && censoring != arms.UntilFirstAnswer ||
		s.OK-s.Finished(metric) <= s.Presumed(metric) || s.Finished(metric) == 0 {
		return a.coverage(metric)
	}
	own, weight := rate(s), 0.0
	for _, other := range a.rivals(s) {
		if theirs := rate(other); own.Over(theirs) > stats.Normal(checkAlpha) {
			weight = max(weight, 1-theirs.Share()/own.Share())
		}
	}
	return weight
}

// keptShare returns the share of an arm's calls that remain once its excess is taken out
// of those that say nothing of the metric: errors, lost calls, and finished ones that never
// reported it. They may have been its slowest, so its upper limits count them as slower than the rest.
//
// An excess counts on far weaker evidence than a mismatch needs, because the
// bias arrives before the alarm does.
func (a *analysis) keptShare(s *armData, metric arms.Metric) float64 {
	z, kept := stats.Normal(a.alphaEach(a.alpha)), 1.0
	for _, other := range a.rivals(s) {
		against := 1.0
		if own, theirs := s.silentRate(metric), other.silentRate(metric); own.Over(theirs) > z {
			against = (1 - own.Share()) / (1 - theirs.Share())
		}
		if metric.Spec().Censoring >= arms.UntilFirstToken && s.Finished(metric) < s.OK {
			q := reportedWith[metric]
			if share := s.reported(q).Over(other.reported(q)).Limits(z, s.Detail.Of(tally.Finished).Groups()); share.High() < 1 {
				against *= share.Value
			}
		}
		kept = min(kept, against)
	}
	return kept
}

// silentRate is that of the calls that broke off with no word on how long the metric would have taken.
func (s *armData) silentRate(metric arms.Metric) stats.Rate {
	return s.Weighted(func(part *tally.Arm) int64 {
		switch metric.Spec().Censoring {
		case arms.UntilFirstToken, arms.UntilFirstAnswer:
			return part.Error + part.Lost - part.BrokeOff
		case arms.UntilEnd, arms.UntilShown:
			return part.Error + part.Lost
		}
		return 0
	}, 1)
}

// lacksTooMany returns the arm, of the two, whose missing calls would leave the primary measure undecided however many more came.
func (a *analysis) lacksTooMany(arm *armData) *armData {
	own, ours := arm.percentile(a.report.Primary)
	base, theirs := a.control().percentile(a.report.Primary)
	if !ours || !theirs || gapVerdict(own.Value/base.Worst, own.Worst/base.Value, a.report.Margin) != Undecided {
		return nil
	}
	for _, s := range []*armData{arm, a.control()} {
		if s.metrics[a.report.Primary.Metric].kept < 1 {
			return s
		}
	}
	return nil
}

// reportedWith names the sums that count, by group, the finished calls with a metric.
// For the other metrics it gives the total time.
var reportedWith = map[arms.Metric]tally.Quantity{
	arms.TTFT: tally.WaitingTime, arms.FirstAnswer: tally.WaitingTime, arms.E2E: tally.E2ETime, arms.OutputTokens: tally.OutputLength,
}

// reported is the share of an arm's finished calls that have the quantity.
func (s *armData) reported(q tally.Quantity) stats.Figure {
	return func(without int) float64 {
		return s.Detail.Of(q).Without(without).Base / s.Detail.Of(tally.Finished).Without(without).Sum
	}
}

// leftEarly counts the calls that were abandoned before the primary percentile.
func (a *analysis) leftEarly(s *armData) float64 {
	primary := a.report.Primary
	p, ok := s.percentile(primary)
	if !ok {
		return 0
	}
	m := s.metrics[primary.Metric]
	return max(min(m.CensoredBefore(min(p.Value, m.Longest()))-float64(s.Running), float64(s.Abandoned)), 0)
}

// leaversHideTail reports whether the arm would be past the margin if those who left
// early, in both arms, had the slowest calls. The primary percentile then lies further
// out among those who stayed. Where that is past the last of them, their far tail stands in.
func (a *analysis) leaversHideTail(arm *armData) bool {
	const fewestBeyond, z = 10, 1
	primary := a.report.Primary
	var tails [2]stats.Estimate
	for i, s := range []*armData{a.control(), arm} {
		m, left := s.metrics[primary.Metric], a.leftEarly(s)
		if s == arm && left == 0 || m == nil || primary.Statistic == arms.Typical {
			return false
		}
		level := primary.Statistic.Level()
		fit := m.Percentile(max(level, min(level/(1-left/m.Calls()), 1-fewestBeyond/m.Calls())))
		tails[i] = stats.Estimate{Value: fit.Value, Worst: fit.Value, Low: fit.Low(z), High: fit.High(z)}
	}
	low, _ := stats.Ratio(tails[0], tails[1], 0)
	return low > 1+float64(a.report.Margin)
}
