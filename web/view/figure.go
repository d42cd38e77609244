package view

import "github.com/tailgate-ab/tailgate/web/chart"

// Figure is a chart of the arms, with the same figures as a table.
type Figure struct {
	Title, Caption string
	Drawing        chart.Drawing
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
