package callfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/tailgate-ab/tailgate/arms"
)

const (
	maxRowBytes = 64 << 20 // other people's rows may hold whole prompts
	maxColumns  = 4096
	stringBytes = 16
	headBytes   = 256 << 10 // the start of a file, which shows its format
)

// A source is a file of any format, seen as rows of text under named columns.
type source struct {
	format    string
	separator rune     // 0 for JSON
	columns   []string // JSON adds to them as it meets new keys
	tool      tool
	savedFrom string                                                 // the tool whose records a table holds
	each      func(ctx context.Context, take func(*row) error) error // the row is reused
	leftOut   map[string]int64                                       // rows that are not calls to compare, by reason
}

type row struct {
	place
	cells  []string
	bytes  int         // of the text that its cells are cut from
	part   string      // which of a tool's several runs in one file
	ending arms.Ending // when a tool's file says it by other means than a column
	err    error       // the row is malformed, but the next one can be read
}

type place struct {
	line   int
	record int // 0 when the line says enough
}

func (p place) String() string {
	if p.record > 0 {
		return fmt.Sprintf("line %d (record %d)", p.line, p.record)
	}
	return fmt.Sprintf("line %d", p.line)
}

var jsonStart = regexp.MustCompile(`^(\{|\[\s*([{\]]|$))`)

// openSource tells the format from the content, so names and pipes don't matter.
func openSource(r io.Reader, o *options) (*source, error) {
	text, head, err := openText(r)
	if err != nil {
		return nil, err
	}
	s := &source{leftOut: map[string]int64{}}
	for line := range strings.Lines(head) {
		switch line = strings.TrimSpace(line); {
		case line == "" || isRemark(line):
		case !jsonStart.MatchString(line):
			return s, s.openTable(text, head, o)
		case line[0] == '{' && depthAfter(line) == 0:
			s.format, s.each = "JSON Lines", s.jsonRows(lines(text, maxRowBytes))
			return s, nil
		default:
			s.format, s.each = "JSON", s.jsonRows(objects(text))
			return s, nil
		}
	}
	s.format, s.each = "empty", s.jsonRows(lines(text, maxRowBytes))
	return s, nil
}

func openText(r io.Reader) (text *bufio.Reader, head string, err error) {
	raw := bufio.NewReaderSize(r, bufferBytes)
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
	text = bufio.NewReaderSize(decodeText(r), headBytes)
	start, err := text.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, "", err
	}
	if head = string(start); !strings.Contains(strings.TrimRight(head, "\n"), "\n") && strings.Contains(head, "\r") {
		return bufio.NewReaderSize(macReader{text}, headBytes), strings.ReplaceAll(head, "\r", "\n"), nil
	}
	return text, head, nil
}
