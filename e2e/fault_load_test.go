//go:build unix

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// ledger is a provider and its clients, who each keep their own books. Every
// call has a number, which is both its prompt and its unit.
type ledger struct {
	dir    string
	server atomic.Pointer[process]
	client http.Client
	sent   atomic.Int64

	mu       sync.Mutex
	reached  map[string]int  // by the provider's count
	streamed map[string]bool // to the very end, by the client's
}

// newLedger starts a server whose provider gives each call the reply for its
// number. One arm reaches it by HTTP/1.1, and the other by HTTPS and HTTP/2.
func newLedger(t *testing.T, reply func(number int) scripted.Reply, flags ...string) *ledger {
	testenv.NeedTrustedTestServers(t)
	l := &ledger{dir: t.TempDir(), reached: map[string]int{}, streamed: map[string]bool{}}
	l.client.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	provider := scripted.New(func(request scripted.Request) scripted.Reply {
		l.mu.Lock()
		l.reached[request.Prompt]++
		l.mu.Unlock()
		number, _ := strconv.Atoi(request.Prompt)
		return reply(number)
	})
	plain, hosted := httptest.NewServer(provider), testenv.HTTP2Server(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 {
			t.Errorf("a call came by %s", r.Proto)
		}
		provider.ServeHTTP(w, r)
	}))
	t.Cleanup(plain.Close)
	t.Cleanup(hosted.Close)
	writeFile(t, l.dir, "tailgate.yaml", fmt.Sprintf(`
providers:
  plain: {url: %q}
  hosted: {url: %q, auth: none}
experiments:
  - name: faults
    provider: plain
    arms: [{name: control}, {name: concise, provider: hosted, system_append: Be brief.}]
  - {name: flood, provider: plain, arms: [{name: a}, {name: b}]}
`, plain.URL, hosted.URL))
	l.server.Store(serve(t, l.dir, nil, flags...))
	return l
}

// call makes the next call and reports whether it was answered in full. Every third is not streamed.
func (l *ledger) call(ctx context.Context) bool { return l.callThrough(ctx, l.server.Load()) }

func (l *ledger) callThrough(ctx context.Context, server *process) bool {
	number := l.sent.Add(1)
	unit, stream := strconv.FormatInt(number, 10), number%3 != 0
	body := fmt.Sprintf(`{"model":"m","stream":%t,"messages":[{"role":"user","content":%q}]}`, stream, unit)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.url+"/x/faults/v1/chat/completions", strings.NewReader(body))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Tailgate-Unit": {unit}}
	response, err := l.client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	whole := err == nil && bytes.Contains(answer, []byte(`"stop"`))
	if whole && stream {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.streamed[unit] = true
	}
	return whole
}

// load keeps so many clients calling until stop, which lets their calls finish.
// Only the calls of a server that was killed may fail.
func (l *ledger) load(t *testing.T, clients int) (answered *atomic.Int64, stop func()) {
	answered = new(atomic.Int64)
	var stopped atomic.Bool
	var running sync.WaitGroup
	for range clients {
		running.Go(func() {
			for !stopped.Load() {
				server := l.server.Load()
				if l.callThrough(t.Context(), server) {
					answered.Add(1)
					continue
				}
				if !server.killed.Load() && t.Context().Err() == nil {
					t.Error("a call failed, and its server was not killed")
				}
				time.Sleep(20 * time.Millisecond) // do not spin on a dead server
			}
		})
	}
	stop = func() { stopped.Store(true); running.Wait() }
	t.Cleanup(stop)
	return answered, stop
}

func (l *ledger) arrivals() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.reached)
}

// reconcile holds the stored calls against both books, and counts them by ending.
func (l *ledger) reconcile(t *testing.T) map[arms.Ending]int {
	t.Helper()
	endings, missing := l.reconcileStored(t)
	if missing > 0 {
		t.Errorf("%d calls reached the provider and are not stored, or not as they ended", missing)
	}
	return endings
}

func (l *ledger) reconcileStored(t *testing.T) (endings map[arms.Ending]int, missing int) {
	t.Helper()
	server := l.server.Load()
	waitUntil(t, "the journal is stored", func() bool {
		return server.run(t, "report", "faults").code == 0 && l.metric(t, "tailgate_calls_in_flight")+l.metric(t, "tailgate_journal_depth") == 0
	})
	stored, endings := map[string]arms.Ending{}, map[arms.Ending]int{}
	for _, call := range parseCalls(t, server.run(t, "export", "faults").expect(t, 0).stdout) {
		if stored[call.Unit] != "" {
			t.Errorf("call %s is stored twice", call.Unit)
		}
		stored[call.Unit] = call.Ending
		endings[call.Ending]++
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for unit, times := range l.reached {
		if times != 1 {
			t.Errorf("call %s reached the provider %d times", unit, times)
		}
		if stored[unit] == "" || l.streamed[unit] && stored[unit] != arms.OK {
			missing++
		}
	}
	for unit, ending := range stored {
		if l.reached[unit] == 0 && ending == arms.OK {
			t.Errorf("call %s is stored as ok, and never reached the provider", unit)
		}
	}
	t.Logf("the provider saw %d calls, and %d are stored: %v", len(l.reached), len(stored), endings)
	return endings, missing
}

// metric reads one of the server's metrics that has no labels.
func (l *ledger) metric(t *testing.T, name string) (value float64) {
	t.Helper()
	response, err := l.client.Get(l.server.Load().url + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		t.Fatalf("metric %s: %v", name, err)
	}
	return value
}
