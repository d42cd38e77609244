package report

import (
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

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
