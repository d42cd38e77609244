package upstream

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	chatPath   = "/v1/chat/completions"
	streamBody = `{"model":"m","stream":true,"messages":[]}`
	usageBody  = `{"model":"m","stream":true,"stream_options":{"include_usage":true}}`
	wholeBody  = `{"model":"m","messages":[]}`

	role     = `data: {"choices":[{"delta":{"role":"assistant","content":""}}],"usage":null}` + "\n\n"
	thought  = `data: {"choices":[{"delta":{"reasoning":"hm"}}],"usage":null}` + "\n\n"
	word     = `data: {"choices":[{"delta":{"content":"a"}}],"usage":null}` + "\n\n"
	finish   = `data: {"choices":[{"delta":{},"finish_reason":"stop"}],"usage":null}` + "\n\n"
	usage37  = `data: {"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":37}}` + "\n\n"
	done     = "data: [DONE]\n\n"
	comment  = ": ping\n\n"
	answered = `{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":5,"completion_tokens":37}}`
)

// testClient is a client with one experiment, whose provider is named "own".
type testClient struct {
	*Client
	tb         testing.TB
	experiment *arms.Experiment
	from       Caller
	memory     *budget.Budget
}

func newTestClient(tb testing.TB, providers arms.Providers, env map[string]string) *testClient {
	client := NewClient(providers, func(name string) string { return env[name] })
	tb.Cleanup(client.Close)
	return &testClient{Client: client, tb: tb, memory: budget.New(budget.DefaultSize), experiment: &arms.Experiment{Name: "e", Provider: "own", Arms: []arms.Arm{{Name: "a"}}}}
}

// serve starts a provider on loopback.
func serve(tb testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL
}

func served(tb testing.TB, handler http.HandlerFunc) *testClient {
	return newTestClient(tb, arms.Providers{"own": {URL: serve(tb, handler)}}, nil)
}

func (b *testClient) prepare(path, body string) (*Call, error) {
	b.tb.Helper()
	request, err := dialect.Parse(dialect.Recognise(http.MethodPost, path), []byte(body))
	if err != nil {
		b.tb.Fatal(err)
	}
	from := b.from
	from.Memory = b.memory.Claim(b.tb.Context(), budget.Calls, "e")
	return b.Prepare(b.experiment, b.experiment.Control(), request, from)
}

func (b *testClient) held() int64 {
	calls, _ := b.memory.Held()
	return calls
}

// outcome is all that a call left behind. It is the call's listener.
type outcome struct {
	arms.Call
	Result
	status   int
	header   http.Header
	body     bytes.Buffer
	ends     int
	reported []arms.Maybe[float64] // first_answer at each Token
	onWrite  func(part []byte) error
}

func (o *outcome) Head(status int, header http.Header) { o.status, o.header = status, header }
func (o *outcome) Token(c *arms.Call)                  { o.reported = append(o.reported, c.FirstAnswer) }
func (o *outcome) End(c *arms.Call)                    { o.Call, o.ends = *c, o.ends+1 }

func (o *outcome) Write(part []byte, _ bool) error {
	if o.body.Write(part); o.onWrite != nil {
		return o.onWrite(part)
	}
	return nil
}

func (b *testClient) call(path, body string) *outcome {
	b.tb.Helper()
	return b.follow(context.Background(), path, body, new(outcome))
}

func (b *testClient) follow(ctx context.Context, path, body string, o *outcome) *outcome {
	b.tb.Helper()
	call, err := b.prepare(path, body)
	if err != nil {
		b.tb.Fatal(err)
	}
	if o.Result = call.Do(ctx, o); o.ends != 1 || o.Check() != nil {
		b.tb.Fatalf("the call ended %d times: %v", o.ends, o.Check())
	}
	return o
}

// cue is what one read of a reply gives, so many milliseconds into the call.
type cue struct {
	ms   int
	text string
	err  error
}

const never = 1 << 30

// playback is a transport with no network, so that it can run on a fake clock.
type playback struct {
	status int
	kind   string
	cues   []cue
	ctx    context.Context
	start  time.Time
	closed time.Duration
}

func played(tb testing.TB, cues ...cue) (*testClient, *playback) {
	b := newTestClient(tb, arms.Providers{"own": {URL: "http://provider.invalid"}}, nil)
	p := &playback{status: http.StatusOK, kind: "text/event-stream; charset=utf-8", cues: cues}
	b.providers["own"].transport.pooled.RegisterProtocol("http", p)
	return b, p
}

func (p *playback) RoundTrip(r *http.Request) (*http.Response, error) {
	_, _ = io.Copy(io.Discard, r.Body)
	p.ctx, p.start = r.Context(), time.Now()
	return &http.Response{StatusCode: p.status, Header: http.Header{"Content-Type": {p.kind}}, Body: p, ContentLength: -1}, nil
}

func (p *playback) Read(into []byte) (int, error) {
	if len(p.cues) == 0 {
		return 0, io.EOF
	}
	next := &p.cues[0]
	if wait := time.Until(p.start.Add(time.Duration(next.ms) * time.Millisecond)); wait > 0 {
		select {
		case <-time.After(wait):
		case <-p.ctx.Done():
			return 0, p.ctx.Err()
		}
	}
	n := copy(into, next.text)
	if next.text = next.text[n:]; next.text != "" {
		return n, nil
	}
	p.cues = p.cues[1:]
	return n, next.err
}

func (p *playback) Close() error { p.closed = time.Since(p.start); return nil }

func at(ms int, events ...string) cue { return cue{ms: ms, text: strings.Join(events, "")} }

func sendEvents(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, strings.Join(events, ""))
	_ = http.NewResponseController(w).Flush()
}

func sendJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func show[T int64 | float64](values ...arms.Maybe[T]) string {
	texts := make([]string, len(values))
	for i, value := range values {
		text, _ := value.MarshalJSON()
		texts[i] = strings.Replace(string(text), "null", "-", 1)
	}
	return strings.Join(texts, " ")
}
