package view

import (
	"math"
	"slices"
	"sort"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/chart"
)

const (
	curveReadings = 24
	// A curve of this many calls or fewer is drawn as the steps that it is.
	mostSteps = 100
	// A deadline further than this many times past the slowest call is left off the axis.
	farthestDeadline = 4
	// A smaller share of calls than this is not worth a second curve or a shaded area.
	leastVisible = 0.001
)

// Distributions draws each metric's cumulative curves on a log axis.
func (r *Report) Distributions() (figures []Figure) {
	for _, metric := range r.PrimaryFirst() {
		drawn := slices.DeleteFunc(slices.Clone(r.Arms), func(arm *render.Arm) bool { return len(arm.Curves[metric].All) == 0 })
		if len(drawn) > 0 {
			figures = append(figures, r.distribution(metric, drawn))
		}
	}
	return figures
}

func (r *Report) distribution(metric arms.Metric, drawn []*render.Arm) Figure {
	f := Figure{Title: phrase.Capital(r.MetricLabel(metric)), Across: "At most", Caption: "Share of calls with at most this " + r.MetricLabel(metric)}
	low, high := curveRange(metric, drawn)
	deadline := r.deadline(metric)
	near := deadline > low && deadline < farthestDeadline*high
	if near {
		high = max(high, deadline)
	} else if deadline > high {
		f.Caption += ". The deadline of " + phrase.Millis(deadline) + " is far off to the right"
	}
	// The room on the right is where the unfinished share shows.
	axis := chart.Log(low/1.1, high*math.Pow(2*high/low, 0.12), phrase.AmountOf(metric))
	c := chart.New(axis, chart.Linear(0, 1, phrase.Percent))
	c.Level("guide", "p95", arms.P95.Level())
	if near {
		c.Rule("deadline", "deadline "+phrase.Millis(deadline), deadline)
	}
	for _, arm := range drawn {
		f.Legend = append(f.Legend, drawCurves(c, axis, arm, metric))
	}
	if slices.ContainsFunc(drawn, func(arm *render.Arm) bool { return showsFinishedOnly(arm, metric) }) {
		f.Keys = []Key{{"solid", "all calls"}, {"dashed", "finished only"}, {"area", "never seen to finish"}}
	}
	f.Chart, f.Readings = c, curveTable(metric, drawn, axis)
	return f
}

func (r *Report) deadline(metric arms.Metric) float64 {
	if r.Timeout == nil || !slices.Contains([]arms.Censoring{arms.UntilFirstToken, arms.UntilFirstAnswer, arms.UntilEnd}, metric.Spec().Censoring) {
		return 0
	}
	return *r.Timeout
}

// curveRange leaves out the very quickest calls: one near zero would stretch a log axis without end.
func curveRange(metric arms.Metric, drawn []*render.Arm) (low, high float64) {
	low = math.Inf(1)
	for _, arm := range drawn {
		curve := arm.Curves[metric].All
		high = max(high, curve[len(curve)-1].Value)
		if i := slices.IndexFunc(curve, func(p report.CurvePoint) bool { return p.Value > 0 && p.Share >= 0.005 }); i >= 0 {
			low = min(low, curve[i].Value)
		}
	}
	if high == 0 {
		high = 1
	}
	return min(low, high), high
}

func showsFinishedOnly(arm *render.Arm, metric arms.Metric) bool {
	curves := arm.Curves[metric]
	return slices.ContainsFunc(curves.FinishedOnly, func(p report.CurvePoint) bool {
		return p.Share == 1 && 1-shareAt(curves.All, p.Value) >= leastVisible
	})
}

func drawCurves(c *chart.Chart, axis chart.Axis, arm *render.Arm, metric arms.Metric) Legend {
	curves, class, legend := arm.Curves[metric], SeriesOf(arm).Class(), Legend{Series: SeriesOf(arm)}
	join := c.Line
	if arm.Calls <= mostSteps {
		join = c.Steps
	}
	if last := curves.All[len(curves.All)-1]; 1-last.Share >= leastVisible {
		c.Box(class+" rest", chart.Point{X: last.Value, Y: last.Share}, chart.Point{X: axis.Max, Y: 1})
		legend.Note = phrase.Share(1-last.Share) + " beyond " + phrase.Amount(metric, last.Value)
	}
	if showsFinishedOnly(arm, metric) {
		join(class+" dashed", curvePoints(curves.FinishedOnly)...)
	}
	points := curvePoints(curves.All)
	join(class+" solid", append(points, chart.Point{X: axis.Max, Y: points[len(points)-1].Y})...)
	for _, statistic := range []arms.Statistic{arms.P50, arms.P95} {
		if value := arm.Metrics[metric][statistic].Value; value != nil {
			c.Mark(class, SeriesOf(arm).Shape(), chart.Point{X: *value, Y: statistic.Level()})
		}
	}
	return legend
}

func curvePoints(curve []report.CurvePoint) []chart.Point {
	points := []chart.Point{{X: curve[0].Value}}
	for _, p := range curve {
		points = append(points, chart.Point{X: p.Value, Y: p.Share})
	}
	return points
}

func curveTable(metric arms.Metric, drawn []*render.Arm, axis chart.Axis) (readings []Reading) {
	for i := range curveReadings {
		value := axis.Min * math.Pow(axis.Max/axis.Min, (float64(i)+0.5)/curveReadings)
		reading := Reading{X: axis.Place(value), Label: phrase.Amount(metric, value)}
		for _, arm := range drawn {
			reading.Values = append(reading.Values, phrase.Share(shareAt(arm.Curves[metric].All, value)))
		}
		readings = append(readings, reading)
	}
	return readings
}

// shareAt reads the height of a curve.
func shareAt(curve []report.CurvePoint, value float64) float64 {
	if past := sort.Search(len(curve), func(i int) bool { return curve[i].Value > value }); past > 0 {
		return curve[past-1].Share
	}
	return 0
}
