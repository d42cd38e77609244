package callfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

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

// A macReader turns the line ends of old Mac files, a bare CR, into LF.
type macReader struct{ io.Reader }

func (m macReader) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}
