package replay

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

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

func (a App) request(e *arms.Experiment, prompt *Prompt) (r request, err error) {
	baseURL := a.Providers[e.ProviderOf(e.Control())].URL
	r = request{body: prompt.Body, dialect: cmp.Or(prompt.API, a.API, dialect.Guess(prompt.Body, baseURL))}
	if prompt.Body == nil {
		if r.body, err = r.dialect.Question(prompt.System, prompt.Text); err != nil {
			return r, err
		}
	}
	stream := gjson.GetBytes(r.body, "stream")
	r.model = cmp.Or(gjson.GetBytes(r.body, "model").Str, a.Model, e.Match.Model)
	r.stream = stream.Bool() || !stream.Exists() && e.Interface == arms.Streaming
	r.body, err = r.dialect.Complete(r.body, r.model, r.stream)
	return r, err
}

// parse reads a body as the proxy would on receiving it.
func (r *request) parse(body []byte, arm *arms.Arm, provider arms.Provider) (parsed *dialect.Request, from upstream.Caller, err error) {
	path, header, err := r.dialect.Endpoint(provider.URL, cmp.Or(r.model, arm.Model), r.stream)
	if from.Header = header; err == nil {
		path, from.Query, _ = strings.Cut(path, "?")
		parsed, err = dialect.Parse(dialect.Recognise(http.MethodPost, path), body)
	}
	if err != nil {
		return nil, from, fmt.Errorf("%s: %w", r.place, err)
	}
	return parsed, from, nil
}
