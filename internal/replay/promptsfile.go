package replay

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// Limits on a prompts file, which is held in memory.
const (
	maxPromptsBytes = 256 << 20
	maxPrompts      = 1_000_000
)

// entry is a prompt as the file has it.
type entry struct {
	line   int
	data   []byte
	kind   entryKind
	system string // of a cell
}

type entryKind int

const (
	aLine     entryKind = iota // text or JSON
	anElement                  // JSON
	aCell                      // text
)

// ReadPrompts reads a prompt from each line that is not blank, from each element
// of a JSON array, or from a column of a .csv file.
func ReadPrompts(name string, r io.Reader) ([]Prompt, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxPromptsBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", name, err)
	case len(data) > maxPromptsBytes:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, maxPromptsBytes>>20)
	}
	var prompts []Prompt
	for e, err := range entries(strings.ToLower(filepath.Ext(name)), data) {
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", name, err)
		case len(prompts) == maxPrompts:
			return nil, fmt.Errorf("%s is over the limit of %s prompts", name, phrase.Count(maxPrompts))
		}
		prompt, err := e.parse()
		if prompt.Number, prompt.Place = len(prompts)+1, fmt.Sprintf("%s:%d", name, e.line); err != nil {
			return nil, fmt.Errorf("%s: %w", prompt.Place, err)
		}
		prompts = append(prompts, prompt)
	}
	if len(prompts) == 0 {
		return nil, fmt.Errorf("%s holds no prompts: write one on each line, as plain text or a JSON request body", name)
	}
	return prompts, nil
}

func entries(extension string, data []byte) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		switch isArray := bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")); {
		case extension == ".csv":
			cells(data, yield)
		case isArray && json.Valid(data):
			elements(data, yield)
		case isArray && extension == ".json":
			yield(entry{}, fmt.Errorf("not a JSON array: %w", json.Unmarshal(data, &[]struct{}{})))
		default:
			lines(data, yield)
		}
	}
}

func lines(data []byte, yield func(entry, error) bool) {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if line = bytes.TrimSpace(line); len(line) > 0 && !yield(entry{line: number, data: line}, nil) {
			return
		}
	}
}

func elements(array []byte, yield func(entry, error) bool) {
	line, counted := 1, 0
	gjson.ParseBytes(array).ForEach(func(_, element gjson.Result) bool {
		line += bytes.Count(array[counted:element.Index], []byte("\n"))
		counted = element.Index
		return yield(entry{line: line, data: []byte(element.Raw), kind: anElement}, nil)
	})
}

func cells(data []byte, yield func(entry, error) bool) {
	rows := csv.NewReader(bytes.NewReader(data))
	header, _ := rows.Read() // without one, no column is found
	column := func(names ...string) int {
		return slices.IndexFunc(header, func(name string) bool { return slices.Contains(names, strings.ToLower(strings.TrimSpace(name))) })
	}
	text, system := column(textFields...), column("system")
	if text < 0 {
		yield(entry{}, fmt.Errorf("the first row must name a column one of %s, with commas between columns", strings.Join(textFields, ", ")))
		return
	}
	for row, err := rows.Read(); !errors.Is(err, io.EOF); row, err = rows.Read() {
		if err != nil {
			yield(entry{}, err)
			return
		}
		cell := entry{data: []byte(strings.TrimSpace(row[text])), kind: aCell}
		if cell.line, _ = rows.FieldPos(text); system >= 0 {
			cell.system = row[system]
		}
		if len(cell.data) > 0 && !yield(cell, nil) {
			return
		}
	}
}
