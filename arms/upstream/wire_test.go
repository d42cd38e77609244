package upstream

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

type compressor interface {
	io.WriteCloser
	Flush() error
}

func TestACompressedStreamIsReadAsItComes(t *testing.T) {
	for encoding, compress := range map[string]func(io.Writer) compressor{
		"gzip":    func(w io.Writer) compressor { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) compressor { return zlib.NewWriter(w) },
		"zstd":    func(w io.Writer) compressor { z, _ := zstd.NewWriter(w); return z },
	} {
		seen := make(chan string, 10)
		b := served(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", encoding)
			w.Header().Set("Content-Type", "text/event-stream")
			z := compress(w)
			defer z.Close()
			_, _ = io.WriteString(z, word)
			_ = z.Flush()
			sendEvents(w)
			for <-seen != word {
				continue
			}
			_, _ = io.WriteString(z, finish+usage37+done)
		})
		o := b.follow(t.Context(), chatPath, streamBody, &outcome{onWrite: func(part []byte) error { seen <- string(part); return nil }})
		if o.Ending != arms.OK || !o.OutputTokens.Known || o.body.String() != word+finish+done || o.header.Get("Content-Encoding") != "" {
			t.Errorf("%s: ending %s, and the caller got %v %q", encoding, o.Ending, o.header, &o.body)
		}
	}
}

func TestAnUnknownEncodingIsPassedOnUnreadAndIsNoSuccess(t *testing.T) {
	b := served(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "br")
		sendEvents(w, "opaque")
	})
	if o := b.call(chatPath, streamBody); o.Ending != arms.Error || o.Cut || o.TTFT.Known || o.body.String() != "opaque" || o.header.Get("Content-Encoding") != "br" {
		t.Errorf("ending %s, and the caller got %v %q", o.Ending, o.header, &o.body)
	}
}

func TestLongRepliesArriveWholeWithOrWithoutMemoryToReadThem(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	for memory, read := range map[int64]bool{budget.DefaultSize: true, 1 << 20: false} {
		for kind, reply := range map[string]string{
			"text/event-stream": role + `data: {"choices":[{"delta":{"content":"` + long + `"}}],"usage":{"completion_tokens":1}}` + "\n\n" + finish + done,
			"application/json":  `{"text":"` + long + `",` + answered[1:],
		} {
			b, provider := played(t, at(0, reply))
			b.memory, provider.kind = budget.New(memory), kind
			b.memory.Claim(t.Context(), budget.Calls, "e").Overdraw(1 << 20) // as other calls would
			o := b.call(chatPath, usageBody)
			// Of a stream only the long event goes unread, and its finish reason is seen.
			finished := read || kind == "text/event-stream"
			if (o.Ending == arms.OK) != finished || o.Cut || o.OutputTokens.Known != read || o.body.String() != reply || b.held() != 1<<20 {
				t.Errorf("%s in %d bytes: ending %s, %s tokens, %d of %d bytes, %d held", kind, memory, o.Ending, show(o.OutputTokens), o.body.Len(), len(reply), b.held())
			}
		}
	}
}

func TestTLSIsVerifiedAndSpeaksHTTP2(t *testing.T) {
	body := `{"stream":true,"stream_options":{"include_usage":true},"x":"` + strings.Repeat("x", 1<<20) + `"}`
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got, _ := io.ReadAll(r.Body); r.ProtoMajor == 2 && string(got) == body {
			sendEvents(w, word, finish, done)
		}
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	b := newTestClient(t, arms.Providers{"own": {URL: server.URL}}, nil)
	if o := b.call(chatPath, body); o.Ending != arms.Error || !strings.Contains(o.Problem, "is not trusted") {
		t.Errorf("an unknown authority: %s, %s", o.Ending, o.Problem)
	}
	b = newTestClient(t, arms.Providers{"own": {URL: server.URL}}, nil)
	b.trust(server)
	o := b.follow(t.Context(), chatPath, body, &outcome{onWrite: func([]byte) error {
		if held := b.held(); held != 0 {
			t.Errorf("the stream holds %d bytes of its request", held)
		}
		return nil
	}})
	if o.Ending != arms.OK || !o.TTFT.Known {
		t.Errorf("ending %s: %s", o.Ending, o.Problem)
	}
}

func TestProxyVariablesAreHonoured(t *testing.T) {
	asked := make(chan string, 1)
	forward := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.RequestURI
		sendJSON(w, http.StatusForbidden, "")
	})
	for _, c := range []struct{ variable, url, want string }{
		{"http_proxy", "http://provider.invalid", "POST http://provider.invalid" + chatPath},
		{"HTTPS_PROXY", "https://provider.invalid", "CONNECT provider.invalid:443"},
	} {
		newTestClient(t, arms.Providers{"own": {URL: c.url}}, map[string]string{c.variable: forward}).call(chatPath, wholeBody)
		if got := <-asked; got != c.want {
			t.Errorf("%s: the proxy got %s, want %s", c.variable, got, c.want)
		}
	}
}

func TestAProviderThatHangsUpGivesAnErrorWithNoKeyInIt(t *testing.T) {
	b := served(t, func(w http.ResponseWriter, r *http.Request) {
		connection, _, _ := http.NewResponseController(w).Hijack()
		defer connection.Close()
		_, _ = io.WriteString(connection, r.URL.RawQuery+"\r\n\r\n")
	})
	b.from.Query = "key=caller-key"
	if o := b.call(chatPath, wholeBody); o.Ending != arms.Error || o.Failure.Status != http.StatusBadGateway || strings.Contains(o.Failure.Message+o.Problem, "caller-key") {
		t.Errorf("ending %s: %v", o.Ending, o.Failure)
	}
}

func TestAReplyWithNoAnswerInItIsAnErrorAndReachesTheCaller(t *testing.T) {
	for _, c := range []struct {
		kind, reply string
		want        arms.Ending
	}{
		{"application/json", `{"code":1004,"msg":"login failed"}`, arms.Error},
		{"text/event-stream", done, arms.Error},
		{"text/event-stream", word + done, arms.OK},
		{"text/event-stream", role + finish + done, arms.OK},
	} {
		b, provider := played(t, at(0, c.reply))
		provider.kind = c.kind
		if o := b.call(chatPath, usageBody); o.Ending != c.want || o.Cut || o.body.String() != c.reply {
			t.Errorf("%q: ending %s, and the caller got %q", c.reply, o.Ending, &o.body)
		}
	}
}

func TestAnEventTooLongToReadIsNoEvidenceOfFinishing(t *testing.T) {
	long := `data: {"choices":[{"delta":{"content":"` + strings.Repeat("x", maxReadBytes+1<<20) + `"}}]}` + "\n\n"
	for _, end := range []string{"", word + done} {
		b, _ := played(t, at(0, long), at(0, end))
		received := 0
		o := new(outcome)
		o.onWrite = func(part []byte) error { received += len(part); o.body.Reset(); return nil }
		if b.follow(t.Context(), chatPath, usageBody, o); o.Ending != arms.Error || received != len(long)+len(end) {
			t.Errorf("ending %s, and the caller got %d bytes", o.Ending, received)
		}
	}
}

func TestOnlyAFinishReasonThatMeansSuccessIsOK(t *testing.T) {
	b, provider := played(t)
	aborted := word + strings.Replace(finish, "stop", "abort", 1) + done
	provider.cues = []cue{at(0, aborted)}
	if o := b.call(chatPath, usageBody); o.Ending != arms.Error || o.Problem != "the finish reason is abort" || o.body.String() != aborted {
		t.Errorf("ending %s: %s", o.Ending, o.Problem)
	}
	provider.cues, b.providers["own"].OKFinishReasons = []cue{at(0, aborted)}, []string{"abort"}
	if o := b.call(chatPath, usageBody); o.Ending != arms.OK {
		t.Errorf("with ok_finish_reasons: ending %s", o.Ending)
	}
}

func TestAStreamIsKnownByItsContentWhateverItsLabel(t *testing.T) {
	for _, c := range []struct{ kind, start, rest, want string }{
		{"application/json", word, finish + done, "ok true 10 50"},
		{"application/octet-stream", "\r\n" + comment + word, finish + done, "ok true 10 50"},
		{"", "\uFEFF" + word, finish + done, "ok true 10 50"},
		{"application/json", "\n", answered, "ok false - 50"},
		{"text/plain", "", answered, "ok false - 50"},
		{"text/plain", "Try later", "", "error false - 50"},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, provider := played(t, at(10, c.start), at(50, c.rest))
			provider.kind = c.kind
			o := b.call(chatPath, usageBody)
			if got := fmt.Sprint(o.Ending, " ", o.Streamed, " ", show(o.TTFT, o.Total)); got != c.want || o.body.String() != c.start+c.rest {
				t.Errorf("%q as %s: got %s, want %s; the caller got %q", c.start, c.kind, got, c.want, &o.body)
			}
		})
	}
}

func TestARequestThatAProviderIsSlowToAnswerHoldsNoMemory(t *testing.T) {
	var b *testClient
	b = served(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for end := time.Now().Add(time.Minute); b.held() != 0; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(end) {
				t.Error("the request is still held")
				break
			}
		}
		sendJSON(w, http.StatusOK, answered)
	})
	if o := b.call(chatPath, `{"x":"`+strings.Repeat("x", 1<<20)+`"}`); o.Ending != arms.OK {
		t.Errorf("ending %s: %s", o.Ending, o.Problem)
	}
}

func TestALateRefusalOfUsageFailsOnlyOneCall(t *testing.T) {
	refuses := new(atomic.Bool)
	b := served(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); refuses.Load() && strings.Contains(string(body), "stream_options") {
			time.Sleep(resendWindow + resendWindow/2)
			sendJSON(w, http.StatusBadRequest, `{"error":{"message":"stream_options"}}`)
			return
		}
		sendEvents(w, word, finish, done)
	})
	for i, want := range []int{http.StatusOK, http.StatusBadRequest, http.StatusOK} {
		if o := b.call(chatPath, `{"stream":true,"x":"`+strings.Repeat("x", 8<<10)+`"}`); o.status != want {
			t.Errorf("call %d got %d", i, o.status)
		}
		refuses.Store(true)
	}
}
