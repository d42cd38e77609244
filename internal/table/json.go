package table

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
)

// maxDocumentBytes bounds a JSON object that is not one line of JSON Lines, such
// as a benchmark tool's whole file. It is held in memory.
const maxDocumentBytes = 1 << 30

// ParseObject returns the JSON object that text holds.
func ParseObject(text string) (gjson.Result, error) {
	if !strings.HasPrefix(text, "{") {
		return gjson.Result{}, fmt.Errorf("%.40q is not a JSON object", text)
	}
	if strings.Count(text, "{")+strings.Count(text, "[") > arms.MaxNesting && Depth(text) > arms.MaxNesting {
		return gjson.Result{}, fmt.Errorf("the JSON is nested deeper than the limit of %d levels", arms.MaxNesting)
	}
	if !gjson.Valid(text) {
		if text = withoutPythonNumbers(text); !gjson.Valid(text) {
			err := json.Unmarshal([]byte(text), &struct{}{}) // it says what is wrong
			return gjson.Result{}, fmt.Errorf("the record is not valid JSON: %w", err)
		}
	}
	return gjson.Result{Type: gjson.JSON, Raw: text}, nil
}

// withoutPythonNumbers rewrites the NaN and Infinity that Python's json module
// writes, though JSON has no such numbers.
func withoutPythonNumbers(text string) string {
	var valid strings.Builder
	valid.Grow(len(text))
	for text != "" {
		quote := strings.IndexByte(text, '"')
		if quote < 0 {
			quote = len(text)
		}
		end := quote + len(gjson.Parse(text[quote:]).Raw)
		_, _ = pythonNumbers.WriteString(&valid, text[:quote]) // a Builder does not fail
		valid.WriteString(text[quote:end])
		text = text[end:]
	}
	return valid.String()
}

var pythonNumbers = strings.NewReplacer("NaN", "null", "-Infinity", `"-Infinity"`, "Infinity", `"Infinity"`)

// TextOf returns a JSON value as a CSV cell would hold it.
func TextOf(v gjson.Result) string {
	switch v.Type {
	case gjson.String:
		return v.Str
	case gjson.Null:
		return ""
	}
	return v.Raw
}

// nesting finds where a JSON object ends, in text that comes in pieces.
type nesting struct {
	depth           int
	quoted, escaped bool
}

// Depth returns how deep a JSON text is nested at its end, or just past the limit.
func Depth(text string) int {
	var n nesting
	n.scan([]byte(text))
	return n.depth
}

// scan returns how much of the piece it used. It stops at the object's end, and past the limit of nesting.
func (n *nesting) scan(piece []byte) int {
	for i, c := range piece {
		switch {
		case n.escaped:
			n.escaped = false
		case c == '"':
			n.quoted = !n.quoted
		case n.quoted:
			n.escaped = c == '\\'
		case c == '{' || c == '[':
			if n.depth++; n.depth > arms.MaxNesting {
				return i + 1
			}
		case c == '}' || c == ']':
			if n.depth--; n.depth == 0 {
				return i + 1
			}
		}
	}
	return len(piece)
}

// Objects yields, one at a time, the objects of a JSON array, or objects that
// follow each other over any number of lines.
func Objects(r *bufio.Reader) iter.Seq2[Passage, error] {
	return func(yield func(Passage, error) bool) {
		for line, open := 1, 0; ; {
			text, err := readItem(r)
			switch {
			case errors.Is(err, io.EOF) && open == 0:
				return
			case errors.Is(err, io.EOF):
				err = errors.New("the file ends before its array does, so it was cut short")
			case text == "[":
				open++
			case text == "]":
				open--
			}
			if err != nil {
				yield(Passage{}, AtLine(line, err))
				return
			}
			if text[0] == '{' && !yield(Passage{line, text}, nil) {
				return
			}
			line += strings.Count(text, "\n")
		}
	}
}

// readItem reads one object, or one piece of what may stand between objects.
func readItem(r *bufio.Reader) (string, error) {
	first, err := r.ReadByte()
	if err != nil || strings.IndexByte("[], \t\r\n", first) >= 0 {
		return string(first), err
	}
	if _ = r.UnreadByte(); first != '{' {
		line, err := readLine(r, MaxRowBytes)
		if text := strings.TrimSpace(line); err == nil && !IsRemark(text) {
			return "", fmt.Errorf("%.40q is not a JSON object", text)
		}
		return line, err
	}
	var pieces []string // joined once, since a growing buffer would need several times the memory
	for n, size := new(nesting), 0; size <= maxDocumentBytes; {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return "", errors.New("the JSON object that starts here never ends")
		} else if err != nil {
			return "", err
		}
		piece, _ := r.Peek(r.Buffered())
		used := n.scan(piece)
		pieces, size = append(pieces, string(piece[:used])), size+used
		if _, _ = r.Discard(used); n.depth == 0 || n.depth > arms.MaxNesting { // which ParseObject refuses
			return strings.Join(pieces, ""), nil
		}
	}
	return "", fmt.Errorf("the JSON object is larger than the limit of %d MiB: save one record a line", maxDocumentBytes>>20)
}
