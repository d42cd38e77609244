// Package dialect knows the providers' APIs: which one a path belongs to, where
// a request keeps its model and prompt, what in a reply is a token, a count or an
// ending, and how each API words an error.
package dialect

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// Dialect is one API for generating text.
type Dialect string

// The dialects. Azure and the OpenAI-compatible servers speak the first three,
// and Vertex the last two.
const (
	Chat        Dialect = "chat"
	Completions Dialect = "completions"
	Responses   Dialect = "responses"
	Anthropic   Dialect = "anthropic"
	Gemini      Dialect = "gemini"
)

// Route is what a request's method and path say about it.
type Route struct {
	// Dialect is only a guess, for errors and keys, unless Generation is true.
	Dialect    Dialect
	Generation bool

	method string
	path   string
	// model is the part of the path that names the model, if any does.
	modelStart, modelEnd int
	stream               bool
}

// Recognise reads an escaped path. It goes by the end, because SDKs disagree on
// how much of the start belongs to the base URL.
func Recognise(method, path string) Route {
	r := Route{Generation: method == http.MethodPost, method: method, path: path}
	trimmed := strings.TrimSuffix(path, "/")
	ends := func(suffix string) bool { return strings.HasSuffix(trimmed, suffix) }
	switch {
	case ends("/chat/completions"):
		r.Dialect = Chat
		r.findModel("/deployments/", "/")
	case ends("/completions"):
		r.Dialect = Completions
		r.findModel("/deployments/", "/")
	case ends("/responses"):
		r.Dialect = Responses
	case ends("/v1/messages") || trimmed == "/messages":
		r.Dialect = Anthropic
	case ends(":generateContent") || ends(":streamGenerateContent"):
		r.Dialect, r.stream = Gemini, ends(":streamGenerateContent")
		r.findModel("/models/", ":")
	case strings.Contains(path, "/publishers/anthropic/"):
		r.Dialect = Anthropic
		r.Generation = r.Generation && (ends(":rawPredict") || ends(":streamRawPredict")) && !ends("/count-tokens:rawPredict")
		r.findModel("/models/", ":")
	default:
		r.Dialect, r.Generation = guess(path), false
	}
	return r
}

func guess(path string) Dialect {
	switch {
	case strings.Contains(path, "/v1/messages"):
		return Anthropic
	case strings.Contains(path, "/v1beta") && !strings.Contains(path, "/openai/"), strings.Contains(path, "/publishers/"):
		return Gemini
	default:
		return Chat
	}
}

// Refine improves the guess for a path, such as /v1/models, that several APIs have.
func (r Route) Refine(header http.Header) Route {
	switch {
	case r.Generation:
	case header["Anthropic-Version"] != nil:
		r.Dialect = Anthropic
	case header["X-Goog-Api-Key"] != nil || header["X-Goog-Api-Client"] != nil:
		r.Dialect = Gemini
	}
	return r
}

func (r *Route) findModel(before, after string) {
	if at := strings.LastIndex(r.path, before); at >= 0 {
		start := at + len(before)
		r.modelStart, r.modelEnd = start, start+max(0, strings.Index(r.path[start:], after))
	}
}

func (r Route) modelInPath() bool { return r.modelEnd > r.modelStart }

func (r Route) pathFor(model string) string {
	return r.path[:r.modelStart] + url.PathEscape(strings.TrimPrefix(model, "models/")) + r.path[r.modelEnd:]
}

// Path returns the escaped path.
func (r Route) Path() string { return r.path }

// Method returns the HTTP method.
func (r Route) Method() string { return r.method }

// The whole path must match, so that no other resource can be dressed up with
// the right ending.
const keyPrefix = `^(/(api|openai|anthropic|compatibility|inference|v\d\w*))*` +
	`(/deployments/[^/]+|/projects/[^/]+/locations/[^/]+)?(/publishers/[^/]+|/endpoints/openapi)?`

var keyPaths = map[string]*regexp.Regexp{
	http.MethodGet: regexp.MustCompile(keyPrefix + `/models(/[^/]+)?/?$`),
	http.MethodPost: regexp.MustCompile(keyPrefix + `/(chat/completions|completions|embeddings|responses(/input_tokens)?|messages(/count_tokens)?|` +
		`(models|tunedModels|endpoints)/[^/]+:(generateContent|streamGenerateContent|countTokens|computeTokens|embedContent|batchEmbedContents|predict|rawPredict|streamRawPredict))/?$`),
}

// MayUseServerKey reports whether the request is a generation, an embedding, a
// token count or a model list. A key that the server holds opens nothing else:
// not the account's files, stored conversations or settings.
func (r Route) MayUseServerKey() bool {
	pattern := keyPaths[r.method]
	return pattern != nil && pattern.MatchString(r.path)
}
