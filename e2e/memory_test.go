//go:build unix

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

const mib = 1 << 20

func needPeakMemory(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("it is long, and reads a process's peak memory as Linux tells it")
	}
}

// expectUnder512MiB checks the most that the process has had resident since it began.
func (p *process) expectUnder512MiB(t *testing.T) {
	t.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err := fmt.Sscan(rest, &kib)
	if t.Logf("the server's memory has peaked at %d MiB", kib>>10); err != nil || kib>>10 >= 512 {
		t.Error("that is too much, or unknown:", err)
	}
}

// post returns the answer's status. It is 0 if the connection broke, as it may when an upload is refused early.
func post(ctx context.Context, url, mediaType string, body []byte) int {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	request.Header.Set("Content-Type", mediaType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

// postAtOnce counts the answers by status.
func postAtOnce(ctx context.Context, n int, url, mediaType string, body []byte) map[int]int {
	statuses, counts := make(chan int), map[int]int{}
	for range n {
		go func() { statuses <- post(ctx, url, mediaType, body) }()
	}
	for range n {
		counts[<-statuses]++
	}
	return counts
}

// stall sends the start of a body that is declared to be of the largest size, and no more.
func stall(t *testing.T, p *process, path string, start []byte) {
	t.Helper()
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(p.url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { connection.Close() })
	fmt.Fprintf(connection, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", path, 64*mib)
	_, _ = connection.Write(start) // which the server may refuse
}

func tinyRows(rows int) []byte { return []byte("arm,total_ms\n" + strings.Repeat("a,100\n", rows)) }

func promptOf(size int) []byte {
	return fmt.Appendf(nil, `{"model":"m","messages":[{"role":"user","content":"%s"}]}`, strings.Repeat("x", size))
}

// export has so many calls of the experiment "flood", each with nine attributes.
func export(spans, promptBytes int) []byte {
	traces := ptrace.NewTraces()
	list := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	prompt := strings.Repeat("x", promptBytes)
	for i := range spans {
		span := list.AppendEmpty()
		span.SetTraceID(pcommon.TraceID{1, byte(i), byte(i >> 8), byte(i >> 16)})
		span.SetSpanID(pcommon.SpanID{1})
		span.SetStartTimestamp(1.7e18)
		span.SetEndTimestamp(1.7e18 + 1e9)
		for _, pair := range [][2]string{
			{"gen_ai.operation.name", "chat"}, {"feature_flag.key", "flood"}, {"feature_flag.result.variant", "a"}, {"gen_ai.request.model", "m"},
			{"gen_ai.input.messages", prompt}, {"tailgate.tag.region", "eu"}, {"user.id", "u"}, {"server.address", "p"}, {"gen_ai.provider.name", "p"},
		} {
			span.Attributes().PutStr(pair[0], pair[1])
		}
	}
	body, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	return body
}

// serveTwoApps has an app "flood", whose provider never answers, and an app "quiet".
func serveTwoApps(t *testing.T) *site {
	needPeakMemory(t)
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	quick := httptest.NewServer(scripted.New(func(scripted.Request) scripted.Reply { return scripted.Reply{} }))
	t.Cleanup(hung.Close)
	t.Cleanup(quick.Close)
	dir := t.TempDir()
	writeFile(t, dir, "tailgate.yaml", fmt.Sprintf(`
providers: {hung: {url: %q}, quick: {url: %q}}
experiments:
  - {name: flood, provider: hung, arms: [{name: a}, {name: b, system_append: Be brief.}]}
  - {name: quiet, provider: quick, arms: [{name: a}, {name: b, system_append: Be brief.}]}`, hung.URL, quick.URL))
	s := &site{t: t, process: serve(t, dir, nil, "--database-url", testenv.DatabaseURL(t))}
	t.Cleanup(func() { s.stop(syscall.SIGKILL) }) // there is no need to store it all
	return s
}

func (s *site) expectQuietAppServed() {
	s.t.Helper()
	for _, size := range []int{8 << 10, mib} {
		if status := post(s.t.Context(), s.url+"/x/quiet/v1/chat/completions", "application/json", promptOf(size)); status != http.StatusOK {
			s.t.Errorf("another app's prompt of %d bytes got %d", size, status)
		}
	}
}

func TestSideWorkOfAnySizeAndNumberStaysWithinTheBudget(t *testing.T) {
	s := serveTwoApps(t)
	const calls, traces = "/api/v1/experiments/flood/calls", "/v1/traces"
	longRow := fmt.Sprintf(`{"arm":"a","total_ms":100,"tags":{"a":%[1]q,"b":%[1]q,"c":%[1]q}},`, strings.Repeat("x", 200))
	for _, c := range []struct {
		name, path, mediaType string
		requests              int
		body                  []byte
	}{
		{"CSV of tiny rows", calls, "text/csv", 40, tinyRows(100_000)},
		{"arrays of the largest size", calls, "application/json", 6, []byte("[" + strings.TrimSuffix(strings.Repeat(longRow, 100_000), ",") + "]")},
		{"exports near every limit", traces, "application/x-protobuf", 8, export(99_000, 330)},
	} {
		answers := make(chan map[int]int, 1)
		go func() { answers <- postAtOnce(t.Context(), c.requests, s.url+c.path, c.mediaType, c.body) }()
		waitUntil(t, "the work has begun", func() bool {
			return len(answers) > 0 || !strings.Contains(s.get("/metrics"), "tailgate_budget_side_bytes 0\n")
		})
		s.expectQuietAppServed()
		statuses := <-answers
		t.Logf("%d %s, of %d KiB: %v", c.requests, c.name, len(c.body)>>10, statuses)
		if statuses[http.StatusOK] == 0 || statuses[http.StatusOK]+statuses[http.StatusServiceUnavailable]+statuses[0] != c.requests {
			t.Error("some must be taken, and the rest told to come again")
		}
		s.expectUnder512MiB(t)
		s.await("/metrics", "tailgate_budget_side_bytes 0\n")
	}
}

func TestOneAppCannotStarveAnother(t *testing.T) {
	const path = "/x/flood/v1/chat/completions"
	for name, hog := range map[string]func(*site){
		"stalled uploads": func(s *site) {
			for _, sent := range []int{5 * mib, 300 << 10, 1} {
				for range 37 {
					stall(s.t, s.process, path, make([]byte, sent))
				}
			}
		},
		"a hung provider": func(s *site) {
			var calls sync.WaitGroup
			s.t.Cleanup(calls.Wait)
			for size, n := range map[int]int{60 * mib: 3, 500 << 10: 400} {
				calls.Go(func() { postAtOnce(s.t.Context(), n, s.url+path, "application/json", promptOf(size)) })
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := serveTwoApps(t)
			hog(s)
			s.await("/metrics", `tailgate_refusals_total{name="flood",work="proxy"}`)
			for range 10 {
				s.expectQuietAppServed()
			}
			if status := post(t.Context(), s.url+"/api/v1/experiments/quiet/calls", "text/csv", tinyRows(1000)); status != http.StatusOK {
				t.Errorf("another app's records got %d", status)
			}
			s.expectUnder512MiB(t)
		})
	}
}
