package callfile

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

var errTooDeep = fmt.Errorf("the JSON is nested deeper than the limit of %d levels", arms.MaxNesting)

// parseRecord returns the JSON object that text holds.
func parseRecord(text string) (gjson.Result, error) {
	if !strings.HasPrefix(text, "{") {
		return gjson.Result{}, fmt.Errorf("%.40q is not a JSON object", text)
	}
	if strings.Count(text, "{")+strings.Count(text, "[") > arms.MaxNesting && depthAfter(text) > arms.MaxNesting {
		return gjson.Result{}, errTooDeep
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

var pythonNumbers = strings.NewReplacer("NaN", null, "-Infinity", `"-Infinity"`, "Infinity", `"Infinity"`)

// textOf returns a JSON value as a CSV cell would hold it.
func textOf(v gjson.Result) string {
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

func depthAfter(text string) int {
	var n nesting
	n.scan(text)
	return n.depth
}

// scan returns how much of the piece it used. It stops early at the object's end,
// where depth is 0, and past the limit of nesting.
func (n *nesting) scan(piece string) int {
	for i := range len(piece) {
		switch c := piece[i]; {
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

// objects yields, one at a time, the objects of a JSON array, or objects that
// follow each other over any number of lines.
func objects(r *bufio.Reader) iter.Seq2[passage, error] {
	return func(yield func(passage, error) bool) {
		for line, open := 1, 0; ; {
			next, err := r.Peek(1)
			if errors.Is(err, io.EOF) {
				if open == 0 {
					return
				}
				err = errors.New("the file ends before its array does, so it was cut short")
			}
			object := passage{number: line}
			if err == nil {
				object.text, err = readItem(r, next[0])
			}
			switch line += strings.Count(object.text, "\n"); {
			case err != nil:
				yield(passage{}, atLine(object.number, err))
				return
			case object.text == "[":
				open++
			case object.text == "]":
				open--
			case object.text[0] == '{' && !yield(object, nil):
				return
			}
		}
	}
}

// readItem reads one object, or one piece of what may stand between objects.
func readItem(r *bufio.Reader, first byte) (string, error) {
	if first == '{' {
		return readObject(r)
	}
	if strings.IndexByte("[], \t\r\n", first) >= 0 {
		_, err := r.Discard(1)
		return string(first), err
	}
	line, _ := r.ReadSlice('\n') // a failed read fails again on the next item
	if !isRemark(string(line)) {
		return "", fmt.Errorf("%.40q is not a JSON object", strings.TrimSpace(string(line)))
	}
	return string(line), nil
}

func readObject(r *bufio.Reader) (string, error) {
	var pieces []string // joined once, since a growing buffer would need several times the memory
	var n nesting
	for size := 0; size <= maxDocumentBytes; {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return "", errors.New("the JSON object that starts here never ends")
		} else if err != nil {
			return "", err
		}
		const pieceBytes = 1024 // about a record, since what lies past the object's end is copied in vain
		buffered, _ := r.Peek(min(r.Buffered(), max(size, pieceBytes)))
		piece := string(buffered)
		used := n.scan(piece)
		pieces, size = append(pieces, piece[:used]), size+used
		_, _ = r.Discard(used) // it is buffered
		switch {
		case n.depth == 0:
			return strings.Join(pieces, ""), nil
		case n.depth > arms.MaxNesting:
			return "", errTooDeep
		}
	}
	return "", fmt.Errorf("the JSON object is larger than the limit of %d MiB: save one record a line", maxDocumentBytes>>20)
}

// isRemark reports whether a line is a comment, or the fence of a Markdown block.
func isRemark(line string) bool {
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") || strings.HasPrefix(line, "```")
}
