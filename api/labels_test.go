package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
)

// startProxying has a provider that takes 50 ms, or hangs or fails if the prompt says so.
func startProxying(t *testing.T, settings string) server {
	provider := httptest.NewServer(scripted.New(func(r scripted.Request) scripted.Reply {
		return map[string]scripted.Reply{"hang": {Hang: true}, "fail": {Status: http.StatusInternalServerError}, "": {TTFT: 50 * time.Millisecond}}[r.Prompt]
	}))
	t.Cleanup(provider.Close)
	return start(t, fmt.Sprintf("providers: {p: {url: %q}}\nexperiments: [{name: bot, provider: p, %s arms: [{name: control}, {name: short}]}]", provider.URL, settings))
}

func (s server) chat(prompt string, header ...string) {
	s.Do(s.t, "POST", "/x/bot/chat/completions", fmt.Sprintf(`{"stream":true,"messages":[{"role":"user","content":%q}]}`, prompt), header...)
}

func TestNoRouteStoresAnAddress(t *testing.T) {
	const address = "ada@example.com"
	s := startProxying(t, "")
	arm := s.send(http.StatusOK, "GET", "/bot/assignment?unit="+address, "").Get("arm").Str
	record := func(id string) string {
		return fmt.Sprintf(`{"id":%q,"arm":%q,"unit":%q,"total_ms":5}`, id, arm, address)
	}
	s.chat("", "Tailgate-Unit", address)
	s.send(http.StatusOK, "POST", "/bot/starts", fmt.Sprintf(`{"id":"started","unit":%q}`, address))
	s.send(http.StatusOK, "POST", "/bot/calls", `{"id":"started","total_ms":5}`+"\n"+record("posted"))
	s.send(http.StatusOK, "POST", "/bot/import", record("imported"))
	s.send(http.StatusOK, "POST", "/v1/traces", fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{
		"traceId":"0102030405060708090a0b0c0d0e0f10","spanId":"0102030405060708","startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[
		{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"user.id","value":{"stringValue":%q}},
		{"key":"feature_flag.key","value":{"stringValue":"bot"}},{"key":"feature_flag.result.variant","value":{"stringValue":%q}}]}]}]}]}`,
		time.Now().UnixNano()-1e6, time.Now().UnixNano(), address, arm))
	calls := s.exported()
	for _, call := range calls {
		// The digest is from sha256sum.
		if call.Get("unit").Str != "sha256:b5fc85e55755f9e0d030a10ab4429b6b2944855f9a0d60077fe832becbc41d72" || call.Get("arm").Str != arm {
			t.Errorf("want the digest, in %s: %s", arm, call.Raw)
		}
	}
	if len(calls) != 5 {
		t.Errorf("%d calls are stored", len(calls))
	}
}

func TestTheReportNamesEachHeaderThatCouldNotBeRead(t *testing.T) {
	s := startProxying(t, "")
	s.chat("", "Tailgate-Tags", "city=Portland, OR", "Tailgate-Unit", "Jos\xe9", "Tailgate-Elapsed-Ms", "-0.4", "Tailgate-Preview", "nope")
	contains(t, s.send(http.StatusOK, "GET", "/bot/report", "").Get("notes.#.text"),
		"1 call had a part of Tailgate-Tags", "1 call had a Tailgate-Unit", "1 call had a Tailgate-Elapsed-Ms", "1 call had a Tailgate-Preview")
	if flags := arms.Flags(s.exported()[0].Get("flags").Uint()); flags&arms.UnreadArm == 0 {
		t.Errorf("the highest flag did not come back: %d", flags)
	}
}

func TestLatencyStaysInTheMetricsInEveryState(t *testing.T) {
	s := startProxying(t, "timeout: 100s, first_token_timeout: 2s, assignment: external,")
	for _, prompt := range []string{"", "hang", "fail"} {
		s.chat(prompt, "Tailgate-Arm", "short")
	}
	for _, state := range []string{`{"state":"paused"}`, `{"state":"finished","winner":"short"}`} {
		s.send(http.StatusOK, "PUT", "/bot/state", state)
		s.chat("")
	}
	metrics := s.Do(t, "GET", "/metrics", "").Body
	// The timeout counts at 100 s, and the error not at all.
	for _, name := range []string{"tailgate_ttft_seconds", "tailgate_total_seconds"} {
		for series, count := range map[string]int{
			`_count{arm="control",experiment="bot"}`: 1, `_count{arm="short",experiment="bot"}`: 3, `_bucket{arm="short",experiment="bot",le="0.04"}`: 0,
			`_bucket{arm="short",experiment="bot",le="81.275"}`: 2, `_bucket{arm="short",experiment="bot",le="102.4"}`: 3,
		} {
			if line := fmt.Sprintln(name+series, count); !strings.Contains(metrics, line) {
				t.Errorf("the metrics lack %s", line)
			}
		}
	}
}
