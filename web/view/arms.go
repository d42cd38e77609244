package view

import (
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Overview sets the arms side by side on what their users feel.
func (r *Report) Overview() Table {
	t := r.table("Arms side by side")
	for i, arm := range r.entries {
		t.Rows[i].Note = phrase.Counted(arm.Calls, "call")
	}
	for _, measure := range render.Headlines(r.Report) {
		r.addColumn(&t, r.column(measure), func(arm entry) Cell {
			cell := r.measureCell(arm, measure)
			if p, _ := arm.percentile(measure); flattered(p) {
				cell = cell.noted("finished only: ", render.FinishedOnly(measure.Metric, p))
			}
			return cell
		})
	}
	r.addColumn(&t, Column{Label: "Timed out", Term: "timeout"}, func(arm entry) Cell { return endingCell(arm, arm.Endings.Timeout) })
	r.addColumn(&t, Column{Label: "Abandoned", Term: "abandoned"}, func(arm entry) Cell { return endingCell(arm, arm.Endings.Abandoned) })
	if slices.ContainsFunc(r.entries, func(arm entry) bool { return arm.Endings.Error > 0 }) {
		r.addColumn(&t, Column{Label: "Errors", Term: "error"}, func(arm entry) Cell { return endingCell(arm, arm.Endings.Error) })
	}
	return t
}

// Metrics has a table for each metric, with every percentile and its interval.
func (r *Report) Metrics() (tables []Table) {
	for _, metric := range r.metrics() {
		t := r.table(r.metricTitle(metric))
		for _, statistic := range append(slices.Clip(arms.Percentiles), arms.Typical) {
			measure := arms.Measure{Metric: metric, Statistic: statistic}
			column := Column{Label: string(statistic), Term: statisticTerm(statistic), Primary: measure == r.Primary}
			r.addColumn(&t, column, func(arm entry) Cell { return r.fullCell(arm, measure) })
		}
		tables = append(tables, t)
	}
	return tables
}

func (r *Report) column(measure arms.Measure) Column {
	term := string(measure.Metric)
	if measure.Statistic == arms.Typical {
		term = statisticTerm(measure.Statistic)
	} else if render.MetricLabel(r.Report, measure.Metric) == phrase.MetricLabel(arms.TTFT) {
		term = string(arms.TTFT)
	}
	return Column{Label: r.measureTitle(measure), Term: term, Primary: measure == r.Primary}
}

func (r *Report) measureCell(arm entry, measure arms.Measure) Cell {
	cell := absent
	if p, ok := arm.percentile(measure); ok {
		cell.Text = render.Value(measure.Metric, p)
	}
	if gap, ok := arm.gap(measure); ok && render.Change(gap) != phrase.Absent {
		change := r.gapBadge(measure.Metric, gap.Verdict)
		cell.Change, cell.Judgement, change.Text = &change, change.Text, changeText(gap)
	}
	return cell
}

func (r *Report) fullCell(arm entry, measure arms.Measure) Cell {
	p, _ := arm.percentile(measure)
	cell := r.measureCell(arm, measure).noted("interval: ", render.ValueRange(measure.Metric, p))
	if gap, ok := arm.gap(measure); ok {
		difference := phrase.Range(gap.Difference.Low, gap.Difference.High, phrase.Signed(phrase.AmountOf(measure.Metric)))
		cell = cell.noted("change: ", render.ChangeRange(gap)).noted("difference: ", difference)
	}
	cell = cell.noted("finished only: ", render.FinishedOnly(measure.Metric, p))
	if p.CallsNeeded > 0 {
		cell = cell.noted("an upper limit needs about ", phrase.Roughly(p.CallsNeeded)+" calls")
	}
	return cell
}

func endingCell(arm entry, calls int64) Cell {
	return Cell{Text: render.EndedShare(arm.Arm, calls), Notes: []string{phrase.Counted(calls, "call")}}
}

// flattered reports whether leaving out the unfinished calls would visibly lower the percentile.
func flattered(p report.Percentile) bool {
	return p.FinishedOnly != nil && (p.Value == nil || *p.FinishedOnly < 0.9**p.Value)
}

func statisticTerm(statistic arms.Statistic) string {
	if statistic == arms.Typical {
		return "typical"
	}
	return "percentile"
}
