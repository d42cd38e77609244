package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"go.uber.org/goleak"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/recorder"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestMain(m *testing.M) {
	removeRoots, err := testenv.TrustTestServers()
	if err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) { removeRoots(); os.Exit(code) }))
}

const (
	chatPath   = "/v1/chat/completions"
	wholeBody  = `{"model":"m","messages":[{"role":"user","content":"Q"}]}`
	streamBody = `{"model":"m","stream":true,"messages":[{"role":"user","content":"Q"}]}`
	twoArms    = `"arms":[{"name":"control"},{"name":"variant","model":"other"}]`
	patience   = 30 * time.Second
)

// site is a proxy with one experiment and a real journal, in front of a provider.
type site struct {
	tb         testing.TB
	url        string // of the experiment
	proxy      *Proxy
	experiment *arms.Experiment
	app        *arms.App
	client     *http.Client
	recorder   *recorder.Recorder
	dir        string
	ended      chan arms.Call

	mu      sync.Mutex
	batches []store.Batch
	log     bytes.Buffer
}

// start takes the experiment's settings as JSON members, and changes to make before serving.
func start(tb testing.TB, settings string, provider http.Handler, changes ...func(*site)) *site {
	tb.Helper()
	return startOver(tb, plainHTTP, settings, provider, changes...)
}

// protocol starts a server. A site speaks the same one to its caller and its provider.
type protocol func(http.Handler) *httptest.Server

var (
	plainHTTP protocol = httptest.NewServer
	protocols          = map[string]protocol{"HTTP": plainHTTP, "HTTPS": httptest.NewTLSServer, "HTTP2": testenv.HTTP2Server}
)

func startOver(tb testing.TB, serve protocol, settings string, provider http.Handler, changes ...func(*site)) *site {
	tb.Helper()
	s := &site{tb: tb, dir: tb.TempDir(), ended: make(chan arms.Call, 5000), experiment: &arms.Experiment{Name: "e", Provider: "own"}}
	if err := json.Unmarshal([]byte("{"+settings+"}"), s.experiment); err != nil {
		tb.Fatal(err)
	}
	s.experiment.SetDefaults()
	s.app = s.experiment.Alone()
	upstreamServer := serve(provider)
	tb.Cleanup(upstreamServer.Close)
	providers := arms.Providers{"own": {URL: upstreamServer.URL}}
	client := upstream.NewClient(providers, func(string) string { return "" })
	tb.Cleanup(client.Close)
	log := slog.New(slog.NewTextHandler(logWriter{s}, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	if s.recorder, err = recorder.Open(s.dir, s, log); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = s.recorder.Close(context.Background()) })
	shadows := NewShadows(upstream.NewClient(providers, func(string) string { return "" }))
	shadows.counted = true
	tb.Cleanup(func() { shadows.Close(tb.Context()) })
	s.proxy = New(Config{
		Shadows: shadows,
		App:     func(name string) *arms.App { return map[string]*arms.App{"e": s.app}[name] },
		Client:  client, Memory: budget.New(budget.DefaultSize), Recorder: s.recorder, Log: log, LinkKey: func() [32]byte { return [32]byte{1} },
		ObserveCall: func(e *arms.Experiment, part arms.Part, shared *arms.Call) {
			c := new(*shared)
			part.Label(c)
			if c.Noted && (e.FixedArm() == nil || c.Preview) { // the recorder marks the call, if any experiment counts it
				s.ended <- *c
			}
		},
	})
	for _, change := range changes {
		change(s)
	}
	e := echo.New()
	e.Any("/x/:app/*", s.proxy.Handle)
	server := serve(e)
	tb.Cleanup(server.Close)
	s.url, s.client = server.URL+"/x/e", server.Client()
	return s
}

type logWriter struct{ *site }

func (w logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

// Write stands in for Postgres.
func (s *site) Write(_ context.Context, _ int64, b *store.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := store.Batch{Open: slices.Clone(b.Open), Calls: slices.Clone(b.Calls)}
	for _, share := range b.Shares {
		if c := share.Record(); c.Ending == arms.Running {
			kept.Open = append(kept.Open, c)
		} else {
			kept.Calls = append(kept.Calls, c)
		}
	}
	s.batches = append(s.batches, kept)
	return nil
}

// stored returns what the journal has delivered.
func (s *site) stored() (open, ended []arms.Call) {
	s.tb.Helper()
	if err := s.recorder.Flush(s.tb.Context()); err != nil {
		s.tb.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.batches {
		open, ended = append(open, b.Open...), append(ended, b.Calls...)
	}
	return open, ended
}

func receive[T any](tb testing.TB, from <-chan T) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		tb.Fatalf("no %T came", value)
	}
	return value
}

func (s *site) nextCall() arms.Call {
	s.tb.Helper()
	return receive(s.tb, s.ended)
}

// reply is a response whose body is closed when the test ends.
type reply struct {
	status int
	header http.Header
	stream io.ReadCloser
	body   string
	err    error
}

// open sends a request like "POST /path", with headers like "Name: value".
func (s *site) open(line, body string, headers ...string) reply {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.tb.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return reply{err: err}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return reply{err: err}
	}
	s.tb.Cleanup(func() { response.Body.Close() })
	return reply{status: response.StatusCode, header: response.Header, stream: response.Body}
}

func (s *site) send(line, body string, headers ...string) reply {
	r := s.open(line, body, headers...)
	if r.err == nil {
		var data []byte
		data, r.err = io.ReadAll(r.stream)
		r.body = string(data)
	}
	return r
}

func (s *site) chat(body string, headers ...string) reply {
	return s.send("POST "+chatPath, body, headers...)
}

// readUntil reads a stream as far as the text.
func (r reply) readUntil(tb testing.TB, text string) {
	tb.Helper()
	var read []byte
	for next := make([]byte, 1); !bytes.HasSuffix(read, []byte(text)); read = append(read, next[0]) {
		if _, err := io.ReadFull(r.stream, next); err != nil {
			tb.Fatalf("%v before %q, after %q", err, text, read)
		}
	}
}

func always(r scripted.Reply) http.Handler {
	return scripted.New(func(scripted.Request) scripted.Reply { return r })
}

// watched is a provider that also hands over each request.
func watched() (http.Handler, chan scripted.Request) {
	requests := make(chan scripted.Request, 100)
	return scripted.New(func(r scripted.Request) scripted.Reply { requests <- r; return scripted.Reply{} }), requests
}

func (*site) Running(context.Context) ([]int64, error) { return nil, nil }

func (*site) WasDeleted(context.Context, int64) (bool, error) { return false, nil }
