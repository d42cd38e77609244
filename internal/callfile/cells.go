package callfile

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// A cellReader splits CSV. It cuts cells out of large pieces of the text, since
// encoding/csv, which copies every row, took a quarter of the time of a comparison.
//
// A quote inside a bare cell is text. A quoted cell must end properly, or a stray
// quote would take the rows after it for one cell, and so lose them without a word.
type cellReader struct {
	source    io.Reader
	separator byte
	limit     int // of one row's bytes
	line      int // where the unread text starts

	text     string // read from the source, and not yet split
	ended    bool   // the source has no more
	buffer   []byte
	unquoted memo[string]
}

var (
	errQuote   = errors.New("a quoted cell does not end where the cell does: double the quotes inside it")
	errPartRow = errors.New("the text ends within a row")
)

// read fills r with the trimmed cells of the next row that has any.
func (c *cellReader) read(r *row) error {
	for {
		if c.text == "" && c.ended {
			return io.EOF
		}
		*r = row{place: place{line: c.line}, cells: r.cells[:0]}
		breaks, err := c.split(r)
		if errors.Is(err, errPartRow) {
			if err = c.refill(); err == nil {
				continue
			}
		}
		if err != nil {
			return atLine(c.line, err)
		}
		c.text, c.line = c.text[r.bytes:], c.line+breaks+1
		if r.bytes += len(r.cells) * stringBytes; len(withoutEmptyEnd(r.cells)) > 0 {
			return nil
		}
	}
}

// refill at least doubles the unread text, so that a long row is not split over and over.
func (c *cellReader) refill() error {
	switch {
	case c.ended:
		return errQuote
	case len(c.text) > c.limit:
		return tooLong(c.limit)
	}
	more := min(max(len(c.text), bufferBytes), c.limit+1-len(c.text))
	c.buffer = slices.Grow(append(c.buffer[:0], c.text...), more+1)
	for want := len(c.text) + more; len(c.buffer) < want && !c.ended; {
		n, err := c.source.Read(c.buffer[len(c.buffer):want])
		if c.buffer, c.ended = c.buffer[:len(c.buffer)+n], errors.Is(err, io.EOF); c.ended {
			c.buffer = append(c.buffer, '\n')
		} else if err != nil {
			return err
		}
	}
	c.text = string(c.buffer)
	return nil
}

// split cuts the first row of the text, and counts the line breaks inside its cells.
func (c *cellReader) split(r *row) (breaks int, err error) {
	text, separator, cells := c.text, c.separator, r.cells
	for start := 0; ; {
		end := start
		for end < len(text) && text[end] != separator && text[end] != '\n' {
			end++
		}
		cell := trim(text[start:end])
		if cell != "" && cell[0] == '"' {
			if cell, end, err = c.cutQuoted(start + strings.IndexByte(text[start:], '"') + 1); err != nil {
				return 0, err
			}
			breaks += strings.Count(cell, "\n")
			cell = trim(cell)
		}
		if end == len(text) {
			return 0, errPartRow
		}
		if len(cells) <= maxColumns { // one more than any header has shows that there are too many
			cells = append(cells, cell)
		} else if cell != "" {
			cells[maxColumns] = cell
		}
		if start = end + 1; text[end] == '\n' {
			r.cells, r.bytes = cells, start
			return breaks, nil
		}
	}
}

// cutQuoted returns the cell that starts after an opening quote, and where its separator is.
func (c *cellReader) cutQuoted(start int) (cell string, end int, err error) {
	doubled := false
	for end = start; ; end, doubled = end+1, true {
		quote := strings.IndexByte(c.text[end:], '"')
		if end += quote + 1; quote < 0 || end == len(c.text) {
			return "", 0, errPartRow
		}
		if c.text[end] != '"' {
			break
		}
	}
	if cell = c.text[start : end-1]; doubled {
		cell, _ = c.unquoted.get(cell, func(cell string) (string, error) { return strings.ReplaceAll(cell, `""`, `"`), nil })
	}
	for ; end < len(c.text) && c.text[end] != c.separator && c.text[end] != '\n'; end++ {
		if c.text[end] > ' ' {
			return "", 0, errQuote
		}
	}
	return cell, end, nil
}

func trim(cell string) string {
	if cell == "" || isPlain(cell[0]) && isPlain(cell[len(cell)-1]) {
		return cell
	}
	return strings.TrimSpace(cell)
}

func isPlain(b byte) bool { return b > ' ' && b < utf8.RuneSelf }

func withoutEmptyEnd(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
