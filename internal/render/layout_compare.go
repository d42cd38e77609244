package render

import (
	"fmt"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

func comparisons(doc Document, r *report.Report) {
	if len(r.Comparisons) == 0 {
		doc.Table(alone(r, &r.Arms[0]))
	} else if len(r.Comparisons) > 1 {
		overview(doc, r)
	}
	for i := range r.Comparisons {
		comparison := &r.Comparisons[i]
		doc.Heading(fmt.Sprintf("%s against %s: %s", comparison.Arm, r.Control, Verdict(r.Primary.Metric, comparison.Verdict)))
		doc.Table(measures(r, &r.Arms[i+1], comparison))
		var findings []string
		for _, finding := range comparison.Why.Findings {
			findings = append(findings, finding.Text)
		}
		if comparison.Outlook != nil {
			findings = append(findings, comparison.Outlook.Text)
		}
		doc.List(findings...)
	}
}

// alone gives the measures of an arm that has none to be compared with.
func alone(r *report.Report, arm *report.Arm) Table {
	table := Table{Header: []string{"", arm.Name, "interval", "finished calls only"}, Align: "lrlr"}
	for _, measure := range Headlines(r) {
		metric, p := measure.Metric, percentile(arm, measure)
		table.Add(MeasureLabel(r, measure), Value(metric, p), ValueRange(metric, p), phrase.Optional(p.FinishedOnly, phrase.AmountOf(metric)))
	}
	return table
}

// overview gives each arm one line on the primary measure.
func overview(doc Document, r *report.Report) {
	doc.Heading("All arms")
	table := Table{Header: []string{"arm", "unfinished", MeasureLabel(r, r.Primary), "change", "interval", "verdict"}, Align: "lrrrl"}
	for i := range r.Arms {
		arm := &r.Arms[i]
		row := []string{arm.Name, phrase.Optional(arm.Unfinished.Value, phrase.Share), Value(r.Primary.Metric, percentile(arm, r.Primary)), "", "", ""}
		if i > 0 {
			comparison := &r.Comparisons[i-1]
			gap := comparison.Metrics[r.Primary.Metric][r.Primary.Statistic]
			row = append(row[:3], Change(gap), ChangeRange(gap), Verdict(r.Primary.Metric, comparison.Verdict))
		}
		table.Add(row...)
	}
	doc.Table(table)
}

func percentile(arm *report.Arm, measure arms.Measure) report.Percentile {
	return arm.Metrics[measure.Metric][measure.Statistic]
}

func measures(r *report.Report, arm *report.Arm, comparison *report.Comparison) Table {
	control := &r.Arms[0]
	table := Table{Header: []string{"", control.Name, arm.Name, "change", "interval", "verdict"}, Align: "lrrrl"}
	for _, measure := range Headlines(r) {
		metric, label := measure.Metric, MeasureLabel(r, measure)
		ours, theirs, gap := percentile(arm, measure), percentile(control, measure), comparison.Metrics[metric][measure.Statistic]
		if measure == r.Primary {
			label += " (primary)"
		}
		verdict := Verdict(metric, gap.Verdict)
		if comparison.Verdict == report.Untrustworthy {
			verdict = ""
		}
		table.Add(label, Value(metric, theirs), Value(metric, ours), Change(gap), ChangeRange(gap), verdict)
		if flatters(ours) || flatters(theirs) {
			amount := phrase.AmountOf(metric)
			table.Add(indent+"finished calls only", phrase.Optional(theirs.FinishedOnly, amount), phrase.Optional(ours.FinishedOnly, amount),
				phrase.Optional(gap.FinishedOnly, phrase.Change), "", "")
		}
	}
	unfinished := comparison.Unfinished
	table.Add("unfinished calls", phrase.Optional(control.Unfinished.Value, phrase.Share), phrase.Optional(arm.Unfinished.Value, phrase.Share),
		phrase.Optional(unfinished.Value, phrase.Points), phrase.Range(unfinished.Low, unfinished.High, phrase.Points), "")
	return table
}

// indent sets a row under the one above. Spaces would not survive Markdown.
const indent = "... "

// flatters reports whether finished calls alone would look at least 1% quicker.
func flatters(p report.Percentile) bool {
	return p.FinishedOnly != nil && (p.Value == nil || *p.FinishedOnly < 0.99**p.Value)
}

// mostSegmentRows keeps a breakdown readable, and within the size of a comment on a pull request.
const mostSegmentRows = 100

func breakdown(doc Document, r *report.Report) {
	b := r.Breakdown
	if b == nil {
		return
	}
	doc.Heading("By " + b.Tag)
	doc.Paragraph(b.Text)
	if len(b.Segments) == 0 {
		return
	}
	shown := b.Segments[:min(len(b.Segments), max(mostSegmentRows/len(r.Arms), 1))]
	table := Table{Header: []string{b.Tag, "arm", "calls", "unfinished", MeasureLabel(r, r.Primary), "change", "interval", "verdict"}, Align: "llrrrrl"}
	for i := range shown {
		label := shown[i].Label()
		for _, arm := range shown[i].Arms {
			table.Add(append([]string{label}, segmentCells(r.Primary.Metric, arm)...)...)
			label = ""
		}
	}
	doc.Table(table)
	if more := len(b.Segments) - len(shown); more > 0 {
		doc.Paragraph("The JSON report has " + phrase.Counted(int64(more), "more value") + ", with fewer calls.")
	}
}

func segmentCells(metric arms.Metric, arm report.SegmentArm) []string {
	value, change, interval := phrase.Absent, "", ""
	if arm.Primary != nil {
		value = Value(metric, *arm.Primary)
	}
	if arm.Gap != nil {
		change, interval = Change(*arm.Gap), ChangeRange(*arm.Gap)
	}
	return []string{arm.Name, phrase.Count(arm.Calls), phrase.Optional(arm.Unfinished, phrase.Share), value, change, interval, Verdict(metric, arm.Verdict)}
}
