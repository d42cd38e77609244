package table

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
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
	cell      []byte
}

var errQuote = errors.New("a quoted cell does not end where the cell does: double the quotes inside it")

// Read fills r with the trimmed cells of the next row that has any. It returns io.EOF after the last.
func (s *Splitter) Read(r *Row) error {
	for {
		*r = Row{Line: s.line + 1, Cells: r.Cells[:0]}
		switch err := s.split(r); {
		case err == nil && len(Filled(r.Cells)) > 0:
			return nil
		case errors.Is(err, io.EOF):
			return err
		case err != nil:
			return AtLine(r.Line, err)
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
	cells, separator := r.Cells, s.Separator
	for end := -1; end < len(text) && err == nil; {
		start := end + 1
		end = indexOrEnd(text, start, separator)
		cell := text[start:end]
		if cell != "" && (cell[0] <= '"' || cell[0] > '~' || cell[len(cell)-1] <= ' ' || cell[len(cell)-1] > '~') { // most need no closer look
			if cell = strings.TrimSpace(cell); strings.HasPrefix(cell, `"`) {
				cell, text, err = s.cutQuoted(r, text[start+strings.IndexByte(text[start:], '"')+1:])
				end = 0
			}
		}
		if len(cells) <= MaxColumns { // one more than any header has shows that there are too many
			cells = append(cells, cell)
		} else if cell != "" {
			cells[MaxColumns] = cell
		}
	}
	r.Cells = cells
	return err
}

// indexOrEnd returns where a byte next is, or the text's length. It looks at eight bytes at
// once, since most cells are shorter than that, and too short to repay a call of strings.IndexByte.
func indexOrEnd(text string, at int, wanted byte) int {
	const ones = 0x0101010101010101
	for ; at+8 <= len(text); at += 8 {
		differences := binary.LittleEndian.Uint64([]byte(text[at:at+8])) ^ ones*uint64(wanted)
		if zeros := (differences - ones) &^ differences & (ones << 7); zeros != 0 {
			return at + bits.TrailingZeros64(zeros)/8
		}
	}
	for at < len(text) && text[at] != wanted {
		at++
	}
	return at
}

// cutQuoted returns the cell that starts after an opening quote, and its last line from the separator on.
func (s *Splitter) cutQuoted(r *Row, text string) (cell, rest string, err error) {
	for s.cell = s.cell[:0]; err == nil; {
		switch quote := indexOrEnd(text, 0, '"'); {
		case quote == len(text):
			s.cell = append(s.cell, text...)
			if text, err = s.nextLine(r); errors.Is(err, io.EOF) {
				err = errQuote
			}
		case strings.HasPrefix(text[quote+1:], `"`):
			s.cell, text = append(s.cell, text[:quote+1]...), text[quote+2:]
		default:
			if cell, rest = text[:quote], text[quote+1:]; len(s.cell) > 0 {
				s.cell = append(s.cell, cell...)
				cell = string(s.cell)
			}
			for ; rest != "" && rest[0] != s.Separator; rest = rest[1:] {
				if rest[0] > ' ' {
					err = errQuote
				}
			}
			return strings.TrimSpace(cell), rest, err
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
