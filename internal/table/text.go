// Package table cuts text into rows: the cells of CSV however it was saved, lines,
// and JSON objects. It knows nothing of what they mean. Records, logs and prompts
// are all read through it.
package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	bufferBytes = 64 << 10
	headBytes   = 256 << 10
)

// Decode reads UTF-8, or UTF-16 after a byte order mark.
func Decode(r io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(transform.NewReader(bufio.NewReaderSize(r, bufferBytes), unicode.BOMOverride(transform.Nop)), bufferBytes)
}

// Open returns the text of a file that may be gzipped, and its head, which shows its format.
func Open(r io.Reader) (text *bufio.Reader, head string, err error) {
	raw := bufio.NewReader(r)
	magic, err := raw.Peek(4)
	switch r = raw; {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, "", err
	case string(magic) == "PK\x03\x04" || string(magic) == "PAR1":
		return nil, "", errors.New("this is a workbook, a zip archive or Parquet: save it as CSV or JSON Lines")
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		if r, err = gzip.NewReader(raw); err != nil {
			return nil, "", err
		}
	}
	text = bufio.NewReaderSize(Decode(r), headBytes)
	start, err := text.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, "", err
	}
	if head = string(start); !strings.Contains(strings.TrimRight(head, "\n"), "\n") && strings.Contains(head, "\r") {
		return bufio.NewReaderSize(macReader{text}, headBytes), strings.ReplaceAll(head, "\r", "\n"), nil
	}
	return text, head, nil
}

// A macReader turns the line ends of old Mac files, a bare CR, into LF.
type macReader struct{ io.Reader }

func (m macReader) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

// AtLine gives an error its place.
func AtLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

func tooLong(limit int) error {
	return fmt.Errorf("the row is longer than the limit of %d MiB", limit>>20)
}

// A Passage is some of a file's text, and the number of the line where it starts.
type Passage struct {
	Line int
	Text string
}

// Lines yields the lines that are not blank, trimmed. None may be longer than limit.
func Lines(r *bufio.Reader, limit int) iter.Seq2[Passage, error] {
	return func(yield func(Passage, error) bool) {
		for number := 1; ; number++ {
			text, err := readLine(r, limit)
			if err != nil && !errors.Is(err, io.EOF) {
				yield(Passage{}, AtLine(number, err))
			}
			if text = strings.TrimSpace(text); err != nil || text != "" && !yield(Passage{number, text}, nil) {
				return
			}
		}
	}
}

// readLine returns io.EOF only when there is no text left.
func readLine(r *bufio.Reader, limit int) (string, error) {
	var long []byte
	piece, err := r.ReadSlice('\n')
	for ; err == bufio.ErrBufferFull && len(long) <= limit; piece, err = r.ReadSlice('\n') { //nolint:errorlint // it is never wrapped, and this runs for every row
		long = append(long, piece...)
	}
	switch {
	case len(long)+len(piece) > limit:
		return "", tooLong(limit)
	case err != nil && (len(long)+len(piece) == 0 || !errors.Is(err, io.EOF)):
		return "", err
	case long == nil:
		return string(piece), nil
	}
	return string(append(long, piece...)), nil
}

var fence = regexp.MustCompile("^```\\w*$")

// IsFence reports whether a line opens or closes a Markdown block.
func IsFence(line string) bool { return strings.HasPrefix(line, "`") && fence.MatchString(line) }

// IsRemark reports whether a line is a comment or a fence.
func IsRemark(line string) bool {
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") || IsFence(line)
}

// A Memo remembers what the first few short texts gave, since most rows repeat them. The zero value works.
type Memo[T any] map[string]T

// Get returns what compute gives for the text.
func (m *Memo[T]) Get(text string, compute func(string) (T, error)) (T, error) {
	const maxEntries, maxBytes = 4096, 512
	if known, ok := (*m)[text]; ok {
		return known, nil
	}
	text = strings.Clone(text) // or the entry would hold on to the whole row
	result, err := compute(text)
	if err == nil && len(*m) < maxEntries && len(text) <= maxBytes {
		if *m == nil {
			*m = Memo[T]{}
		}
		(*m)[text] = result
	}
	return result, err
}
