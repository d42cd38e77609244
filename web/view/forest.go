package view

import (
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/chart"
)

// Forest is a table of differences, each drawn on one shared axis.
type Forest struct {
	Title string
	Axis  chart.Drawing
	Trees []Tree
}

// Tree is one difference.
type Tree struct {
	Label, Note  string
	Series       *Series
	Primary      bool
	Drawing      chart.Drawing
	Value, Range string
	Badge        Badge

	gap report.Gap
}

// mostArmsTogether is how many arms fit in one forest with all their measures.
const mostArmsTogether = 2

// Differences draws each headline measure against control. With many arms, each
// measure has a forest of its own.
func (r *Report) Differences() (forests []Forest) {
	variants := r.variants()
	var together []Tree
	for _, measure := range render.Headlines(r.Report) {
		var trees []Tree
		for _, arm := range variants {
			if gap, ok := arm.gap(measure); ok {
				trees = append(trees, r.tree(arm, measure, gap))
			}
		}
		if len(variants) <= mostArmsTogether {
			together = append(together, trees...)
			continue
		}
		for i := range trees {
			trees[i].Label, trees[i].Primary = "", false
		}
		at := len(forests)
		if measure == r.Primary {
			at = 0
		}
		forests = slices.Insert(forests, at, r.forest(r.measureTitle(measure), trees))
	}
	forests = append(forests, r.forest("Differences from control", together))
	return slices.DeleteFunc(forests, func(f Forest) bool { return len(f.Trees) == 0 })
}

func (r *Report) tree(arm entry, measure arms.Measure, gap report.Gap) Tree {
	t := gapTree(gap, r.gapBadge(measure.Metric, gap.Verdict))
	t.Label, t.Primary = r.measureTitle(measure), measure == r.Primary
	if len(r.Comparisons) > 1 {
		t.Series = &arm.series
	}
	from, _ := r.entries[0].percentile(measure)
	if to, ok := arm.percentile(measure); ok {
		t.Note = against(measure.Metric, to, from)
	}
	return t
}

func against(metric arms.Metric, arm, control report.Percentile) string {
	return render.Value(metric, arm) + " against " + render.Value(metric, control)
}

// changeText spells out a gap of which only a limit is known: "> +38%" reads badly beside an arrow.
func changeText(gap report.Gap) string {
	if gap.Ratio == nil && render.Change(gap) != phrase.Absent {
		return render.ChangeRange(gap)
	}
	return render.Change(gap)
}

func gapTree(gap report.Gap, badge Badge) Tree {
	t := Tree{Value: changeText(gap), Badge: badge, gap: gap}
	if gap.Low == nil && gap.High == nil {
		t.Range = "no interval yet"
	} else if t.Value != render.ChangeRange(gap) {
		t.Range = render.ChangeRange(gap)
	}
	return t
}

// widestRatio keeps one wild limit from squeezing every other interval to a dot.
const widestRatio = 4

func (r *Report) forest(title string, trees []Tree) Forest {
	slower := 1 + float64(r.Margin)
	low, high := 1/slower, slower
	for _, t := range trees {
		for _, ratio := range []*float64{t.gap.Ratio, t.gap.Low, t.gap.High, t.gap.FinishedOnly} {
			if ratio != nil {
				low, high = min(low, *ratio), max(high, min(*ratio, widestRatio))
			}
		}
	}
	room := (high - low) / 8
	axis := chart.Linear(low-1-room, high-1+room, phrase.Signed(phrase.Percent))
	for i := range trees {
		c := treeChart(axis)
		c.Box("margin", chart.Point{X: 1/slower - 1, Y: 0}, chart.Point{X: slower - 1, Y: 1})
		c.Rule("zero", "", 0)
		drawGap(c, axis, trees[i].gap, trees[i].Badge.Tone)
		trees[i].Drawing = c.Draw()
	}
	return Forest{Title: title, Axis: treeAxis(axis), Trees: trees}
}

func treeChart(axis chart.Axis) *chart.Chart { return chart.New(axis.Unlabelled(), chart.Bare(0, 1)) }

func treeAxis(axis chart.Axis) chart.Drawing { return chart.New(axis, chart.Bare(0, 1)).Draw() }

// drawGap ends an interval in an arrow where it has no limit, or one off the chart.
func drawGap(c *chart.Chart, axis chart.Axis, gap report.Gap, tone string) {
	at := func(ratio float64) chart.Point { return chart.Point{X: axis.Clamp(ratio - 1), Y: 0.5} }
	if gap.Low != nil || gap.High != nil {
		open := (axis.Max - axis.Min) / 50
		left, right := chart.Point{X: axis.Min + open, Y: 0.5}, chart.Point{X: axis.Max - open, Y: 0.5}
		if gap.Low == nil {
			c.Marks("arrow "+tone, "arrow-left", left)
		} else {
			left.X = min(*gap.Low-1, right.X)
		}
		if gap.High == nil || *gap.High-1 > right.X {
			c.Marks("arrow "+tone, "arrow-right", right)
		} else {
			right = at(*gap.High)
		}
		c.Line("interval "+tone, left, right)
	} else {
		c.Line("guide", chart.Point{X: axis.Min, Y: 0.5}, chart.Point{X: axis.Max, Y: 0.5})
	}
	if misleads(gap) {
		c.Marks("hollow", "shape-0", at(*gap.FinishedOnly))
	}
	if gap.Ratio != nil && *gap.Ratio <= widestRatio {
		c.Marks("estimate "+tone, "shape-0", at(*gap.Ratio))
	}
}

// misleads reports whether the finished calls alone give a ratio outside the interval.
func misleads(gap report.Gap) bool {
	only := gap.FinishedOnly
	return only != nil && (gap.Low != nil && *only < *gap.Low || gap.High != nil && *only > *gap.High)
}

// Misleads reports whether any of the forest's finished-only ratios is drawn.
func (f Forest) Misleads() bool {
	return slices.ContainsFunc(f.Trees, func(t Tree) bool { return misleads(t.gap) })
}
