package render

import (
	"cmp"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// value writes a percentile: "1.24 s", or "> 10 s" beyond what was observed.
func value(metric arms.Metric, p report.Percentile) string {
	if bound := cmp.Or(p.MoreThan, p.Low); p.Value == nil && bound != nil {
		return "> " + phrase.Amount(metric, *bound)
	}
	return phrase.Optional(p.Value, phrase.AmountOf(metric))
}

func (l *Layout) finishedOnly() string { return "finished " + l.Noun() + "s only" }

// flatters reports whether finished calls alone would look at least 1% quicker.
func flatters(p report.Percentile) bool {
	return p.FinishedOnly != nil && (p.Value == nil || *p.FinishedOnly < 0.99**p.Value)
}

func finishedOnly(metric arms.Metric, p report.Percentile) string {
	return phrase.Optional(p.FinishedOnly, phrase.AmountOf(metric))
}

// change writes a gap: "+12%", or "> +38%" when only a limit is known. A limit
// on the far side of no change is left to the interval: "> -32%" reads as a gain.
func change(gap report.Gap) string {
	switch {
	case gap.Ratio != nil:
		return phrase.Change(*gap.Ratio)
	case gap.Low != nil && *gap.Low > 1:
		return "> " + phrase.Change(*gap.Low)
	case gap.High != nil && *gap.High < 1:
		return "< " + phrase.Change(*gap.High)
	}
	return phrase.Absent
}

func span(interval report.Interval, format func(float64) string) string {
	return phrase.Range(interval.Low, interval.High, format)
}

// judge words a gap. Tokens are fewer or more, and neither is the better.
func judge(metric arms.Metric, gap report.Gap) *Judgement {
	j := &Judgement{Gap: gap, Text: change(gap), Word: string(gap.Verdict), Neutral: !metric.IsTime()}
	if j.Neutral {
		j.Word = cmp.Or(map[report.Verdict]string{report.Faster: "fewer", report.Slower: "more"}[gap.Verdict], j.Word)
	}
	return j
}

// judged returns an arm's gap in one measure, or nil if it has none.
func (a *Arm) judged(measure arms.Measure) *Judgement {
	if a.Comparison == nil {
		return nil
	}
	gap, ok := a.Comparison.Metrics[measure.Metric][measure.Statistic]
	if !ok {
		return nil
	}
	if a.Comparison.Decision == report.DecisionBroken {
		gap.Verdict = ""
	}
	return judge(measure.Metric, gap)
}

// Standing is a variant's gap in the primary measure, with the verdict on the whole arm.
func (l *Layout) Standing(arm *Arm) *Judgement {
	gap := arm.Comparison.Metrics[l.Primary.Metric][l.Primary.Statistic]
	if gap.Verdict = arm.Comparison.Verdict; arm.Comparison.Decision == report.DecisionBroken {
		gap.Verdict = report.Untrustworthy
	}
	return judge(l.Primary.Metric, gap)
}

func (j *Judgement) interval() string { return phrase.Range(j.Low, j.High, phrase.Change) }

var diagnosisLabels = map[report.Diagnosis]string{
	report.UnloggedTimeouts: "unlogged timeouts",
	report.Assignment:       "faulty assignment or logging",
}

func diagnosisLabel(d report.Diagnosis) string { return cmp.Or(diagnosisLabels[d], string(d)) }
