package callfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decodeText reads UTF-8, or UTF-16 after a byte order mark.
func decodeText(r io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(r, bufferBytes), unicode.BOMOverride(transform.Nop))
}

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

func tooLong(limit int) error {
	return fmt.Errorf("the row is longer than the limit of %d MiB", limit>>20)
}

// A passage is some of a file's text, and the number of the line where it starts.
type passage struct {
	number int
	text   string
}

// lines yields the lines that are not blank, trimmed.
func lines(r io.Reader, limit int) iter.Seq2[passage, error] {
	return func(yield func(passage, error) bool) {
		source := &meteredReader{Reader: r, limit: limit}
		buffered := bufio.NewReaderSize(source, bufferBytes)
		for number := 1; ; number++ {
			source.used = 0
			text, err := buffered.ReadString('\n')
			if err != nil && !errors.Is(err, io.EOF) {
				yield(passage{}, atLine(number, err))
				return
			}
			if text = strings.TrimSpace(text); text != "" && !yield(passage{number, text}, nil) || err != nil {
				return
			}
		}
	}
}

// A meteredReader fails once a row has used more than the limit, give or take a buffer.
type meteredReader struct {
	io.Reader
	used, limit int
}

func (m *meteredReader) Read(p []byte) (int, error) {
	if m.used > m.limit {
		return 0, tooLong(m.limit)
	}
	n, err := m.Reader.Read(p)
	m.used += n
	return n, err
}

// A cellReader splits CSV. Quoting is strict, since a lenient reader takes the
// rows after a stray quote for one cell and so loses them without a word.
type cellReader struct {
	csv    *csv.Reader
	source *meteredReader
	above  int // lines of the file that came before r
	line   int
}

func newCellReader(r io.Reader, separator rune, limit int) *cellReader {
	source := &meteredReader{Reader: r, limit: limit}
	reader := csv.NewReader(bufio.NewReaderSize(source, bufferBytes))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator, -1, true
	return &cellReader{csv: reader, source: source}
}

// read returns the trimmed cells of the next row that has any, in a reused slice.
func (c *cellReader) read() (cells []string, line int, err error) {
	for blank := true; blank; {
		c.source.used = 0
		if cells, err = c.csv.Read(); err != nil {
			err = c.explain(err)
			return nil, c.line, err
		}
		c.line, _ = c.csv.FieldPos(0)
		c.line += c.above
		for i, cell := range cells {
			if cell != "" && (mayBeSpace(cell[0]) || mayBeSpace(cell[len(cell)-1])) {
				cells[i] = strings.TrimSpace(cell)
			}
			blank = blank && cells[i] == ""
		}
	}
	return cells, c.line, nil
}

func mayBeSpace(b byte) bool { return b <= ' ' || b >= utf8.RuneSelf }

func (c *cellReader) explain(err error) error {
	if errors.Is(err, io.EOF) {
		return err
	}
	if quoting, ok := errors.AsType[*csv.ParseError](err); ok {
		c.line = quoting.StartLine + c.above
		return atLine(c.line, fmt.Errorf("%w: put such a cell in quotes, and double the quotes inside it", quoting.Err))
	}
	return fmt.Errorf("after line %d: %w", c.line, err)
}

// A macReader turns the line ends of old Mac files, a bare CR, into LF.
type macReader struct{ io.Reader }

func (m macReader) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}
