package view

import (
	"slices"

	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// Table has a row for each arm, so it grows downwards however many there are.
type Table struct {
	Title   string
	Columns []Column
	Rows    []Row
}

// Column heads a column. Term is the id of its entry in the glossary, if any.
type Column struct {
	Label, Term string
	Primary     bool
}

// Row is one arm's cells.
type Row struct {
	Series Series
	Note   string
	Cells  []Cell
}

// Cell is a figure with what qualifies it.
type Cell struct {
	Column
	Text   string
	Bar    *Bar
	Change *Badge // its text is the change, and Judgement the word for it
	// Judgement is for those who cannot see the change's icon.
	Judgement string
	Notes     []string
}

// Bar is a share drawn as a length, in percent, with a tick where it should end.
type Bar struct{ Length, Expected float64 }

func bar(share, expected float64) *Bar { return &Bar{percent(share), percent(expected)} }

func percent(share float64) float64 { return float64(int(share*1000+0.5)) / 10 }

var absent = Cell{Text: phrase.Absent}

func (r *Report) table(title string) Table {
	t := Table{Title: title}
	for _, arm := range r.entries {
		t.Rows = append(t.Rows, Row{Series: arm.series})
	}
	return t
}

// addColumn leaves out a column for which no arm has a figure.
func (r *Report) addColumn(t *Table, column Column, cell func(entry) Cell) {
	cells := make([]Cell, len(r.entries))
	for i, arm := range r.entries {
		cells[i] = cell(arm)
		cells[i].Column = column
	}
	if !slices.ContainsFunc(cells, func(c Cell) bool { return c.Text != phrase.Absent || c.Change != nil }) {
		return
	}
	t.Columns = append(t.Columns, column)
	for i := range t.Rows {
		t.Rows[i].Cells = append(t.Rows[i].Cells, cells[i])
	}
}

// noted adds a line below the figure, unless there is nothing to say.
func (c Cell) noted(prefix, text string) Cell {
	if text != phrase.Absent && text != "" {
		c.Notes = append(c.Notes, prefix+text)
	}
	return c
}
