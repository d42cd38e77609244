package table

import (
	"bufio"
	"errors"
	"io"
	"strings"
)

// MaxColumns bounds the width of a table.
const MaxColumns = 4096

// A Row is the cells of one row.
type Row struct {
	Line  int
	Cells []string
	Bytes int   // of the text that they are cut from
	Err   error // the row is malformed, but the next one can be read
}

// A Splitter splits CSV, since encoding/csv is slower and has no mode in which a quote
// inside a bare cell is text while a quoted cell must end properly. Without that, a
// stray quote takes the rows after it for one cell, and so loses them without a word.
type Splitter struct {
	Source    *bufio.Reader
	Separator byte
	Limit     int // of one row's bytes
	line      int
}

var errQuote = errors.New("a quoted cell does not end where the cell does: double the quotes inside it")

// Read fills r with the trimmed cells of the next row that has any. It returns io.EOF after the last.
func (s *Splitter) Read(r *Row) error {
	for {
		*r = Row{Line: s.line + 1, Cells: r.Cells[:0]}
		switch err := s.split(r); {
		case errors.Is(err, io.EOF):
			return err
		case err != nil:
			return AtLine(r.Line, err)
		case len(Filled(r.Cells)) > 0:
			return nil
		}
	}
}

func (s *Splitter) nextLine(r *Row) (string, error) {
	if r.Bytes > s.Limit {
		return "", tooLong(s.Limit)
	}
	text, err := readLine(s.Source, s.Limit)
	s.line, r.Bytes = s.line+1, r.Bytes+len(text)
	return text, err
}

func (s *Splitter) split(r *Row) error {
	text, err := s.nextLine(r)
	for more := true; more && err == nil; {
		end := 0
		for end < len(text) && text[end] != s.Separator {
			end++
		}
		cell := strings.TrimSpace(text[:end])
		if cell != "" && cell[0] == '"' {
			cell, text, err = s.cutQuoted(r, text[strings.IndexByte(text, '"')+1:])
			if end = strings.IndexByte(text, s.Separator); end < 0 {
				end = len(text)
			}
			if cell = strings.TrimSpace(cell); strings.TrimSpace(text[:end]) != "" {
				err = errQuote
			}
		}
		if len(r.Cells) <= MaxColumns { // one more than any header has shows that there are too many
			r.Cells = append(r.Cells, cell)
		} else if cell != "" {
			r.Cells[MaxColumns] = cell
		}
		more, text = end < len(text), text[min(end+1, len(text)):]
	}
	return err
}

// cutQuoted returns the cell that starts after an opening quote, and the rest of its last line.
func (s *Splitter) cutQuoted(r *Row, text string) (cell, rest string, err error) {
	var pieces strings.Builder
	for err == nil {
		piece, rest, closed := strings.Cut(text, `"`)
		if closed && !strings.HasPrefix(rest, `"`) {
			return pieces.String() + piece, rest, nil
		}
		if pieces.WriteString(text[:len(text)-len(rest)]); closed {
			text = rest[1:]
		} else if text, err = s.nextLine(r); errors.Is(err, io.EOF) {
			err = errQuote
		}
	}
	return "", "", err
}

// Filled returns the cells up to the last that is not empty.
func Filled(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
