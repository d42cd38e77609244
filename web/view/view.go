// Package view adds to a report's layout what only a page has: charts, badges,
// the arms' set-up and code to copy. The tables and their wording are render's.
package view

import (
	"fmt"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/chart"
)

// Report is a report with a method for each part of the page.
type Report struct{ *render.Layout }

// Of wraps a report.
func Of(r *report.Report) *Report { return &Report{render.Of(r)} }

// Scope says what the filter keeps. It is empty for a whole phase.
func (r *Report) Scope() string { return phrase.Filter(r.Filter) }

// Series is how an arm looks everywhere on a page: a colour and a shape.
type Series struct {
	Name  string
	Index int
}

// The style sheet has this many colours, and the page this many shapes.
const (
	colours = 10
	shapes  = 8
)

// NewSeries returns the look of the arm at that index.
func NewSeries(index int, name string) Series { return Series{name, index} }

// SeriesOf returns the look of a report's arm.
func SeriesOf(arm *render.Arm) Series { return Series{arm.Name, arm.Index} }

// Class is the CSS class list of what is drawn for the arm.
func (s Series) Class() string { return fmt.Sprintf("series s%d c%d", s.Index, s.Index%colours) }

// Shape is the id of the arm's symbol.
func (s Series) Shape() string { return fmt.Sprintf("shape-%d", s.Index%shapes) }

// Figure is a chart of the arms, with the same figures as a table.
type Figure struct {
	Title, Caption string
	Chart          *chart.Chart
	Legend         []Legend
	Keys           []Key

	// Across names the horizontal axis, which the table's rows follow.
	Across   string
	Readings []Reading
}

// Legend names one arm of a figure.
type Legend struct {
	Series Series
	Note   string
}

// Key explains a kind of line or area.
type Key struct{ Class, Label string }

// Reading is a value for each arm, X percent of the way across.
type Reading struct {
	X      float64
	Label  string
	Values []string
}
