package render

import (
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Table is a header and rows of cells. A row may be shorter than the header.
type Table struct {
	Title string
	// Align has an 'l' or an 'r' for each column; the last holds for any further columns.
	Align  string
	Header []Cell
	Rows   []Row
}

// Row is a line of a table. Its first cell names it.
type Row struct {
	Cells []Cell
	// Gap is the difference that the row is about, which a page also draws.
	Gap *Judgement
}

// Cell is a figure or a name. Text and Markdown show its Text and Notes; the
// rest is what a page can add.
type Cell struct {
	Text  string
	Notes []string

	Label    bool   // Text is our own words, so it may be given a capital
	Term     string // the glossary's entry for it
	Primary  bool   // it names the measure that decides
	Arm      *Arm   // it names this arm
	Bar      *Bar
	Change   *Judgement      // of the figure against control's
	Verdict  *Judgement      // Text is this judgement's word
	Decision report.Decision // Text is its label
}

// Judgement is a gap with its verdict.
type Judgement struct {
	report.Gap
	// Text is the change, and Word the verdict. Data that cannot be trusted has no Word.
	Text, Word string
	// Neutral is true when neither direction is the better one.
	Neutral bool
}

// Bar is a share drawn as a length, with a tick where it should end, both out of 1.
type Bar struct{ Length, Expected float64 }

// NewTable returns a table of plain text, with no rows yet.
func NewTable(align string, header ...string) Table {
	return Table{Align: align, Header: plain(header...)}
}

// Add appends a row of plain text.
func (t *Table) Add(texts ...string) { t.Rows = append(t.Rows, Row{Cells: plain(texts...)}) }

func plain(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

func label(text, term string) Cell { return Cell{Text: text, Label: true, Term: term} }

// noted adds a note, unless there is nothing to say.
func (c Cell) noted(prefix, text string) Cell {
	if text != phrase.Absent && text != "" {
		c.Notes = append(c.Notes, prefix+text)
	}
	return c
}

// lines returns the header and the rows as text, all of one length.
func (t *Table) lines() (lines [][]string) {
	for _, row := range slices.Concat([]Row{{Cells: t.Header}}, t.Rows) {
		line := make([]string, len(t.Header))
		for i, cell := range row.Cells {
			if line[i] = cell.Text; cell.Primary {
				line[i] += " (primary)"
			}
			if len(cell.Notes) > 0 {
				line[i] += " (" + strings.Join(cell.Notes, "; ") + ")"
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// transposed makes each column a row, for a terminal's long, narrow shape.
func (t Table) transposed() Table {
	rows := make([]Row, len(t.Header))
	for i, head := range t.Header {
		rows[i].Cells = []Cell{head}
		for _, row := range t.Rows {
			rows[i].Cells = append(rows[i].Cells, row.Cells[i])
		}
	}
	rows[0].Cells[0] = Cell{}
	t.Header, t.Rows = rows[0].Cells, rows[1:]
	return t
}

func (t *Table) rightAligned(column int) bool {
	return t.Align != "" && t.Align[min(column, len(t.Align)-1)] == 'r'
}
