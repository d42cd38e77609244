package replay

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// maxPromptsBytes bounds a prompts file, which is held in memory.
const maxPromptsBytes = 256 << 20

// textFields are the names under which data sets keep a prompt's text.
var textFields = []string{"prompt", "question", "query", "input", "text"}

// Prompt is one entry of a prompts file: plain text, or a whole request body.
type Prompt struct {
	Number int    // from 1, in the file's order
	Place  string // file and line, for errors
	Text   string
	Body   []byte
	API    dialect.Dialect // set only by a batch line, which names its own
	Tags   map[string]string
}

// entry is a prompt as the file has it.
type entry struct {
	line  int
	data  []byte
	plain bool // the data is text even if it looks like JSON
	json  bool // the data is JSON even if it looks like text
}

// ReadPrompts reads a prompt from each line that is not blank. A .json file holds
// an array of them instead, and a .csv file a column.
func ReadPrompts(name string, r io.Reader) ([]Prompt, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxPromptsBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", name, err)
	case len(data) > maxPromptsBytes:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, maxPromptsBytes>>20)
	}
	entries, err := split(strings.ToLower(filepath.Ext(name)), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	prompts := make([]Prompt, len(entries))
	for i, e := range entries {
		place := fmt.Sprintf("%s:%d", name, e.line)
		if prompts[i], err = e.parse(); err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		prompts[i].Number, prompts[i].Place = i+1, place
	}
	if len(prompts) == 0 {
		return nil, fmt.Errorf("%s holds no prompts: write one on each line, as plain text or a JSON request body", name)
	}
	return prompts, nil
}

func split(extension string, data []byte) ([]entry, error) {
	isArray := bytes.HasPrefix(bytes.TrimSpace(data), []byte("["))
	switch {
	case extension == ".csv":
		return cells(data)
	case isArray && json.Valid(data):
		return elements(data), nil
	case isArray && extension == ".json":
		return nil, fmt.Errorf("not a JSON array: %w", json.Unmarshal(data, &[]struct{}{}))
	}
	var entries []entry
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if line = bytes.TrimSpace(line); len(line) > 0 {
			entries = append(entries, entry{line: number, data: line})
		}
	}
	return entries, nil
}

func elements(array []byte) (entries []entry) {
	line, counted := 1, 0
	gjson.ParseBytes(array).ForEach(func(_, element gjson.Result) bool {
		line += bytes.Count(array[counted:element.Index], []byte("\n"))
		counted = element.Index
		entries = append(entries, entry{line: line, data: []byte(element.Raw), json: true})
		return true
	})
	return entries
}

func cells(data []byte) (entries []entry, err error) {
	rows := csv.NewReader(bytes.NewReader(data))
	header, err := rows.Read()
	column := slices.IndexFunc(header, func(name string) bool {
		return slices.Contains(textFields, strings.ToLower(strings.TrimSpace(name)))
	})
	if err != nil || column < 0 {
		return nil, fmt.Errorf("the first row must name a column %s, with commas between columns", strings.Join(textFields, ", or "))
	}
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		if text := strings.TrimSpace(row[column]); text != "" {
			line, _ := rows.FieldPos(column)
			entries = append(entries, entry{line: line, data: []byte(text), plain: true})
		}
	}
}

func (e entry) parse() (Prompt, error) {
	switch first := e.data[0]; {
	case len(e.data) > arms.MaxBodyBytes:
		return Prompt{}, fmt.Errorf("the prompt is over the limit of %d MiB", arms.MaxBodyBytes>>20)
	case !utf8.Valid(e.data) || bytes.IndexByte(e.data, 0) >= 0:
		return Prompt{}, errors.New("this is not UTF-8 text")
	case e.plain:
	case first == '{':
		return parseObject(e.data)
	case first == '[' && gjson.GetBytes(e.data, "0.role").Exists():
		return parseObject(slices.Concat([]byte(`{"messages":`), e.data, []byte("}")))
	case first == '[' && len(e.data) == 1:
		return Prompt{}, errors.New("this starts a JSON array that is not valid")
	case first == '"' && json.Valid(e.data):
		return textPrompt(gjson.ParseBytes(e.data).Str, nil)
	case e.json:
		return Prompt{}, errors.New("this is neither a request body nor a prompt")
	}
	return Prompt{Text: string(e.data)}, nil
}

func textPrompt(text string, tags map[string]string) (Prompt, error) {
	if strings.TrimSpace(text) == "" {
		return Prompt{}, errors.New("the prompt is empty")
	}
	return Prompt{Text: text, Tags: tags}, nil
}

// parseObject reads a request body, a line of a batch file, or a data set's row.
func parseObject(data []byte) (Prompt, error) {
	var object struct {
		Tags json.RawMessage
		URL  string
		Body json.RawMessage
	}
	if err := json.Unmarshal(data, &object); err != nil {
		return Prompt{}, fmt.Errorf("a line that starts with { must be a whole JSON object (put plain text in double quotes): %w", err)
	}
	prompt := Prompt{Body: data}
	if json.Unmarshal(object.Tags, &prompt.Tags) == nil {
		prompt.Body, _ = sjson.DeleteBytes(data, "tags") // it fails only on a bad path
	}
	if err := arms.CheckTags(prompt.Tags); err != nil {
		return Prompt{}, err
	}
	if bytes.HasPrefix(object.Body, []byte("{")) {
		prompt.Body = object.Body
		if route := dialect.Recognise(http.MethodPost, object.URL); route.Generation {
			prompt.API = route.Dialect
		} else if object.URL != "" {
			return Prompt{}, fmt.Errorf("%.60q does not generate text, so it cannot be replayed", object.URL)
		}
	}
	fields := gjson.ParseBytes(prompt.Body).Map()
	if fields["messages"].IsArray() || fields["contents"].Exists() || fields["input"].IsArray() ||
		fields["model"].Exists() && (fields["input"].Exists() || fields["prompt"].Exists()) {
		return prompt, nil
	}
	for _, name := range textFields {
		if text := fields[name]; text.Type == gjson.String {
			return textPrompt(text.Str, prompt.Tags)
		}
	}
	return Prompt{}, fmt.Errorf("this is neither a request body nor a prompt: it has none of messages, contents, %s", strings.Join(textFields, ", "))
}
