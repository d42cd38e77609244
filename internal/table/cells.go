package table

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// MaxColumns bounds the width of a table.
	MaxColumns = 4096
	// CellBytes is the memory that a cell takes besides its text.
	CellBytes = 16
)

// A Row is the cells of one row.
type Row struct {
	Line  int
	Cells []string
	Bytes int   // of the memory that its cells hold on to
	Err   error // the row is malformed, but the next one can be read
}

// A Splitter splits CSV. It cuts cells out of large pieces of the text, since
// encoding/csv, which copies every row, took a quarter of the time of a comparison.
//
// A quote inside a bare cell is text. A quoted cell must end properly, or a stray
// quote would take the rows after it for one cell, and so lose them without a word.
type Splitter struct {
	source    io.Reader
	separator byte
	limit     int // of one row's bytes
	line      int // where the unread text starts

	text     string // read from the source, and not yet split
	ended    bool   // the source has no more
	buffer   []byte
	unquoted Memo[string]
}

// NewSplitter returns a Splitter of rows of at most limit bytes.
func NewSplitter(r io.Reader, separator byte, limit int) *Splitter {
	return &Splitter{source: r, separator: separator, limit: limit, line: 1}
}

var (
	errQuote   = errors.New("a quoted cell does not end where the cell does: double the quotes inside it")
	errPartRow = errors.New("the text ends within a row")
)

// Read fills r with the trimmed cells of the next row that has any.
func (c *Splitter) Read(r *Row) error {
	for {
		if c.text == "" && c.ended {
			return io.EOF
		}
		*r = Row{Line: c.line, Cells: r.Cells[:0]}
		breaks, err := c.split(r)
		if errors.Is(err, errPartRow) {
			if err = c.refill(); err == nil {
				continue
			}
		}
		if err != nil {
			return AtLine(c.line, err)
		}
		c.text, c.line = c.text[r.Bytes:], c.line+breaks+1
		if r.Bytes += len(r.Cells) * CellBytes; len(Filled(r.Cells)) > 0 {
			return nil
		}
	}
}

// refill at least doubles the unread text, so that a long row is not split over and over.
func (c *Splitter) refill() error {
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
func (c *Splitter) split(r *Row) (breaks int, err error) {
	text, separator, cells := c.text, c.separator, r.Cells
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
		if len(cells) <= MaxColumns { // one more than any header has shows that there are too many
			cells = append(cells, cell)
		} else if cell != "" {
			cells[MaxColumns] = cell
		}
		if start = end + 1; text[end] == '\n' {
			r.Cells, r.Bytes = cells, start
			return breaks, nil
		}
	}
}

// cutQuoted returns the cell that starts after an opening quote, and where its separator is.
func (c *Splitter) cutQuoted(start int) (cell string, end int, err error) {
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
		cell, _ = c.unquoted.Get(cell, func(cell string) (string, error) { return strings.ReplaceAll(cell, `""`, `"`), nil })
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

// Filled returns the cells up to the last that is not empty.
func Filled(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
