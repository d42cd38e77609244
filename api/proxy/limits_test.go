package proxy

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/scripted"
)

func zipped(text string) string {
	var out strings.Builder
	z := gzip.NewWriter(&out)
	_, _ = io.WriteString(z, text)
	z.Close()
	return out.String()
}

func padded(size int) string { return `{"x":"` + strings.Repeat("x", size-len(`{"x":""}`)) + `"}` }

func TestBadRequestsAreRefusedUnsentAndUnrecorded(t *testing.T) {
	provider, requests := watched()
	s := start(t, twoArms, provider, func(s *site) { s.proxy.limits.bodyBytes = 1 << 20 })
	for _, c := range []struct {
		path, body, header string
		status             int
		message            string
	}{
		{"x" + chatPath, wholeBody, "", 404, `no app or experiment named "ex"`},
		{"/v1/%2e%2e/admin", "", "", 400, "must stay under"},
		{chatPath, `{"model":`, "", 400, "not valid JSON"},
		{chatPath, `{"a":` + strings.Repeat("[", 200), "", 400, "128 levels"},
		{chatPath, padded(1<<20 + 1), "", 413, "limit of 1 MiB"},
		{chatPath, zipped(padded(8 << 20)), "Content-Encoding: gzip", 413, "limit of 1 MiB"},
		{chatPath, zipped(wholeBody)[:30], "Content-Encoding: gzip", 400, "cannot be read"},
		{chatPath, wholeBody, "Content-Encoding: br", 415, "gzip, deflate or zstd"},
		{"/v1/responses", "", "Sec-WebSocket-Key: k", 400, "WebSocket"},
	} {
		r := s.send("POST "+c.path, c.body, cmp.Or(c.header, "Accept: */*"))
		if message := gjson.Get(r.body, "error.message").Str; r.status != c.status || !strings.HasPrefix(message, "tailgate: ") || !strings.Contains(message, c.message) {
			t.Errorf("want %d %q, got %d %s %v", c.status, c.message, r.status, r.body, r.err)
		}
	}
	if _, calls := s.stored(); len(calls)+len(requests) > 0 {
		t.Errorf("%d calls were recorded and %d sent", len(calls), len(requests))
	}
}

func TestABodyAtTheLimitArrivesWholeHoweverItIsSent(t *testing.T) {
	provider, requests := watched()
	s := start(t, `"arms":[{"name":"a"}]`, provider, func(s *site) { s.proxy.limits.bodyBytes = 1 << 20 })
	body := padded(1 << 20)
	s.chat(body)
	s.chat(zipped(body), "Content-Encoding: gzip")
	_, _ = fmt.Fprintf(s.dial("Transfer-Encoding: chunked"), "%x\r\n%s\r\n0\r\n\r\n", len(body), body)
	for range 3 {
		if r := receive(t, requests); string(r.Body) != body || r.Header.Get("Content-Encoding") != "" {
			t.Errorf("the provider got %d bytes and %v", len(r.Body), r.Header)
		}
	}
}

// dial sends the head of a chat request, and leaves the rest to the test.
func (s *site) dial(header string) net.Conn {
	address, _ := url.Parse(s.url + chatPath)
	connection, err := net.Dial("tcp", address.Host)
	if err != nil {
		s.tb.Fatal(err)
	}
	s.tb.Cleanup(func() { connection.Close() })
	_ = connection.SetDeadline(time.Now().Add(patience))
	fmt.Fprintf(connection, "POST %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n", address.Path, header)
	return connection
}

func statusLine(connection net.Conn) string {
	line, _ := bufio.NewReader(connection).ReadString('\n')
	return line
}

func TestABodyOfUnknownLengthIsHeldToTheLimit(t *testing.T) {
	s := start(t, twoArms, always(scripted.Reply{}), func(s *site) { s.proxy.limits.bodyBytes = 16 << 10 })
	connection, body := s.dial("Transfer-Encoding: chunked"), padded(16<<10+1)
	fmt.Fprintf(connection, "%x\r\n%s\r\n0\r\n\r\n", len(body), body)
	if line := statusLine(connection); !strings.Contains(line, "413") {
		t.Errorf("got %q", line)
	}
}

func TestADeclaredLengthPastTheLimitIsRefusedWithoutTheBody(t *testing.T) {
	s := start(t, twoArms, always(scripted.Reply{}))
	if line := statusLine(s.dial(fmt.Sprint("Content-Length: ", arms.MaxBodyBytes+1))); !strings.Contains(line, "413") {
		t.Errorf("got %q", line)
	}
}

func TestCallsPastTheLimitOfNumberOrMemoryAreAskedToWait(t *testing.T) {
	s := start(t, twoArms, always(scripted.Reply{}), func(s *site) {
		s.proxy.slots, s.proxy.limits.bodyBytes, s.proxy.config.Memory = budget.New(2), 1<<20, budget.New(200<<10)
		s.proxy.config.Memory.Claim(t.Context(), budget.Calls, "e").Overdraw(50 << 10) // as other calls would
	})
	busy := func(r reply) bool {
		return r.status == http.StatusServiceUnavailable && r.header.Get("Retry-After") != ""
	}
	held := s.dial("Content-Length: 50000")
	s.waitForCalls(1)
	if r := s.chat(wholeBody); !busy(r) {
		t.Errorf("a second call: %+v", r)
	}
	held.Close()
	s.waitForCalls(0)
	if r := s.chat(padded(70 << 10)); !busy(r) {
		t.Errorf("a body with no room: %+v", r)
	}
	s.waitForCalls(0)
	if r := s.chat(zipped(padded(2<<20)), "Content-Encoding: gzip"); r.status != http.StatusRequestEntityTooLarge {
		t.Errorf("a body that swells past the limit needed memory: %+v", r)
	}
	for range 10 {
		s.waitForCalls(0)
		if r := s.chat(padded(10 << 10)); r.status != http.StatusOK {
			t.Fatalf("memory was not given back: %+v", r)
		}
	}
}

func impatient(s *site) { s.proxy.limits.silence = 200 * time.Millisecond }

func TestACallerThatStopsSendingIsLetGo(t *testing.T) {
	for _, change := range []func(*site){impatient, func(s *site) { s.proxy.limits.upload = 100 * time.Millisecond }} {
		s := start(t, twoArms, always(scripted.Reply{}), change)
		if line := statusLine(s.dial("Content-Length: 100")); !strings.Contains(line, "408") {
			t.Errorf("got %q", line)
		}
	}
}

func TestACallerThatStopsReadingIsLetGo(t *testing.T) {
	s := start(t, twoArms, always(scripted.Reply{OutputTokens: 8 << 20, TokensPerChunk: 1 << 12}), impatient)
	_, _ = io.WriteString(s.dial(fmt.Sprint("Content-Length: ", len(streamBody))), streamBody)
	if c := s.nextCall(); c.Ending != arms.Abandoned {
		t.Errorf("ending %s", c.Ending)
	}
	s.waitForCalls(0)
}

func TestASlowProviderIsNotTakenForASilentCaller(t *testing.T) {
	s := start(t, twoArms, always(scripted.Reply{TTFT: 1200 * time.Millisecond}), func(s *site) { s.proxy.limits.silence = time.Second })
	if r := s.chat(streamBody); r.err != nil || s.nextCall().Ending != arms.OK {
		t.Errorf("%+v", r)
	}
}

func TestNoKeyPromptOrReplyIsKept(t *testing.T) {
	const secret = "MARKED"
	replies := map[string]scripted.Reply{
		"ok": {}, "status": {Status: 401, Message: secret}, "event": {Fail: true, After: 1, Message: secret}, "cut": {Cut: true},
		"redirect": {Status: 302, Header: http.Header{"Location": {"/" + secret}}},
	}
	s := start(t, twoArms, scripted.New(func(r scripted.Request) scripted.Reply { return replies[r.Header.Get("Fault")] }))
	for _, path := range []string{chatPath, "/v1/completions", "/v1/responses", "/v1/messages", "/v1beta/models/m:streamGenerateContent", "/v1beta/models/m:generateContent"} {
		for fault := range replies {
			for _, rest := range []string{`"stream":true}`, `"stream":false}`, secret} {
				s.send("POST "+path+"?key="+secret, `{"messages":[{"role":"system","content":"MARKED"}],"input":"MARKED",`+rest, "Authorization: Bearer "+secret, "Fault: "+fault)
			}
		}
	}
	var kept strings.Builder
	files, _ := filepath.Glob(filepath.Join(s.dir, "*"))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		kept.Write(data)
	}
	_, calls := s.stored()
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprint(&kept, calls, s.log.String())
	if len(calls) != 60 || s.log.Len() == 0 || strings.Contains(kept.String(), secret) || strings.Contains(kept.String(), scripted.Word) {
		t.Errorf("%d calls; the log holds:\n%s", len(calls), &s.log)
	}
}
