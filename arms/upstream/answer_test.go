package upstream

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tailgate-ab/tailgate/arms"
)

const (
	messagesPath  = "/v1/messages"
	responsesPath = "/v1/responses"
	geminiPath    = "/v1beta/models/m:streamGenerateContent"
)

// fixture plays a stream from 10 ms on. A line ": wait N" in it is a pause of N ms.
func fixture(t *testing.T, name string) (cues []cue) {
	stream, err := os.ReadFile("testdata/" + name + ".sse")
	if err != nil {
		t.Fatal(err)
	}
	now := 10
	for event := range strings.SplitAfterSeq(string(stream), "\n\n") {
		if pause, err := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(event, ": wait"))); err == nil {
			now += pause
		} else if event != "" {
			cues = append(cues, at(now, event))
		}
	}
	return cues
}

func data(ms int, values ...string) cue {
	return at(ms, "data: "+strings.Join(values, "\n\ndata: ")+"\n\n")
}

func content(ms int, text string) cue {
	literal, _ := json.Marshal(text)
	return data(ms, `{"choices":[{"delta":{"content":`+string(literal)+`}}]}`)
}

func TestAStreamIsTimedToWhatAPersonCanRead(t *testing.T) {
	const (
		text     = `{"type":"response.output_text.delta","delta":"a"}`
		toolCall = `{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f"}}]}}]}`
		part     = `{"candidates":[{"content":{"parts":[{"text":"a"}]}}]}`
	)
	for name, c := range map[string]struct {
		path string
		cues []cue
		want string // ending and reason; ttft, first_answer and itl; input, output and cache-write tokens
	}{
		"aborted by the server": {chatPath, []cue{at(10, word), data(20, `{"choices":[{"finish_reason":"abort"}]}`, "[DONE]")}, "error abort; 10 10 -; - - -"},
		"a malformed response":  {geminiPath, fixture(t, "gemini-MALFORMED_RESPONSE"), "error MALFORMED_RESPONSE; - - -; 9 - -"},
		"one choice of two is filtered": {chatPath, []cue{
			data(10, `{"choices":[{"index":1,"finish_reason":"content_filter"}]}`), at(20, word, finish, done),
		}, "error content_filter; 20 20 -; - - -"},

		"reasoning in tags":      {chatPath, []cue{content(20, "<think>"), content(100, "hm"), content(180, "</think>Yes"), at(200, finish)}, "ok stop; 20 180 -; - - -"},
		"only a closing tag":     {chatPath, []cue{content(20, "hm"), content(100, "</think>\n"), content(180, "Yes"), at(200, finish)}, "ok stop; 20 180 -; - - -"},
		"white space first":      {chatPath, []cue{content(20, "\n\n"), content(180, "Yes"), at(200, finish)}, "ok stop; 20 180 -; - - -"},
		"a tool call, then text": {chatPath, []cue{data(20, toolCall), content(180, "Yes"), at(200, finish)}, "ok stop; 20 180 -; - - -"},
		"a tool call alone":      {chatPath, []cue{content(10, "\n"), data(20, toolCall), at(200, finish)}, "ok stop; 10 20 -; - - -"},

		// 50 ms of streaming, over 20 tokens less the first of each of two runs.
		"a search before the text": {messagesPath, fixture(t, "anthropic-server-tool"), "ok end_turn; 10 1510 2.777; 900 20 -"},
		"a search inside the text": {responsesPath, []cue{
			data(10, text), data(20, `{"type":"response.output_item.added","item":{"type":"web_search_call"}}`),
			data(900, `{"type":"response.output_item.done","item":{"type":"web_search_call"}}`), data(1000, text),
			data(1010, text, `{"type":"response.completed","response":{"usage":{"output_tokens":4}}}`),
		}, "ok completed; 10 10 10; - 4 -"},
		"code that the provider runs": {geminiPath, []cue{
			data(10, `{"candidates":[{"content":{"parts":[{"executableCode":{}}]}}]}`), data(900, `{"candidates":[{"content":{"parts":[{"codeExecutionResult":{}}]}}]}`),
			data(1000, part), data(1010, part, `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"candidatesTokenCount":3}}`),
		}, "ok STOP; 10 1000 10; - 3 -"},

		// The summary's 500 tokens were not streamed: 50 ms over the other 10, less the first.
		"a compaction": {messagesPath, fixture(t, "anthropic-compaction"), "ok end_turn; 10 10 5.555; 50200 510 -"},
		"an advisor": {messagesPath, []cue{data(10, `{"delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":3,"output_tokens":2,"iterations":[`+
			`{"type":"message","input_tokens":3,"output_tokens":2},{"input_tokens":40,"cache_creation_input_tokens":500,"output_tokens":10,"type":"advisor_message"}]}}`),
		}, "ok end_turn; - - -; 543 12 500"},

		"a request for approval": {responsesPath, fixture(t, "responses-mcp-approval"), "ok completed; 10 10 -; 90 30 -"},
		"a tool call in message_start": {messagesPath, []cue{data(10,
			`{"type":"message_start","message":{"content":[{"type":"tool_use","input":{}}],"stop_reason":"tool_use","usage":{"output_tokens":0}}}`, `{"type":"message_stop"}`),
		}, "ok tool_use; 10 10 -; - 0 -"},
		"text only in the last event": {responsesPath, []cue{
			data(10, `{"type":"response.completed","response":{"output":[{"content":[{"text":"a"}],"type":"message"}]}}`),
		}, "ok completed; 10 10 -; - - -"},

		"cache writes beside the input": {messagesPath, []cue{
			data(10, `{"delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":5,"cache_creation_input_tokens":10000,"output_tokens":1}}`),
		}, "ok end_turn; - - -; 10005 1 10000"},
		"cache writes inside the input": {chatPath, []cue{
			at(10, finish), data(10, `{"usage":{"prompt_tokens":10005,"completion_tokens":1,"prompt_tokens_details":{"cache_write_tokens":10000}}}`),
		}, "ok stop; - - -; 10005 1 10000"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, _ := played(t, c.cues...)
				o := b.call(c.path, usageBody)
				got := fmt.Sprintf("%s %s; %s; %s", o.Ending, o.FinishReason, show(o.TTFT, o.FirstAnswer, o.ITL), show(o.InputTokens, o.OutputTokens, o.CacheWriteTokens))
				if got != c.want {
					t.Errorf("got %s, want %s", got, c.want)
				}
			})
		})
	}
}

func TestARequestThatOneArmCannotChangeGoesUnchangedInEveryArm(t *testing.T) {
	const cached = `{"cachedContent":"cachedContents/x","contents":[{"role":"user","parts":[{"text":"Hi"}]}]}`
	brief := arms.Arm{Name: "b", SystemAppend: "Be brief."}
	for name, c := range map[string]struct {
		path, body string
		other      arms.Arm
		state      arms.State
		unchanged  bool
	}{
		"a system prompt beside cached content": {geminiPath, cached, brief, arms.StateRunning, true},
		"another model than the cache's":        {geminiPath, cached, arms.Arm{Name: "b", Model: "small"}, arms.StateRunning, true},
		"tools beside cached content":           {geminiPath, cached, arms.Arm{Name: "b", Params: map[string]json.RawMessage{"tool_config": []byte(`{}`)}}, arms.StateRunning, true},
		"text before token ids":                 {"/v1/completions", `{"prompt":[1,2]}`, brief, arms.StateRunning, true},
		"the cache's own model":                 {geminiPath, cached, arms.Arm{Name: "b", Model: "models/m"}, arms.StateRunning, false},
		"no cached content":                     {geminiPath, `{"contents":[]}`, brief, arms.StateRunning, false},
		"the other arm is no longer served":     {geminiPath, cached, brief, arms.StateFinished, false},
	} {
		t.Run(name, func(t *testing.T) {
			received := make(chan string, 1)
			b := served(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				received <- r.URL.Path + " " + string(body)
				sendJSON(w, http.StatusOK, answered)
			})
			seeded := arms.Arm{Name: "a", Params: map[string]json.RawMessage{"seed": []byte("1")}}
			orders := [][]arms.Arm{{seeded, c.other}}
			if c.unchanged {
				orders = append(orders, []arms.Arm{c.other, seeded})
			}
			for _, order := range orders {
				b.experiment.Arms, b.experiment.State = order, c.state
				o := b.call(c.path, c.body)
				if got := <-received; (got == c.path+" "+c.body) != c.unchanged || o.Compared() == c.unchanged || o.Arm != order[0].Name {
					t.Errorf("arm %s sent %s, compared %t", o.Arm, got, o.Compared())
				}
			}
		})
	}
}
