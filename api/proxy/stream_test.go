package proxy

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestACallerThatLeavesCancelsTheProvidersCall(t *testing.T) {
	for tokens, last := range []string{"assistant", scripted.Word} {
		cancelled := make(chan bool, 2)
		s := start(t, twoArms, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			always(scripted.Reply{Hang: true, After: tokens}).ServeHTTP(w, r)
			cancelled <- true
		}))
		for running := range int64(2) {
			r := s.open("POST "+chatPath, streamBody)
			r.readUntil(t, last)
			if open, _ := s.stored(); !slices.ContainsFunc(open, func(c arms.Call) bool { return c.ID == r.header.Get(callHeader) }) {
				t.Errorf("the running call is not among %+v", open)
			}
			defer func() {
				r.stream.Close()
				receive(t, cancelled)
				if c := s.nextCall(); c.Ending != arms.Abandoned || c.TTFT.Known != (tokens > 0) || !c.Total.Known || c.InFlight != arms.Some(running) {
					t.Errorf("after %d tokens: %+v", tokens, c)
				}
			}()
		}
	}
}

func TestLeavingAtDoneIsOKAndKeepsTheProvidersConnection(t *testing.T) {
	left, addresses := make(chan bool), make(chan string, 2)
	s := start(t, twoArms, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		always(scripted.Reply{}).ServeHTTP(w, r)
		_ = http.NewResponseController(w).Flush()
		addresses <- r.RemoteAddr
		<-left
	}))
	for range 2 {
		r := s.open("POST "+chatPath, streamBody)
		r.readUntil(t, "[DONE]\n\n")
		r.stream.Close()
		if c := s.nextCall(); c.Ending != arms.OK {
			t.Errorf("ending %s", c.Ending)
		}
		left <- true
		s.waitForCalls(0)
	}
	if first, second := <-addresses, <-addresses; first != second {
		t.Errorf("the calls came from %s and %s", first, second)
	}
}

func (s *site) waitForCalls(active int64) {
	s.tb.Helper()
	for end := time.Now().Add(patience); s.activeCalls() != active; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			s.tb.Fatalf("%d calls are active, want %d", s.activeCalls(), active)
		}
	}
}

func TestNothingIsBuffered(t *testing.T) {
	delivered := make(chan bool)
	s := start(t, twoArms, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Accept-Encoding"); got != "identity" {
			t.Errorf("the provider was offered %q", got)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, part := range []string{"", ": ping\n", `data: {"choices":[{"delta":{"content":"a"}}]}` + "\n\n"} {
			_, _ = io.WriteString(w, part)
			_ = http.NewResponseController(w).Flush()
			<-delivered
		}
		_, _ = io.WriteString(w, "data: [DONE]\n\n")
	}))
	r := s.open("POST "+chatPath, streamBody, "Accept-Encoding: gzip")
	for _, end := range []string{"", "ping\n", "}\n\n"} {
		r.readUntil(t, end)
		delivered <- true
	}
	r.readUntil(t, "[DONE]")
}

func TestAStreamCutShortBreaksTheCallersConnection(t *testing.T) {
	const three = `data: {"choices":[{"delta":{"content":"a"}}]}` + "\n\n"
	for name, end := range map[string]func(){"tidily": func() {}, "abruptly": func() { panic(http.ErrAbortHandler) }} {
		s := start(t, twoArms, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, strings.Repeat(three, 3))
			_ = http.NewResponseController(w).Flush()
			end()
		}))
		r := s.chat(streamBody)
		if c := s.nextCall(); c.Ending != arms.Error || c.FinishReason != "" || !errors.Is(r.err, io.ErrUnexpectedEOF) || r.body != strings.Repeat(three, 3) {
			t.Errorf("closed %s: ending %s, and the caller got %q and %v", name, c.Ending, r.body, r.err)
		}
	}
}

func TestNoStreamIsCutWhenTheFirstChunkComesAtOnce(t *testing.T) {
	s := start(t, twoArms, always(scripted.Reply{OutputTokens: 5, Gap: time.Millisecond}))
	const callers, rounds = 200, 4
	var group sync.WaitGroup
	for i := range callers {
		body := strings.Replace(streamBody, "Q", strings.Repeat("Q", 100*i), 1)
		group.Go(func() {
			for range rounds {
				if r := s.chat(body); r.err != nil || strings.Count(r.body, scripted.Word) != 5 || !strings.HasSuffix(r.body, "[DONE]\n\n") {
					t.Errorf("%v after %q", r.err, r.body)
				}
			}
		})
	}
	group.Wait()
	if _, calls := s.stored(); len(calls) != callers*rounds || slices.ContainsFunc(calls, func(c arms.Call) bool { return c.Ending != arms.OK }) {
		t.Errorf("%d calls were stored, or one is not ok", len(calls))
	}
}

func TestRecordedStreamsReachTheCallerByteForByte(t *testing.T) {
	files, _ := filepath.Glob(testenv.SharedPath(t, "streams/*/*.sse"))
	if len(files) != 40 {
		t.Fatalf("%d recordings", len(files))
	}
	s := start(t, twoArms, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		http.ServeFile(w, r, r.Header.Get("Recording"))
	}))
	paths := map[string]string{
		"openai-chat": chatPath, "openai-completions": "/v1/completions", "openai-responses": "/v1/responses",
		"anthropic": "/v1/messages", "gemini": "/v1beta/models/m:streamGenerateContent?alt=sse",
	}
	for _, file := range files {
		want, _ := os.ReadFile(file)
		r := s.send("POST "+paths[filepath.Base(filepath.Dir(file))], `{"stream":true,"stream_options":{"include_usage":true}}`, "Recording: "+file)
		if c := s.nextCall(); r.err != nil || r.body != string(want) || (c.Ending == arms.OK) == strings.Contains(filepath.Base(file), "error") {
			t.Errorf("%s: %d of %d bytes, %v, ending %s", file, len(r.body), len(want), r.err, c.Ending)
		}
	}
}

// BenchmarkTTFTAgainstTheClients reports how much later a caller sees the first
// token than its record says.
func BenchmarkTTFTAgainstTheClients(b *testing.B) {
	s := start(b, twoArms, always(scripted.Reply{TTFT: 10 * time.Millisecond, OutputTokens: 2, Gap: time.Millisecond}))
	var gaps []float64
	for b.Loop() {
		begun := time.Now()
		r := s.open("POST "+chatPath, streamBody)
		r.readUntil(b, scripted.Word)
		seen := arms.Milliseconds(time.Since(begun))
		_, _ = io.Copy(io.Discard, r.stream)
		gaps = append(gaps, seen.Value-s.nextCall().TTFT.Value)
	}
	slices.Sort(gaps)
	b.ReportMetric(gaps[len(gaps)/2], "median-ms")
	b.ReportMetric(gaps[len(gaps)*99/100], "p99-ms")
}

func (s *site) activeCalls() int64 {
	calls, _ := s.proxy.slots.Held()
	return calls
}
