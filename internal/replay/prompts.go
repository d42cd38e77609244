package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// textFields are the names under which data sets keep a prompt's text.
var textFields = []string{"prompt", "question", "query", "input", "text"}

// Prompt is one entry of a prompts file: plain text, or a whole request body.
type Prompt struct {
	Number int    // from 1, in the file's order
	Place  string // file and line, for errors
	ID     string // its "id" or "custom_id", which pairs it with its version in another file
	Text   string
	System string // of plain text, if its row has one
	Body   []byte
	API    dialect.Dialect // set only by a batch line, which names its own
	Tags   map[string]string

	versions map[string]*Prompt // by arm, where one sends its own
}

func (e entry) parse() (Prompt, error) {
	switch first := e.data[0]; {
	case len(e.data) > arms.MaxBodyBytes:
		return Prompt{}, fmt.Errorf("the prompt is over the limit of %d MiB", arms.MaxBodyBytes>>20)
	case !utf8.Valid(e.data) || bytes.IndexByte(e.data, 0) >= 0:
		return Prompt{}, errors.New("this is not UTF-8 text")
	case e.kind == aCell:
	case first == '{':
		return parseObject(e.data)
	case first == '[' && gjson.GetBytes(e.data, "0.role").Exists():
		return parseObject(slices.Concat([]byte(`{"messages":`), e.data, []byte("}")))
	case first == '[' && len(e.data) == 1:
		return Prompt{}, errors.New("this starts a JSON array that is not valid")
	case first == '"' && json.Valid(e.data):
		return notEmpty(Prompt{Text: gjson.ParseBytes(e.data).Str})
	case e.kind == anElement:
		return Prompt{}, errors.New("this is neither a request body nor a prompt")
	}
	return Prompt{Text: string(e.data), System: e.system}, nil
}

func notEmpty(prompt Prompt) (Prompt, error) {
	if strings.TrimSpace(prompt.Text) == "" {
		return Prompt{}, errors.New("the prompt is empty")
	}
	return prompt, nil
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
	for _, name := range []string{"custom_id", "id"} {
		if id := gjson.GetBytes(data, name); id.Exists() {
			prompt.ID = id.String()
			prompt.Body, _ = sjson.DeleteBytes(prompt.Body, name)
		}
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
	if fields["messages"].IsArray() || fields["contents"].Exists() || fields["input"].IsArray() || fields["instructions"].Exists() && fields["input"].Exists() ||
		fields["model"].Exists() && (fields["input"].Exists() || fields["prompt"].Exists()) {
		return prompt, nil
	}
	for _, name := range textFields {
		if text := fields[name]; text.Type == gjson.String {
			return notEmpty(Prompt{ID: prompt.ID, Text: text.Str, System: fields["system"].Str, Tags: prompt.Tags})
		}
	}
	return Prompt{}, fmt.Errorf("this is neither a request body nor a prompt: it has none of messages, contents, %s", strings.Join(textFields, ", "))
}
