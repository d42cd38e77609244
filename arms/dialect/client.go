package dialect

import (
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// Guess goes by a body's own fields, and where those leave it open, or there is
// no body, by the provider's address.
func Guess(body []byte, baseURL string) Dialect {
	has := func(field string) bool { return field != "" && gjson.GetBytes(body, field).Exists() }
	byAddress := firstAPI(func(a *api) bool {
		return a.servedAt != nil && a.servedAt(baseURL) && (body == nil || has(a.turns))
	}, apis[0])
	return firstAPI(func(a *api) bool { return has(a.ownField) }, byAddress).name
}

// Question returns a body with one user message, and a system prompt unless that is empty.
func (d Dialect) Question(system, user string) ([]byte, error) {
	r, err := Parse(Route{Dialect: d}, fmt.Appendf(nil, d.api().question, rawjson.Quote(user)))
	if err != nil {
		return nil, err
	}
	edit := r.Apply(&arms.Arm{SystemAppend: arms.Text(system)}, nil)
	return edit.AppendBody(nil), nil
}

// TextPart returns text as a part of a message.
func (d Dialect) TextPart(text string) []byte {
	return fmt.Appendf(nil, d.api().textPart, rawjson.Quote(text))
}

// PromptPaths returns the dotted paths at which a body may hold its system
// prompt, and that of its conversation.
func (d Dialect) PromptPaths() (system []string, turns string) {
	return d.api().systemPaths, d.api().turns
}

// Complete returns the body as it is sent to ask that model for a stream or a whole reply.
func (d Dialect) Complete(body []byte, model string, stream bool) ([]byte, error) {
	r, err := Parse(Route{Dialect: d}, body)
	if err != nil {
		return nil, err
	}
	if r.api.pathOnly {
		r.object.Delete("model")
		r.object.Delete("stream")
		return r.object.AppendTo(nil), nil
	}
	if model != r.model() {
		r.object.Set("model", rawjson.Quote(model))
	}
	if stream != r.Stream {
		r.object.Set("stream", fmt.Append(nil, stream))
	}
	return r.object.AppendTo(nil), nil
}

// Endpoint returns the path and query that the API's SDK would add to a base
// URL, and the headers that it would send besides the key.
func (d Dialect) Endpoint(baseURL, model string, stream bool) (string, http.Header, error) {
	path, err := d.api().path(baseURL, model, stream)
	return path, d.api().header.Clone(), err
}
