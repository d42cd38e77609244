package dialect

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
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
	for _, a := range apis {
		r := Route{Dialect: a.name, Generation: method == http.MethodPost, method: method, path: path}
		if a.generates(&r, strings.TrimSuffix(path, "/")) {
			return r
		}
	}
	return Route{Dialect: apis[0].name, method: method, path: path}.resembling(path, nil)
}

// Refine improves the guess for a path, such as /v1/models, that several APIs have.
func (r Route) Refine(header http.Header) Route {
	if r.Generation {
		return r
	}
	return r.resembling("", header)
}

func (r Route) resembling(path string, header http.Header) Route {
	r.Dialect = firstAPI(func(a *api) bool { return a.resembles != nil && a.resembles(path, header) }, r.Dialect.api()).name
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
	http.MethodGet:  regexp.MustCompile(keyPrefix + `/models(/[^/]+)?/?$`),
	http.MethodPost: regexp.MustCompile(keyPrefix + `/(` + postKeyPaths() + `)/?$`),
}

func postKeyPaths() string {
	patterns := make([]string, len(apis))
	for i, a := range apis {
		patterns[i] = a.keyPaths
	}
	return strings.Join(patterns, "|")
}

// KeyHeader says where the API at a host expects a key, given the caller's own header.
func (r Route) KeyHeader(from http.Header, host string) (name, prefix string) {
	return r.Dialect.api().keyHeader(from, r.path, host)
}

// MayUseServerKey reports whether the request is a generation, an embedding, a
// token count or a model list. A key that the server holds opens nothing else:
// not the account's files, stored conversations or settings.
func (r Route) MayUseServerKey() bool {
	pattern := keyPaths[r.method]
	return pattern != nil && pattern.MatchString(r.path)
}
