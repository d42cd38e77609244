// Package scripted is a provider that answers as a script says, in every
// dialect. The demo, the tests and the benchmarks call it in place of a real one.
package scripted

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// Word is the text of every generated token.
const Word = "tok "

// Request is a generation as the provider got it.
type Request struct {
	Dialect string // a dialect.Dialect
	Model   string
	System  string
	Prompt  string // the last user message
	// Results counts the tools' results since that message, also through previous_response_id.
	Results int
	Stream  bool
	Path    string // with the query
	Header  http.Header
	Body    []byte
}

// Reply says how to answer. The zero value gives 20 tokens at once.
type Reply struct {
	// Status, if it is not 0 or 200, is sent with an error after TTFT.
	Status  int
	Message string // of that error, or of the one that Fail sends
	Header  http.Header

	// A stream opens at once with events that hold no token. Its first chunk
	// comes after TTFT, and the others Gap apart. A reply that is not streamed
	// comes when the last chunk would have.
	TTFT, Gap time.Duration

	InputTokens     int // by default a quarter of the body's bytes
	CachedTokens    int // of the input
	OutputTokens    int
	ReasoningTokens int // of the output; they come first
	TokensPerChunk  int

	// ToolCalls come last, each as one chunk and one token more. With any,
	// OutputTokens is 0 by default. The Completions API has none.
	ToolCalls []ToolCall

	// After that many chunks a reply may go silent until the caller leaves
	// (Hang), lose its connection (Cut), or end with an error event (Fail).
	After           int
	Hang, Cut, Fail bool
}

// ToolCall asks the app to run a tool. Arguments is a JSON object, by default an empty one.
type ToolCall struct{ Name, Arguments string }

// New returns a provider. The script is called concurrently.
func New(script func(Request) Reply) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := answer{w: w, done: r.Context().Done(), start: time.Now()}
		route := dialect.Recognise(r.Method, r.URL.EscapedPath()).Refine(r.Header)
		a.dialect = route.Dialect
		if !route.Generation {
			a.serveOther(r)
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 2*arms.MaxBodyBytes))
		request, invalid := dialect.Parse(route, body)
		if err := cmp.Or(err, invalid); err != nil {
			a.refuse(http.StatusBadRequest, err.Error())
			return
		}
		prompt := request.UserPrompt()
		if a.dialect == dialect.Responses && prompt == "" { // the id carries the count, so that the provider keeps no state
			_, _ = fmt.Sscanf(gjson.GetBytes(body, "previous_response_id").Str, "resp_%d_", &a.results)
		}
		a.results += request.ToolResults()
		a.Reply = script(Request{
			Dialect: string(route.Dialect), Model: request.Model, System: request.SystemPrompt(), Prompt: prompt, Results: a.results,
			Stream: request.Stream, Path: r.URL.RequestURI(), Header: r.Header, Body: body,
		})
		a.setDefaults(len(body))
		a.model, a.stream = quote(request.Model), request.Stream
		a.withUsage = !a.stream || gjson.GetBytes(body, "stream_options.include_usage").Bool()
		a.serve()
	})
}

// answer is one reply in progress.
type answer struct {
	Reply
	w         http.ResponseWriter
	done      <-chan struct{}
	start     time.Time
	dialect   dialect.Dialect
	model     string // as JSON
	stream    bool
	withUsage bool
	events    int
	results   int
	nonce     uint64 // makes the reply's ids its own
	words     int    // the tokens of text
}

func (a *answer) setDefaults(bodyBytes int) {
	if a.dialect == dialect.Completions {
		a.ToolCalls = nil
	}
	if len(a.ToolCalls) == 0 {
		a.OutputTokens = cmp.Or(a.OutputTokens, 20)
	}
	a.TokensPerChunk, a.ReasoningTokens = max(1, a.TokensPerChunk), min(a.ReasoningTokens, a.OutputTokens)
	a.words, a.nonce = a.OutputTokens-a.ReasoningTokens, rand.Uint64()
	a.InputTokens, a.OutputTokens = cmp.Or(a.InputTokens, bodyBytes/4), a.OutputTokens+len(a.ToolCalls)
	a.Message = cmp.Or(a.Message, "the script says to fail")
}

func (a *answer) serveOther(r *http.Request) {
	if r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, "/models") {
		a.refuse(http.StatusNotFound, "the scripted provider has only generations and a list of models")
		return
	}
	a.send(http.StatusOK, `{"object":"list","data":[{"id":"scripted","object":"model"}],"models":[{"name":"models/scripted"}]}`)
}

func (a *answer) serve() {
	maps.Copy(a.w.Header(), a.Header)
	if a.Status != 0 && a.Status != http.StatusOK {
		if a.waitUntil(a.TTFT) {
			a.refuse(a.Status, a.Message)
		}
		return
	}
	format := formats[a.dialect]
	if a.stream {
		a.w.Header().Set("Content-Type", "text/event-stream")
		format.open(a)
	}
	chunks := a.chunks()
	for i, c := range chunks {
		if i == a.After && a.breaks() || !a.waitUntil(a.TTFT+time.Duration(i)*a.Gap) {
			return
		}
		if a.stream && c.call != nil {
			format.call(a, *c.call)
		} else if a.stream {
			format.chunk(a, c)
		}
	}
	switch {
	case a.After >= len(chunks) && a.breaks():
	case a.stream:
		format.end(a)
	default:
		a.send(http.StatusOK, format.whole(a))
	}
}

// chunk is the tokens of one event.
type chunk struct {
	text        string
	reasoning   bool
	first, last bool      // of its kind
	call        *toolCall // in place of text
}

// toolCall is a ToolCall as JSON values, with its place among the calls and among all of the reply's blocks.
type toolCall struct {
	id, name, arguments string
	index, block        int
}

func (a *answer) toolCalls() (calls []toolCall) {
	for i, c := range a.ToolCalls {
		id := fmt.Sprintf(`"call_%dn%016x"`, i, a.nonce)
		calls = append(calls, toolCall{id, quote(c.Name), cmp.Or(c.Arguments, "{}"), i, min(1, a.ReasoningTokens) + min(1, a.words) + i})
	}
	return calls
}

// list returns the elements of a JSON array: the text, unless there are only tool calls, and then those.
func (a *answer) list(text string, write func(toolCall) string) string {
	var elements []string
	if text != "" && (a.words > 0 || len(a.ToolCalls) == 0) {
		elements = append(elements, text)
	}
	for _, c := range a.toolCalls() {
		elements = append(elements, write(c))
	}
	return strings.Join(elements, ",")
}

// finish returns the finish reason that fits, as JSON.
func (a *answer) finish(answered, askedTool string) string {
	if len(a.ToolCalls) > 0 {
		return quote(askedTool)
	}
	return quote(answered)
}

func (a *answer) chunks() (all []chunk) {
	for kind, tokens := range []int{a.ReasoningTokens, a.words} {
		for left := tokens; left > 0; left -= a.TokensPerChunk {
			all = append(all, chunk{strings.Repeat(Word, min(left, a.TokensPerChunk)), kind == 0, left == tokens, left <= a.TokensPerChunk, nil})
		}
	}
	for _, c := range a.toolCalls() {
		all = append(all, chunk{call: &c})
	}
	return all
}

func (a *answer) text() string { return strings.Repeat(Word, a.words) }

// breaks carries out the script's fault, and reports whether there was one.
func (a *answer) breaks() bool {
	switch {
	case a.Hang:
		a.flush()
		<-a.done
	case a.Cut:
		a.flush()
		panic(http.ErrAbortHandler)
	case a.Fail && a.stream:
		_, _ = a.w.Write(a.dialect.ErrorEvent(http.StatusInternalServerError, a.Message))
	case a.Fail:
		a.refuse(http.StatusInternalServerError, a.Message)
	}
	return a.Hang || a.Fail
}

// waitUntil goes by the start of the call, so that delays do not add up. It
// reports whether the caller is still there.
func (a *answer) waitUntil(due time.Duration) bool {
	a.flush()
	left := due - time.Since(a.start)
	if left <= 0 {
		return true
	}
	select {
	case <-time.After(left):
		return true
	case <-a.done:
		return false
	}
}

func (a *answer) flush() {
	if a.w.Header().Get("Content-Type") == "text/event-stream" {
		_ = http.NewResponseController(a.w).Flush()
	}
}

func (a *answer) refuse(status int, message string) {
	a.send(status, string(a.dialect.ErrorBody(status, message)))
}

func (a *answer) send(status int, body string) {
	a.w.Header().Set("Content-Type", "application/json")
	a.w.WriteHeader(status)
	_, _ = io.WriteString(a.w, body)
}
