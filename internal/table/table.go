package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// MaxRowBytes bounds a row of other people's files, which may hold whole prompts.
const MaxRowBytes = 64 << 20

// A Table is CSV as people save it: with any usual separator, perhaps a title above
// the header, remarks, and the header again where files were joined.
type Table struct {
	Header     []string
	Line       int    // of the header
	Separators string // in words, such as "commas"
	Separator  byte
	rows       *Splitter
}

// Names tells a header from a title.
type Names struct {
	// Look reports whether a column's name is a known one, and one that the table cannot do without.
	Look func(name string) (known, needed bool)
	// Enough known names, with a needed one among them, end the search: what follows is data.
	Enough int
}

var separatorNames = map[byte]string{',': "commas", ';': "semicolons", '\t': "tabs", '|': "bars"}

// Find reads up to the header of the text that Open returned.
func Find(text *bufio.Reader, head string, names Names) (*Table, error) {
	offset, separator := names.findHeader(head)
	_, _ = text.Discard(offset) // it is buffered
	rows := &Splitter{Source: text, Separator: separator, Limit: MaxRowBytes, line: strings.Count(head[:offset], "\n")}
	var first Row
	switch err := rows.Read(&first); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file has only empty cells")
	case err != nil:
		return nil, err
	case len(first.Cells) > MaxColumns:
		return nil, AtLine(first.Line, fmt.Errorf("there are more columns than the limit of %d", MaxColumns))
	case strings.Contains(strings.Join(first.Cells, ""), "\x00"):
		return nil, errors.New("the header has NUL bytes, so this is not text, or is UTF-16 without a byte order mark: save it as UTF-8")
	}
	return &Table{Filled(first.Cells), first.Line, separatorNames[separator], separator, rows}, nil
}

// findHeader prefers the line with a needed name, then with the most known names, then with the most names.
func (n Names) findHeader(head string) (offset int, separator byte) {
	const maxTitleLines = 100
	best, separator := []int{-1}, ','
	at, number := 0, 0
	for line := range strings.Lines(head) {
		for _, candidate := range []byte(",;\t|") {
			if score := n.score(strings.SplitN(line, string(candidate), MaxColumns)); slices.Compare(score, best) > 0 {
				best, offset, separator = score, at, candidate
			}
		}
		if at, number = at+len(line), number+1; number == maxTitleLines || best[0] >= n.Enough {
			break
		}
	}
	return offset, separator
}

func (n Names) score(cells []string) []int {
	var known, needed, filled int
	for _, name := range cells {
		if name = strings.Trim(name, "\" \t\r\n"); name == "" || name[0] >= '0' && name[0] <= '9' {
			continue
		}
		filled++
		isKnown, isNeeded := n.Look(name)
		if isKnown {
			known++
		}
		if isNeeded {
			needed = 1
		}
	}
	return []int{known * needed, filled}
}

// Read fills r with the next row. It returns io.EOF after the last.
func (t *Table) Read(r *Row) error {
	for {
		if err := t.rows.Read(r); err != nil {
			return err
		}
		filled, width := Filled(r.Cells), len(t.Header)
		switch {
		case len(r.Cells) == 1 && t.isAside(r.Cells[0]) || slices.Equal(filled, t.Header):
			continue
		case len(r.Cells) < width:
			r.Err = fmt.Errorf("the row has only %d of the header's %d cells: it was cut short, or lacks the %s of its empty cells", len(r.Cells), width, t.Separators)
		case len(filled) == width+1 && filled[0] == "1":
			r.Err = fmt.Errorf("the row has %d cells and the header %d: quote a cell that holds %s, or if R wrote the file, give it row.names = FALSE", len(filled), width, t.Separators)
		case len(filled) > width:
			r.Err = fmt.Errorf("the row has %d cells and the header %d: a cell that holds %s needs quotes around it", len(filled), width, t.Separators)
		}
		return nil
	}
}

// isAside spots a remark, a rule of dashes, or the "(12 rows)" with which psql ends a
// table. In a table of one column, only a fence can be told from data.
func (t *Table) isAside(line string) bool {
	return IsFence(line) || len(t.Header) > 1 && (IsRemark(line) || strings.Trim(line, "-+") == "" || strings.HasPrefix(line, "(") && strings.HasSuffix(line, " rows)"))
}
