package render

import (
	"encoding/json"
	"io"

	"github.com/tailgate-ab/tailgate/internal/report"
)

// Document is what Text and Markdown have in common, so that a report is laid
// out once. Every text given to it is treated as users' text.
type Document interface {
	Title(text string)
	Heading(text string)
	Paragraph(text string)
	// Warning is set off from the rest, so that nobody can miss it.
	Warning(title string, paragraphs ...string)
	List(items ...string)
	Table(table Table)
	// WriteTo writes all that was added.
	io.WriterTo
}

// Table is a header and rows of cells, all of one length.
type Table struct {
	Header []string
	// Align has an 'l' or an 'r' for each column; the last holds for any further columns.
	Align string
	Rows  [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

func (t *Table) rightAligned(column int) bool {
	return t.Align != "" && t.Align[min(column, len(t.Align)-1)] == 'r'
}

// Text writes the report for a terminal 100 columns wide.
func Text(w io.Writer, r *report.Report) error { return write(w, NewText(), r) }

// Markdown writes the report for a pull request.
func Markdown(w io.Writer, r *report.Report) error { return write(w, NewMarkdown(), r) }

func write(w io.Writer, doc Document, r *report.Report) error {
	Report(doc, r)
	_, err := doc.WriteTo(w)
	return err
}

// JSON writes the report as the API returns it.
func JSON(w io.Writer, r *report.Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
