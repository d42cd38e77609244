package replay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/table"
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
// of a JSON array, or from a column of a .csv or .tsv file.
func ReadPrompts(name string, r io.Reader) ([]Prompt, error) {
	var data []byte
	text, _, err := table.Open(r)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(text, maxPromptsBytes+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", name, err)
	case len(data) > maxPromptsBytes:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, maxPromptsBytes>>20)
	}
	var prompts []Prompt
	for e, err := range entries(strings.ToLower(filepath.Ext(strings.TrimSuffix(name, ".gz"))), data) {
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
		data = withoutFence(data)
		switch isArray := bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")); {
		case extension == ".csv" || extension == ".tsv":
			cells(data, yield)
		case isArray && json.Valid(data):
			elements(data, yield)
		case isArray && extension == ".json":
			yield(entry{}, fmt.Errorf("not a JSON array: %w", json.Unmarshal(data, &[]struct{}{})))
		default:
			lines(data, extension == ".jsonl" || extension == ".ndjson" || extension == ".json", yield)
		}
	}
}

// withoutFence empties the lines of a Markdown fence around the whole text.
func withoutFence(data []byte) []byte {
	text := bytes.TrimLeft(data, " \t\r\n")
	if first, _, _ := bytes.Cut(text, []byte("\n")); table.IsFence(string(bytes.TrimSpace(first))) {
		return slices.Concat(data[:len(data)-len(text)], bytes.TrimSuffix(bytes.TrimRight(text[len(first):], " \t\r\n"), []byte("```")))
	}
	return data
}

// lines takes plain text for a prompt, but not among the objects of a JSON file,
// where it is a remark or a mistake.
func lines(data []byte, isJSON bool, yield func(entry, error) bool) {
	isJSON = isJSON && (bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) || bytes.Contains(data, []byte("\n{")))
	for line, err := range table.Lines(bufio.NewReader(bytes.NewReader(data)), maxPromptsBytes) {
		e := entry{line: line.Line, data: []byte(line.Text)}
		if table.IsFence(line.Text) || isJSON && table.IsRemark(line.Text) {
			continue
		}
		if err == nil && isJSON && !strings.ContainsAny(line.Text[:1], `{["`) {
			err = table.AtLine(line.Line, fmt.Errorf("%.40q is not JSON, as other lines are: remove it, or if it is a prompt, put it in double quotes", line.Text))
		}
		if !yield(e, err) {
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
	isText := func(name string) bool { return slices.Contains(textFields, strings.ToLower(name)) }
	t, err := table.Find(bufio.NewReader(bytes.NewReader(data)), string(data[:min(len(data), 1<<18)]), table.Names{
		Look: func(name string) (known, needed bool) { return isText(name), isText(name) }, Enough: 1,
	})
	if err == nil && !slices.ContainsFunc(t.Header, isText) {
		err = fmt.Errorf("the header must name a column one of %s", strings.Join(textFields, ", "))
	}
	if err != nil {
		yield(entry{}, err)
		return
	}
	text := slices.IndexFunc(t.Header, isText)
	system := slices.IndexFunc(t.Header, func(name string) bool { return strings.EqualFold(name, "system") })
	for row := new(table.Row); ; {
		if err = t.Read(row); err == nil && row.Err != nil {
			err = table.AtLine(row.Line, row.Err)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				yield(entry{}, err)
			}
			return
		}
		cell := entry{line: row.Line, data: []byte(row.Cells[text]), kind: aCell}
		if system >= 0 {
			cell.system = row.Cells[system]
		}
		if len(cell.data) > 0 && !yield(cell, nil) {
			return
		}
	}
}
