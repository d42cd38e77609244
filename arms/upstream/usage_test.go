package upstream

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

// usageProvider answers with the status that refuse gives, or streams if that is 0.
func usageProvider(t *testing.T, refuse func(body string) (int, string)) (*testClient, chan string) {
	bodies := make(chan string, 10)
	return served(t, func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		bodies <- string(data)
		switch status, message := refuse(string(data)); {
		case status != 0:
			sendJSON(w, status, message)
		case asksUsage(string(data)):
			sendEvents(w, word, finish, usage37, done)
		default:
			sendEvents(w, word, finish, done)
		}
	}), bodies
}

func asksUsage(body string) bool { return strings.Contains(body, `"include_usage":true`) }

func drain(bodies chan string) (all []string) {
	for len(bodies) > 0 {
		all = append(all, <-bodies)
	}
	return all
}

func TestUsageIsStoredButShownOnlyToACallerThatAsked(t *testing.T) {
	b, bodies := usageProvider(t, func(string) (int, string) { return 0, "" })
	for body, want := range map[string]string{streamBody: word + finish + done, usageBody: word + finish + usage37 + done} {
		if o := b.call(chatPath, body); o.OutputTokens != arms.Some[int64](37) || o.body.String() != want {
			t.Errorf("%s: %s tokens, and the caller got %q", body, show(o.OutputTokens), &o.body)
		}
	}
	drain(bodies)
	for path, body := range map[string]string{chatPath: wholeBody, "/v1/responses": streamBody, "/v1/messages": streamBody} {
		if b.call(path, body); <-bodies != body {
			t.Errorf("usage was asked for on %s with %s", path, body)
		}
	}
	b.providers["own"].StreamUsage = new(false)
	if o := b.call(chatPath, streamBody); <-bodies != streamBody || o.OutputTokens.Known {
		t.Errorf("with stream_usage off: %s tokens", show(o.OutputTokens))
	}
}

func TestAProviderThatRejectsTheOptionDoesNotFailTheCall(t *testing.T) {
	for _, c := range []struct {
		body    string
		status  int
		message string
	}{
		{streamBody, http.StatusUnprocessableEntity, "extra inputs are not permitted"},
		{`{"stream":true,"stream_options":{"other": 1},"x":"` + strings.Repeat("x", 9000) + `"}`, http.StatusBadRequest, "no"},
		{streamBody, http.StatusNotFound, "no endpoint can handle the requested parameters"},
		{streamBody, http.StatusForbidden, "blocked"},
		{streamBody, http.StatusInternalServerError, "unexpected keyword argument 'stream_options'"},
	} {
		body := c.body
		b, bodies := usageProvider(t, func(body string) (int, string) {
			if asksUsage(body) {
				return c.status, c.message
			}
			return 0, ""
		})
		for _, tries := range []int{2, 1} {
			o := b.call(chatPath, body)
			if sent := drain(bodies); o.Ending != arms.OK || o.status != http.StatusOK || len(sent) != tries || sent[tries-1] != body {
				t.Errorf("ending %s after %.100q, want %d requests", o.Ending, sent, tries)
			}
		}
	}
}

func TestOtherRefusalsAreNotSentAgain(t *testing.T) {
	answers := make(chan string, 1)
	b, bodies := usageProvider(t, func(string) (int, string) {
		select {
		case message := <-answers:
			return http.StatusBadRequest, message
		default:
			return 0, ""
		}
	})
	var tries []int
	for _, message := range []string{"", "the context is too long", "stream_options is not known"} {
		if message != "" {
			answers <- message
		}
		o := b.call(chatPath, streamBody)
		if tries = append(tries, len(drain(bodies))); o.Ending != arms.OK && o.body.String() != message {
			t.Errorf("the caller got %q, want %q", &o.body, message)
		}
	}
	if !slices.Equal(tries, []int{1, 1, 2}) {
		t.Errorf("requests for each call: %v", tries)
	}
}

func TestAFailureThatTheOptionCannotExplainIsSentOnce(t *testing.T) {
	for _, status := range []int{401, 413, 429, 500, 503} {
		b, bodies := usageProvider(t, func(string) (int, string) { return status, "no" })
		if o := b.call(chatPath, streamBody); o.status != status || o.body.String() != "no" || len(bodies) != 1 {
			t.Errorf("%d: sent %d times, and the caller got %d %q", status, len(bodies), o.status, &o.body)
		}
	}
}

func TestOnlyTheUsageThatWasAddedIsHidden(t *testing.T) {
	const usage, choice = `"usage":{"completion_tokens":37}`, `"choices":[{"index":0,"delta":{},"text":"","finish_reason":null}]`
	for last, want := range map[string]string{
		`{"choices":[],"id":"c",` + usage + `,"timings":{"prompt_ms":22.70}}`: `data: {` + choice + `,"id":"c","timings":{"prompt_ms":22.70}}` + "\n\n",
		`{` + usage + ",\ndata: " + `"citations":["a"]}`:                      `data: {"citations":["a"],` + choice + "}\n\n",
		`{"id":"c","model":"m","choices":[],` + usage + `,"moderation":null}`: "",
	} {
		b, _ := played(t, at(0, word, finish, "data: "+last+"\n\n", done))
		if o := b.call(chatPath, streamBody); o.OutputTokens.Value != 37 || o.body.String() != word+finish+want+done {
			t.Errorf("%s: %s tokens, and the caller got %q", last, show(o.OutputTokens), &o.body)
		}
	}
}
