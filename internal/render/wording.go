// Package render writes a report as text, Markdown and JSON, and words its
// figures for every view, the pages included.
package render

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Metrics lists the metrics that any arm has. When first_answer is the same as
// TTFT only one of the two is listed: the primary one, or else TTFT.
func Metrics(r *report.Report) []arms.Metric {
	var twin arms.Metric
	if answersAtOnce(r) {
		twin = arms.FirstAnswer
		if r.Primary.Metric == arms.FirstAnswer {
			twin = arms.TTFT
		}
	}
	return slices.DeleteFunc(slices.Clone(arms.Metrics), func(metric arms.Metric) bool {
		return metric == twin || !anyArm(r, func(arm *report.Arm) bool { return arm.Metrics[metric] != nil })
	})
}

func anyArm(r *report.Report, test func(*report.Arm) bool) bool {
	return slices.ContainsFunc(r.Arms, func(arm report.Arm) bool { return test(&arm) })
}

// answersAtOnce reports whether no arm reasons before it answers.
func answersAtOnce(r *report.Report) bool {
	return !anyArm(r, func(arm *report.Arm) bool {
		answer := arm.Metrics[arms.FirstAnswer]
		return answer != nil && !reflect.DeepEqual(arm.Metrics[arms.TTFT], answer)
	})
}

var headlineStatistics = map[arms.Metric][]arms.Statistic{
	arms.TTFT:         {arms.P50, arms.P95},
	arms.FirstAnswer:  {arms.P50, arms.P95},
	arms.Total:        {arms.P50, arms.P95},
	arms.E2E:          {arms.P95},
	arms.OutputTokens: {arms.P50},
}

// Headlines lists the measures that users feel, in the order to show them. The
// primary measure is among them if any arm has it.
func Headlines(r *report.Report) []arms.Measure {
	var measures []arms.Measure
	for _, metric := range Metrics(r) {
		for _, statistic := range slices.Concat(arms.Percentiles, []arms.Statistic{arms.Typical}) {
			measure := arms.Measure{Metric: metric, Statistic: statistic}
			paired := r.Paired && statistic == arms.Typical && slices.Contains(headlineStatistics[metric], arms.P50)
			if measure == r.Primary || paired || slices.Contains(headlineStatistics[metric], statistic) {
				measures = append(measures, measure)
			}
		}
	}
	return measures
}

// MetricLabel names a metric inside a sentence; first_answer is "TTFT" when the two are the same.
func MetricLabel(r *report.Report, metric arms.Metric) string {
	return phrase.MetricLabel(shownAs(r, metric))
}

// MeasureLabel is MetricLabel for a measure: "total time p95".
func MeasureLabel(r *report.Report, measure arms.Measure) string {
	measure.Metric = shownAs(r, measure.Metric)
	return phrase.MeasureLabel(measure)
}

func shownAs(r *report.Report, metric arms.Metric) arms.Metric {
	if metric == arms.FirstAnswer && answersAtOnce(r) {
		return arms.TTFT
	}
	return metric
}

// Value writes a percentile: "1.24 s", or "> 10 s" beyond what was observed.
func Value(metric arms.Metric, p report.Percentile) string {
	if bound := cmp.Or(p.MoreThan, p.Low); p.Value == nil && bound != nil {
		return "> " + phrase.Amount(metric, *bound)
	}
	return phrase.Optional(p.Value, phrase.AmountOf(metric))
}

// ValueRange writes a percentile's interval: "1.1 s to 1.4 s", "10 s or more".
func ValueRange(metric arms.Metric, p report.Percentile) string {
	return phrase.Range(p.Low, p.High, phrase.AmountOf(metric))
}

// FinishedOnly writes what finished calls alone would show, or "" when that reads the same as Value.
func FinishedOnly(metric arms.Metric, p report.Percentile) string {
	if text := phrase.Optional(p.FinishedOnly, phrase.AmountOf(metric)); p.FinishedOnly != nil && text != Value(metric, p) {
		return text
	}
	return ""
}

// Change writes a gap: "+12%", or "> +38%" when only a limit is known. A limit
// on the far side of no change is left to the interval: "> -32%" reads as a gain.
func Change(gap report.Gap) string {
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

// ChangeRange writes a gap's interval: "+5% to +19%", "+38% or more".
func ChangeRange(gap report.Gap) string { return phrase.Range(gap.Low, gap.High, phrase.Change) }

// Verdict words a verdict on a metric. Tokens are fewer or more, not faster or slower.
func Verdict(metric arms.Metric, verdict report.Verdict) string {
	switch {
	case !metric.IsTime() && verdict == report.Faster:
		return "fewer"
	case !metric.IsTime() && verdict == report.Slower:
		return "more"
	}
	return string(verdict)
}

var diagnosisLabels = map[report.Diagnosis]string{
	report.Healthy:          "no mismatch",
	report.Timeouts:         "timeouts",
	report.Errors:           "errors",
	report.UnloggedTimeouts: "unlogged timeouts",
	report.Assignment:       "faulty assignment or logging",
}

// DiagnosisLabel names the cause of a mismatch inside a sentence.
func DiagnosisLabel(d report.Diagnosis) string { return cmp.Or(diagnosisLabels[d], string(d)) }

var checkLabels = map[string]string{"units": "share of units", "calls": "share of calls", "finish_rate": "finish rate"}

// CheckLabel names what a check for a mismatch compares.
func CheckLabel(check report.Check) string { return cmp.Or(checkLabels[check.Name], check.Name) }

// EndedShare writes some of an arm's calls, such as arm.Endings.Timeout, as a share of those that ended.
func EndedShare(arm *report.Arm, calls int64) string {
	if arm.Calls == arm.Running {
		return phrase.Absent
	}
	return phrase.Share(float64(calls) / float64(arm.Calls-arm.Running))
}

// ProfileRow is one figure of the arms' profiles, with a cell for each arm.
type ProfileRow struct {
	Label string
	Cells []string
}

var profileFigures = []struct {
	label  string
	figure func(*report.Profile) *float64
	format func(float64) string
	always bool // else only when some arm's is above zero
}{
	{"mean total time", func(p *report.Profile) *float64 { return p.MeanTotal }, phrase.Millis, true},
	{"mean end-to-end", func(p *report.Profile) *float64 { return p.MeanE2E }, phrase.Millis, true},
	{"input tokens", func(p *report.Profile) *float64 { return p.MeanInputTokens }, phrase.Tokens, true},
	{"output tokens", func(p *report.Profile) *float64 { return p.MeanOutputTokens }, phrase.Tokens, true},
	{"tokens a second", func(p *report.Profile) *float64 { return p.TokensPerSecond }, phrase.Number, true},
	{"cached input", func(p *report.Profile) *float64 { return p.CachedShare }, phrase.Share, false},
	{"reasoning output", func(p *report.Profile) *float64 { return p.ReasoningShare }, phrase.Share, false},
	{"cut off by the cap", func(p *report.Profile) *float64 { return p.CutOffShare }, phrase.Share, false},
	{"slower than reading", func(p *report.Profile) *float64 { return p.SlowerThanReading }, phrase.Share, false},
	{"cost of a call", func(p *report.Profile) *float64 { return p.Cost }, phrase.Money, true},
	{"score", meanScore, phrase.Number, true},
}

func meanScore(p *report.Profile) *float64 {
	if p.Score == nil {
		return nil
	}
	return &p.Score.Mean
}

// ProfileRows words the figures of the arms' profiles that say something.
func ProfileRows(r *report.Report) []ProfileRow {
	var rows []ProfileRow
	for _, f := range profileFigures {
		row, worthShowing := ProfileRow{Label: f.label}, false
		for i := range r.Arms {
			figure := f.figure(&r.Arms[i].Profile)
			worthShowing = worthShowing || figure != nil && (f.always || *figure > 0)
			row.Cells = append(row.Cells, phrase.Optional(figure, f.format))
		}
		if worthShowing {
			rows = append(rows, row)
		}
	}
	return rows
}
