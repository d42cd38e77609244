// Package dialect knows the providers' APIs: which one a path belongs to, where
// a request keeps its model and prompt, what in a reply is a token, a count or an
// ending, and how each API words an error.
//
// All that is particular to an API is one value of type api, in a file named
// for it. The other files are the same for every API.
package dialect

import (
	"net/http"

	"github.com/tailgate-ab/tailgate/arms"
)

// Dialect is one API for generating text.
type Dialect string

// apis is the table of dialects. Where two fit a path or a body, the earlier is
// taken, and where none does, the first.
var apis = []*api{&chat, &responses, &completions, &anthropic, &gemini}

// api describes a dialect. A function marked optional may be nil.
type api struct {
	name Dialect
	routing
	requests
	replies
	client
}

// routing says which requests are the API's.
type routing struct {
	// generates reports whether a path, less any final slash, is that of a
	// generation, and notes in the route what else the path says.
	generates func(r *Route, path string) bool
	// resembles (optional) claims any other request by its path or its header.
	resembles func(path string, header http.Header) bool
	// keyPaths is a pattern for the ends of the POST paths that a server's key may open.
	keyPaths  string
	keyHeader func(from http.Header, path, host string) (name, prefix string)
}

// requests says how the API's requests are read and changed.
type requests struct {
	// turns and system name the fields of the conversation and the system prompt.
	turns, system string
	// proto is true when snake_case and lowerCamelCase names are alike.
	proto bool
	// batch is true when turns holds prompts that each stand alone.
	batch bool
	// pathOnly is true when the body never names the model or asks for a stream.
	pathOnly bool
	// usageOnRequest is true when a stream has token counts only if it asks for them.
	usageOnRequest bool
	// describe (optional) fills in the facts that the API keeps in its own way.
	describe func(r *Request)
	// systemValue (optional) wraps a string as a system prompt, where one is no bare string.
	systemValue func(text []byte) []byte
	// addSystem (optional) places a new system prompt, where no field holds one.
	addSystem func(e *Edit, text string)
	// refuses (optional) reports whether the request cannot take the arm's changes.
	refuses func(r *Request, arm *arms.Arm) bool
}

// replies says how the API's replies are read, and how its errors are written.
type replies struct {
	// read takes an event or a whole reply.
	read func(m *Meter)
	// count adds to the input and the output what the API counts apart from them.
	count func(m *Meter, c *arms.Call)
	// wholeReasoning is true when reasoning is streamed as it is billed, not as a summary.
	wholeReasoning bool
	errorBody      func(status int, message []byte) []byte
	// errorEvent (optional) frames an error inside a stream, where a data line is not enough.
	errorEvent func(status int, message []byte) []byte
}

// client is what it takes to make a request as the API's own SDK would.
type client struct {
	// question is a body around one user message.
	question string
	// textPart is a part of a message around a string.
	textPart string
	// systemPaths are the dotted paths at which a body may hold its system prompt.
	systemPaths []string
	// ownField is a field by which a body is known to be the API's.
	ownField string
	// servedAt (optional) reports whether a base URL is known to be the API's.
	servedAt func(baseURL string) bool
	// path returns what is added to the base URL, with any query.
	path   func(baseURL, model string, stream bool) (string, error)
	header http.Header
}

// All lists the dialects.
func All() []Dialect {
	all := make([]Dialect, len(apis))
	for i, a := range apis {
		all[i] = a.name
	}
	return all
}

func (d Dialect) api() *api { return firstAPI(func(a *api) bool { return a.name == d }, apis[0]) }

func firstAPI(fits func(*api) bool, otherwise *api) *api {
	for _, a := range apis {
		if fits(a) {
			return a
		}
	}
	return otherwise
}
