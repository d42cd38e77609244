package callfile

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailgate-ab/tailgate/arms"
)

// Writer writes calls as JSON Lines or CSV, so that every field reads back unchanged.
type Writer struct {
	// Sparse leaves empty fields out of JSON Lines, which halves their size.
	Sparse bool

	out    *bufio.Writer
	csv    bool
	call   arms.Call
	fields []Field
	line   []byte
}

// NewWriter returns a Writer of the format "jsonl" or "csv".
func NewWriter(w io.Writer, format string) (*Writer, error) {
	if format != "jsonl" && format != "csv" {
		return nil, badFormat(format)
	}
	writer := &Writer{out: bufio.NewWriterSize(w, 64<<10), csv: format == "csv"}
	writer.fields = Fields(&writer.call)
	if !writer.csv {
		return writer, nil
	}
	_, err := writer.out.WriteString(strings.Join(fieldNames, ",") + "\n")
	return writer, err
}

func badFormat(format string) error {
	return fmt.Errorf("the format %.20q is neither jsonl nor csv", format)
}

// Write adds one call.
func (w *Writer) Write(c *arms.Call) error {
	w.call = *c
	if w.csv {
		w.line = w.appendRow(w.line[:0])
	} else {
		w.line = w.appendRecord(w.line[:0])
	}
	_, err := w.out.Write(w.line)
	return err
}

// Flush writes what is still buffered.
func (w *Writer) Flush() error { return w.out.Flush() }

func (w *Writer) appendRecord(b []byte) []byte {
	b = append(b, '{')
	for i := range w.fields {
		f, start := &w.fields[i], len(b)
		if w.Sparse && (f.Amount != nil && !f.Amount.Known || f.Count != nil && !f.Count.Known || f.Text != nil && *f.Text == "") {
			continue
		}
		b = append(append(append(b, '"'), f.Name...), '"', ':')
		value := len(b)
		if b = append(f.appendJSON(b), ','); w.Sparse && string(b[value:len(b)-1]) == f.Empty {
			b = b[:start]
		}
	}
	return append(bytes.TrimSuffix(b, []byte(",")), '}', '\n')
}

func (w *Writer) appendRow(b []byte) []byte {
	for i := range w.fields {
		f, start := &w.fields[i], len(b)
		if f.Text != nil {
			b = append(b, guard(*f.Text)...)
		} else if b = f.appendJSON(b); string(b[start:]) == "null" || string(b[start:]) == "{}" {
			b = b[:start]
		} else if f.Moment != nil {
			b = append(b[:start], b[start+1:len(b)-1]...) // without its quotes
		}
		if cell := b[start:]; len(cell) > 0 && (f.Text != nil || cell[0] == '{') && bytes.ContainsAny(cell, ",;\t\n\"") {
			cell = bytes.ReplaceAll(cell, []byte(`"`), []byte(`""`))
			b = append(append(append(b[:start], '"'), cell...), '"')
		}
		b = append(b, ',')
	}
	b[len(b)-1] = '\n'
	return b
}

// formulaStarts are the characters that make a spreadsheet run a cell.
const formulaStarts = "=+-@＝＋－＠"

// guard puts an apostrophe before text that a spreadsheet would run. Text that
// CSV readers would alter, by trimming it or by changing its line ends, is
// written after the apostrophe as a quoted string.
func guard(text string) string {
	first, _ := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	switch {
	case unicode.IsSpace(first) || unicode.IsSpace(last) || strings.Contains(text, "\r"):
		return "'" + strconv.Quote(text)
	case first == '\'' || strings.ContainsRune(formulaStarts, first):
		return "'" + text
	}
	return text
}

// Unguard undoes guard, and leaves alone an apostrophe that guard did not write.
func Unguard(cell string) string {
	text, ok := strings.CutPrefix(cell, "'")
	if !ok {
		return cell
	}
	first, _ := utf8.DecodeRuneInString(text)
	if first == '\'' || strings.ContainsRune(formulaStarts, first) {
		return text
	}
	if unquoted, err := strconv.Unquote(text); err == nil && first == '"' {
		return unquoted
	}
	return cell
}
