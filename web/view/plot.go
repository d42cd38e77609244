package view

import (
	"slices"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/chart"
)

// Plot is a table with one more column, in which each row is drawn on a shared axis.
type Plot struct {
	render.Table
	Axis   *chart.Chart
	Charts []*chart.Chart // one for each row
	// Misleads is true when a finished-only ratio is drawn.
	Misleads bool
}

func newPlot(table render.Table, axis chart.Axis) Plot {
	p := Plot{Table: table, Axis: chart.New(axis, chart.Bare(0, 1))}
	for range table.Rows {
		c := chart.New(chart.Bare(axis.Min, axis.Max), chart.Bare(0, 1))
		c.Rule("zero", "", 0)
		p.Charts = append(p.Charts, c)
	}
	return p
}

// widestRatio keeps one wild limit from squeezing every other interval to a dot.
const widestRatio = 4

// Forest draws the gap of each row that has one, over the margin.
func (r *Report) Forest(table render.Table) Plot {
	slower := 1 + float64(r.Margin)
	low, high := 1/slower, slower
	for _, row := range table.Rows {
		if gap := row.Gap; gap != nil {
			for _, ratio := range []*float64{gap.Ratio, gap.Low, gap.High, gap.FinishedOnly} {
				if ratio != nil {
					low, high = min(low, *ratio), max(high, min(*ratio, widestRatio))
				}
			}
		}
	}
	room := (high - low) / 8
	axis := chart.Linear(low-1-room, high-1+room, phrase.Signed(phrase.Percent))
	p := newPlot(table, axis)
	for i, row := range table.Rows {
		p.Charts[i].Box("margin", chart.Point{X: 1/slower - 1, Y: 0}, chart.Point{X: slower - 1, Y: 1})
		if row.Gap != nil {
			drawGap(p.Charts[i], axis, row.Gap.Gap, VerdictBadge(row.Gap).Tone)
			p.Misleads = p.Misleads || misleads(row.Gap.Gap)
		}
	}
	return p
}

// drawGap ends an interval in an arrow where it has no limit, or one off the chart.
func drawGap(c *chart.Chart, axis chart.Axis, gap report.Gap, tone string) {
	at := func(ratio float64) chart.Point { return chart.Point{X: ratio - 1, Y: 0.5} }
	open := (axis.Max - axis.Min) / 50
	left, right := at(1+axis.Min+open), at(1+axis.Max-open)
	if gap.Low == nil && gap.High == nil {
		c.Line("guide", left, right)
	} else {
		if gap.Low == nil {
			c.Mark("arrow "+tone, "arrow-left", left)
		} else {
			left.X = min(*gap.Low-1, right.X)
		}
		if gap.High == nil || *gap.High-1 > right.X {
			c.Mark("arrow "+tone, "arrow-right", right)
		} else {
			right = at(*gap.High)
		}
		c.Line("interval "+tone, left, right)
	}
	if misleads(gap) {
		c.Mark("hollow", "shape-0", at(*gap.FinishedOnly))
	}
	if gap.Ratio != nil && *gap.Ratio <= widestRatio {
		c.Mark("estimate "+tone, "shape-0", at(*gap.Ratio))
	}
}

// misleads reports whether the finished calls alone give a ratio outside the interval.
func misleads(gap report.Gap) bool {
	only := gap.FinishedOnly
	return only != nil && (gap.Low != nil && *only < *gap.Low || gap.High != nil && *only > *gap.High)
}

// Explained lists the arms about whose gap there is something to say.
func (r *Report) Explained() []*render.Arm {
	return slices.DeleteFunc(r.Variants(), func(arm *render.Arm) bool {
		return arm.Comparison.Why.Split == nil && len(arm.Findings()) == 0
	})
}

// Waterfall starts each part where the last one ended, so they are seen to add up.
func Waterfall(split *report.Split) Plot {
	ends := []float64{0}
	for i, part := range split.Parts {
		ends = append(ends, ends[i]+part.Value)
	}
	low, high := slices.Min(ends), slices.Max(ends)
	room := max((high-low)/20, 0.5)
	p := newPlot(render.SplitTable(split), chart.Linear(low-room, high+room, phrase.Signed(phrase.Millis)))
	for i, c := range p.Charts {
		tone, from, to := "neutral", 0.0, split.Gap // the last row is the whole
		if i < len(split.Parts) {
			if tone, from, to = "bad", ends[i], ends[i+1]; to < from {
				tone = "good"
			}
		}
		c.Box("step "+tone, chart.Point{X: from, Y: 0.28}, chart.Point{X: to, Y: 0.72})
	}
	return p
}
