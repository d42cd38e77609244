package view

import (
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/chart"
)

const fewestTrendPoints = 3

type trendKind struct {
	title, across, per string
	step               float64 // of X, that the slope is for
	of                 func(*report.Profile) *report.Trend
}

var trendKinds = []trendKind{
	{"TTFT against prompt length", "input tokens", "per 1,000 tokens", 1000, func(p *report.Profile) *report.Trend { return p.Prompt }},
	{"TTFT against load", "other calls in flight", "per call", 1, func(p *report.Profile) *report.Trend { return p.Queue }},
}

// Trends draws how TTFT moves with the prompt's length and with the load.
func (r *Report) Trends() (figures []Figure) {
	for _, kind := range trendKinds {
		drawn := slices.DeleteFunc(slices.Clone(r.Arms), func(arm *render.Arm) bool {
			trend := kind.of(&arm.Profile)
			return trend == nil || len(trend.Points) < fewestTrendPoints
		})
		if len(drawn) > 0 {
			figures = append(figures, kind.figure(drawn))
		}
	}
	return figures
}

func (k trendKind) figure(drawn []*render.Arm) Figure {
	left, right, top := math.Inf(1), 0.0, 0.0
	for _, arm := range drawn {
		for _, p := range k.of(&arm.Profile).Points {
			left, right, top = min(left, p.X), max(right, p.X), max(top, p.TTFT)
		}
	}
	room := max((right-left)/20, 0.5)
	c := chart.New(chart.Linear(max(left-room, -0.01*right), right+room, phrase.Tokens), chart.Linear(0, top*1.15, phrase.Millis))
	f := Figure{Title: k.title, Caption: "Mean TTFT by " + k.across + ", with a fitted line"}
	for _, arm := range drawn {
		f.Legend = append(f.Legend, k.draw(c, arm))
	}
	f.Chart = c
	return f
}

func (k trendKind) draw(c *chart.Chart, arm *render.Arm) Legend {
	trend, legend := k.of(&arm.Profile), Legend{Series: SeriesOf(arm)}
	points := make([]chart.Point, len(trend.Points))
	for i, p := range trend.Points {
		points[i] = chart.Point{X: p.X, Y: p.TTFT}
	}
	if slope := trend.Slope.Value; slope != nil {
		fitted := func(p chart.Point) chart.Point {
			return chart.Point{X: p.X, Y: trend.Centre.TTFT + *slope*(p.X-trend.Centre.X)/k.step}
		}
		c.Line(SeriesOf(arm).Class()+" fit", fitted(points[0]), fitted(points[len(points)-1]))
		legend.Note = phrase.Signed(phrase.Millis)(*slope) + " " + k.per
	}
	c.Mark(SeriesOf(arm).Class(), SeriesOf(arm).Shape(), points...)
	return legend
}
