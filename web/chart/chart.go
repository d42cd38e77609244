// Package chart places lines, areas, marks and labels on two axes. A chart has
// positions but no size, colour or font, so that CSS can fit it to a phone or a
// desktop and to either theme.
package chart

import (
	"fmt"
	"strings"
)

// Point is a position in the units of the axes. One off the chart is drawn at its edge.
type Point struct{ X, Y float64 }

// Chart holds what to draw, in order, with positions in percent from the top
// left. Paths stretch with the page; marks and labels move but keep their size.
type Chart struct {
	Paths         []Path
	Marks, Labels []Item

	x, y Axis
}

// Path is a line or an area: a CSS class list and SVG path data.
type Path struct{ Class, Data string }

// Item is a label with its text, or a mark with its symbol's id.
type Item struct {
	Class, Text string
	X, Y        float64
}

// New returns a chart with a grid line and a label at each tick.
func New(x, y Axis) *Chart {
	c := &Chart{x: x, y: y}
	for _, tick := range x.ticks {
		c.Line("grid", Point{tick.value, y.Min}, Point{tick.value, y.Max})
		c.label("tick-x", tick.label, Point{tick.value, y.Min})
	}
	for _, tick := range y.ticks {
		c.Line("grid", Point{x.Min, tick.value}, Point{x.Max, tick.value})
		c.label("tick-y", tick.label, Point{x.Min, tick.value})
	}
	return c
}

func (c *Chart) item(class, text string, at Point) Item {
	return Item{class, text, c.x.Place(at.X), round(100 - c.y.Place(at.Y))}
}

func (c *Chart) label(class, text string, at Point) {
	if text != "" {
		c.Labels = append(c.Labels, c.item(class, text, at))
	}
}

// Line joins the points.
func (c *Chart) Line(class string, points ...Point) {
	places := make([]string, len(points))
	for i, point := range points {
		at := c.item("", "", point)
		places[i] = fmt.Sprint(at.X, at.Y)
	}
	data := "M" + strings.Join(places, "L")
	if last := len(c.Paths) - 1; last >= 0 && c.Paths[last].Class == class {
		c.Paths[last].Data += data
	} else {
		c.Paths = append(c.Paths, Path{class, data})
	}
}

// Steps joins the points by holding each one's height until the next.
func (c *Chart) Steps(class string, points ...Point) {
	corners := []Point{points[0]}
	for i, point := range points[1:] {
		corners = append(corners, Point{point.X, points[i].Y}, point)
	}
	c.Line(class, corners...)
}

// Box fills the rectangle between two corners.
func (c *Chart) Box(class string, a, b Point) {
	c.Line(class, a, Point{b.X, a.Y}, b, Point{a.X, b.Y}, a)
}

// Mark puts the page's symbol of that id on each point.
func (c *Chart) Mark(class, symbol string, points ...Point) {
	for _, point := range points {
		c.Marks = append(c.Marks, c.item(class, symbol, point))
	}
}

// Rule draws a vertical line at x. Its label, if any, is at the top, on the side
// with more room.
func (c *Chart) Rule(class, label string, x float64) {
	c.Line(class, Point{x, c.y.Min}, Point{x, c.y.Max})
	side := "rule-label"
	if c.x.Place(x) > 50 {
		side += " before"
	}
	c.label(side, label, Point{x, c.y.Max})
}

// Level draws a horizontal line at y, with its label at the left.
func (c *Chart) Level(class, label string, y float64) {
	c.Line(class, Point{c.x.Min, y}, Point{c.x.Max, y})
	c.label("level-label", label, Point{c.x.Min, y})
}
