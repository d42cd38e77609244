package render

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/tailgate-ab/tailgate/internal/phrase"
)

const (
	textWidth = 100
	gutter    = "  "
	// narrowest is the least that a column is shrunk to. No figure is wider.
	narrowest = 22
)

type text struct {
	bytes.Buffer
	underHeading bool
}

// NewText returns a document for a terminal.
func NewText() Document { return new(text) }

func (t *text) startBlock() {
	if t.Len() > 0 && !t.underHeading {
		t.WriteByte('\n')
	}
	t.underHeading = false
}

func (t *text) Title(title string) { t.Paragraph(title) }

func (t *text) Fold(_ string, add func()) { add() }

func (t *text) Heading(heading string) {
	t.Paragraph(heading)
	t.WriteString(strings.Repeat("-", min(uniseg.StringWidth(phrase.Plain(heading)), textWidth)) + "\n")
	t.underHeading = true
}

func (t *text) Paragraph(paragraph string) {
	t.startBlock()
	t.wrap("", "", paragraph)
}

func (t *text) Warning(title string, paragraphs ...string) {
	t.startBlock()
	for _, paragraph := range slices.Concat([]string{"WARNING: " + title}, paragraphs) {
		t.wrap("! ", "! ", paragraph)
	}
}

func (t *text) List(items ...string) {
	if len(items) > 0 {
		t.startBlock()
	}
	for _, item := range items {
		t.wrap("- ", "  ", item)
	}
}

func (t *text) wrap(first, later, paragraph string) {
	for _, line := range wrapped(phrase.Plain(paragraph), textWidth-len(first)) {
		t.WriteString(first + line + "\n")
		first = later
	}
}

// words keeps a number and its unit together.
var words = regexp.MustCompile(`\S*\d (?:ms|s|min|h|pp)\b\S*|\S+`)

// wrapped breaks text into lines at spaces, and inside a word only when it is wider than a line.
func wrapped(text string, width int) []string {
	var lines []string
	room := 0
	for _, word := range words.FindAllString(text, -1) {
		if needed := 1 + uniseg.StringWidth(word); needed <= room {
			lines[len(lines)-1] += " " + word
			room -= needed
			continue
		}
		for word != "" {
			line := prefix(word, width)
			lines, word, room = append(lines, line), word[len(line):], width-uniseg.StringWidth(line)
		}
	}
	return lines
}

// prefix returns as much of the text as fits, and at least one character.
func prefix(text string, width int) string {
	for characters := uniseg.NewGraphemes(text); characters.Next(); {
		from, _ := characters.Positions()
		if width -= characters.Width(); width < 0 && from > 0 {
			return text[:from]
		}
	}
	return text
}

// Table keeps within the width by wrapping long cells. A table that is still
// too wide goes on below, with its first column repeated.
func (t *text) Table(table Table) {
	rows := table.lines()
	widths := make([]int, len(table.Header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(phrase.Plain(cell)))
		}
	}
	for lineWidth(widths) > textWidth && slices.Max(widths) > narrowest {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for _, columns := range sheets(widths) {
		t.startBlock()
		for _, row := range rows {
			t.row(&table, row, columns, widths)
		}
	}
}

func lineWidth(widths []int) int {
	width := -len(gutter)
	for _, w := range widths {
		width += len(gutter) + w
	}
	return width
}

// sheets deals the columns into runs that fit, each led by the first.
func sheets(widths []int) [][]int {
	all, used := [][]int{{0}}, widths[0]
	for column := 1; column < len(widths); column++ {
		if used += len(gutter) + widths[column]; used > textWidth {
			all, used = append(all, []int{0}), widths[0]+len(gutter)+widths[column]
		}
		all[len(all)-1] = append(all[len(all)-1], column)
	}
	return all
}

func (t *text) row(table *Table, row []string, columns, widths []int) {
	cells, height := make([][]string, len(widths)), 1
	for _, column := range columns {
		cells[column] = wrapped(phrase.Plain(row[column]), widths[column])
		height = max(height, len(cells[column]))
	}
	for i := range height {
		var line strings.Builder
		for _, column := range columns {
			part := ""
			if i < len(cells[column]) {
				part = cells[column][i]
			}
			padding := strings.Repeat(" ", max(widths[column]-uniseg.StringWidth(part), 0))
			if table.rightAligned(column) {
				part, padding = padding, part
			}
			line.WriteString(part + padding + gutter)
		}
		t.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
}
