// Package chart lays charts out with gonum/plot and hands them to the templates
// as a Drawing. A drawing has positions but no size, colour or font, so that CSS
// can fit it to a phone or a desktop and to either theme.
package chart

import (
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Point is a position in the units of the axes.
type Point = plotter.XY

// Chart collects what to draw, in order. Each class is a CSS class list.
type Chart struct {
	plot *plot.Plot
	x, y Axis
}

// New returns a chart with a grid line at each tick.
func New(x, y Axis) *Chart {
	c := &Chart{plot: plot.New(), x: x, y: y}
	c.plot.BackgroundColor = nil
	c.plot.Add(&plotter.Grid{Vertical: pen("grid"), Horizontal: pen("grid")})
	return c
}

// Line joins the points.
func (c *Chart) Line(class string, points ...Point) {
	c.plot.Add(&plotter.Line{XYs: points, LineStyle: pen(class)})
}

// Steps joins the points by holding each one's height until the next.
func (c *Chart) Steps(class string, points ...Point) {
	c.plot.Add(&plotter.Line{XYs: points, LineStyle: pen(class), StepStyle: plotter.PostStep})
}

// Box fills the rectangle between two corners.
func (c *Chart) Box(class string, a, b Point) {
	corners := plotter.XYs{a, {X: b.X, Y: a.Y}, b, {X: a.X, Y: b.Y}}
	c.plot.Add(&plotter.Polygon{XYs: []plotter.XYs{corners}, Color: ink(class)})
}

// Marks puts the page's symbol of that id on each point.
func (c *Chart) Marks(class, symbol string, points ...Point) {
	c.plot.Add(&plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: ink(class), Shape: glyph(symbol)}})
}

// Label writes text at a point.
func (c *Chart) Label(class, label string, at Point) {
	c.plot.Add(&plotter.Labels{XYs: plotter.XYs{at}, Labels: []string{label}, TextStyle: []text.Style{lettering(class)}})
}

// Rule draws a vertical line at x. Its label, if any, is at the top, on the side
// with more room.
func (c *Chart) Rule(class, label string, x float64) {
	c.Line(class, Point{X: x, Y: c.y.Min}, Point{X: x, Y: c.y.Max})
	side := "rule-label"
	if c.x.Place(x) > 50 {
		side += " before"
	}
	if label != "" {
		c.Label(side, label, Point{X: x, Y: c.y.Max})
	}
}

// Level draws a horizontal line at y, with its label at the left.
func (c *Chart) Level(class, label string, y float64) {
	c.Line(class, Point{X: c.x.Min, Y: y}, Point{X: c.x.Max, Y: y})
	c.Label("level-label", label, Point{X: c.x.Min, Y: y})
}

// Draw lays the chart out.
func (c *Chart) Draw() Drawing {
	c.x.apply(&c.plot.X, "tick-x")
	c.y.apply(&c.plot.Y, "tick-y")
	var s sheet
	c.plot.Draw(draw.NewCanvas(&s, extent, extent))
	return s.drawing
}

// pen strokes in a class. CSS sets the real width; this one only has to be
// above zero for the library to draw.
func pen(class string) draw.LineStyle {
	return draw.LineStyle{Color: ink(class), Width: vg.Length(math.SmallestNonzeroFloat32)}
}

func lettering(class string) text.Style {
	return text.Style{Color: ink(class), Handler: letterer{}}
}
