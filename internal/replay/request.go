package replay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
)

// request is a prompt as the app would send it, before an arm changes it.
type request struct {
	place   string
	dialect dialect.Dialect
	body    []byte
	model   string
	stream  bool
	spots   []spot // where markers go
}

// apis has each API's path, and a body around one user message.
var apis = map[dialect.Dialect]struct{ path, body string }{
	dialect.Chat:        {"/chat/completions", `{"messages":[{"role":"user","content":%s}]}`},
	dialect.Completions: {"/completions", `{"prompt":%s,"max_tokens":1024}`},
	dialect.Responses:   {"/responses", `{"input":%s}`},
	dialect.Anthropic:   {"/v1/messages", `{"messages":[{"role":"user","content":%s}],"max_tokens":1024}`},
	dialect.Gemini:      {":generateContent", `{"contents":[{"role":"user","parts":[{"text":%s}]}]}`},
}

func plainBody(api dialect.Dialect, prompt *Prompt) ([]byte, error) {
	text, _ := json.Marshal(prompt.Text) // a string always encodes
	body := fmt.Appendf(nil, apis[api].body, text)
	if prompt.System == "" {
		return body, nil
	}
	parsed, err := dialect.Parse(dialect.Recognise(http.MethodPost, apis[api].path), body)
	if err != nil {
		return nil, err
	}
	edit := parsed.Apply(&arms.Arm{System: new(arms.Text(prompt.System))}, nil)
	return edit.AppendBody(nil), nil
}

func (a App) request(e *arms.Experiment, prompt *Prompt) (r request, err error) {
	r = request{body: prompt.Body, dialect: cmp.Or(prompt.API, a.API, guessDialect(prompt.Body, a.Providers[e.ProviderOf(e.Control())]))}
	if prompt.Body == nil {
		if r.body, err = plainBody(r.dialect, prompt); err != nil {
			return r, err
		}
	}
	model, stream := gjson.GetBytes(r.body, "model"), gjson.GetBytes(r.body, "stream")
	r.model = cmp.Or(model.Str, a.Model, e.Match.Model)
	r.stream = stream.Bool() || !stream.Exists() && e.Interface == arms.Streaming
	if r.dialect == dialect.Gemini { // which says both in the path
		r.body, err = sjson.DeleteBytes(r.body, "model")
		if err == nil {
			r.body, err = sjson.DeleteBytes(r.body, "stream")
		}
		return r, err
	}
	if r.model != model.Str {
		r.body, err = sjson.SetBytes(r.body, "model", r.model)
	}
	if r.stream != stream.Bool() && err == nil {
		r.body, err = sjson.SetBytes(r.body, "stream", true)
	}
	return r, err
}

// guessDialect goes by the body's own fields, and where those leave it open by the provider's address.
func guessDialect(body []byte, provider arms.Provider) dialect.Dialect {
	has := func(field string) bool { return gjson.GetBytes(body, field).Exists() }
	switch {
	case has("contents"):
		return dialect.Gemini
	case has("input"):
		return dialect.Responses
	case has("prompt"):
		return dialect.Completions
	case has("system"), strings.Contains(provider.URL, "anthropic"):
		return dialect.Anthropic
	case body == nil && strings.TrimSuffix(provider.URL, "/") == arms.BuiltInProviders()["gemini"].URL:
		return dialect.Gemini
	}
	return dialect.Chat
}

// parse reads a body as the proxy would on receiving it.
func (r *request) parse(body []byte, arm *arms.Arm, provider arms.Provider) (parsed *dialect.Request, from upstream.Caller, err error) {
	path, err := r.path(arm, provider)
	if err == nil {
		path, from.Query, _ = strings.Cut(path, "?")
		parsed, err = dialect.Parse(dialect.Recognise(http.MethodPost, path), body)
	}
	if err != nil {
		return nil, from, fmt.Errorf("%s: %w", r.place, err)
	}
	if r.dialect == dialect.Anthropic {
		from.Header = http.Header{"Anthropic-Version": {anthropicVersion}}
	}
	return parsed, from, nil
}

// path returns what the API's own SDK would add to the provider's base URL.
func (r *request) path(arm *arms.Arm, provider arms.Provider) (string, error) {
	path := apis[r.dialect].path
	switch model := cmp.Or(r.model, arm.Model); {
	case r.dialect == dialect.Anthropic:
		return path, nil
	case r.dialect == dialect.Gemini && model == "":
		return "", errors.New("neither the prompt nor the arm names a model: give --model")
	case r.dialect == dialect.Gemini:
		if r.stream {
			path = ":streamGenerateContent?alt=sse"
		}
		return "/v1beta/models/" + url.PathEscape(strings.TrimPrefix(model, "models/")) + path, nil
	}
	if base, err := url.Parse(provider.URL); err == nil && strings.Trim(base.Path, "/") == "" {
		return "/v1" + path, nil
	}
	return path, nil
}
