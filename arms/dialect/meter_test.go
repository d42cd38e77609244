package dialect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/sse"
)

// describe gives the finish reason, the input, output, cached and reasoning tokens, and any failure.
func describe(m *Meter) string {
	var c arms.Call
	m.Fill(&c)
	text := fmt.Sprintf("%q", c.FinishReason)
	for _, n := range []count{c.InputTokens, c.OutputTokens, c.CachedTokens, c.ReasoningTokens} {
		number, _ := n.MarshalJSON()
		text += " " + string(number)
	}
	if message, failed := m.Failure(); failed {
		return text + " failed: " + message
	}
	if !m.Finished() {
		return text + " unfinished"
	}
	return text
}

var letters = map[Step]string{
	{}: "-", {Token: Reasoning}: "r", {Token: ProviderTool}: "p", {Token: ToolCall}: "t", {Token: Text}: "a", {UsageOnly: true}: "u", {Last: true}: "l",
}

// In steps each event is one of the letters.
var streams = []struct {
	name        string
	dialect     Dialect
	events      []string
	steps, want string
}{
	{"usage after null usage", Chat, []string{
		`data: {"choices":[{"delta":{"role":"assistant","content":""}}],"usage":null}`,
		`data: {"choices":[{"delta":{"reasoning":"hm"}}],"usage":null}`,
		`data: {"choices":[{"delta":{"reasoning_content":"hm","content":"a"},"finish_reason":"stop"}],"usage":null}`,
		`data: {"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":37,"prompt_tokens_details":{"cached_tokens":2}}}`,
		`data: [DONE]`,
	}, "-raul", `"stop" 5 37 2 null`},
	{"tool calls, refusals and parts", Chat, []string{
		`data: {"choices":[{"delta":{"tool_calls":[{"id":"1","function":{"name":"","arguments":""}}]}}]}`,
		`data: {"choices":[{"delta":{"tool_calls":[{"function":{"name":"f"}}]}}]}`,
		`data: {"choices":[{"delta":{"function_call":{"arguments":"{"}}}]}`,
		`data: {"choices":[{"delta":{"refusal":"No"}}]}`,
		`data: {"choices":[{"delta":{"content":[{"thinking":[{"text":"hm"}]}]}}]}`,
		`data: {"choices":[{"finish_reason":"length"}],"x_groq":{"usage":{"prompt_tokens":1,"completion_tokens":2}},"timings":{"cache_n":1}}`,
	}, "-ttar-", `"length" 1 2 1 null`},
	{"each piece twice", Chat, []string{
		`data: {"choices":[{"text":"<think>","delta":{"content":"<think>"}}]}`,
		`data: {"choices":[{"text":"</think>","delta":{"content":"</think>"}}]}`,
		`data: {"choices":[{"text":"a","delta":{"content":"a"},"finish_reason":"eos"}]}`,
	}, "rra", `"eos" null null null null`},
	{"one of two choices is still open", Chat, []string{
		`data: {"choices":[{"index":0,"finish_reason":"stop"},{"index":1,"delta":{"content":"a"}}]}`,
	}, "a", `"stop" null null null null unfinished`},
	{"reasoning counted apart", Chat, []string{
		`data: {"usage":{"prompt_tokens":2,"completion_tokens":1,"total_tokens":13,"completion_tokens_details":{"reasoning_tokens":10}}}`,
	}, "u", `"" 2 11 null 10 unfinished`},
	{"broken events and counts change nothing", Chat, []string{
		`data: {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1}`,
		`data: {"choices":[{}],"usage":{"prompt_tokens":-1,"completion_tokens":99999999999999999999}}`,
	}, "--", `"" null null null null unfinished`},
	{"an error before [DONE]", Chat, []string{`data: {"error":{"message":"boom"}}`, `data: [DONE]`}, "-l", `"" null null null null failed: boom`},
	{"empty error fields", Chat, []string{
		`data: {"choices":[{"delta":{"content":"a"}}],"error":""}`, `data: {"choices":[{"finish_reason":"stop"}],"error":false}`,
	}, "a-", `"stop" null null null null`},
	{"an error field", Chat, []string{`error: {"code":400,"message":"boom"}`}, "-", `"" null null null null failed: boom`},
	{"an error event in plain text", Chat, []string{"event: error\ndata: boom"}, "-", `"" null null null null failed: boom`},
	{"a later reason hides no failure", Chat, []string{`data: {"choices":[{"finish_reason":"abort"}]}`, `data: {"choices":[{"finish_reason":"stop"}]}`},
		"--", `"abort" null null null null`},
	{"a reason that stands for none", Gemini, []string{`data: {"candidates":[{"finishReason":"FINISH_REASON_UNSPECIFIED"}]}`}, "-", `"" null null null null unfinished`},
	{"text", Completions, []string{`data: {"choices":[{"text":""}]}`, `data: {"choices":[{"text":"a","finish_reason":"stop"}]}`}, "-a", `"stop" null null null null`},
	{"a summary, then cut short", Responses, []string{
		`data: {"type":"response.created","response":{"status":"in_progress","error":null}}`,
		`data: {"type":"keepalive"}`,
		`data: {"type":"response.output_item.added","item":{"type":"reasoning"}}`,
		`data: {"delta":"hm","type":"response.reasoning_summary_text.delta"}`,
		`data: {"type":"response.output_item.added","item":{"type":"web_search_call"}}`,
		`data: {"type":"response.output_text.delta","delta":"a"}`,
		`data: {"type":"response.output_text.done","text":"a"}`,
		`data: {"type":"response.incomplete","response":{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"usage":{"input_tokens":3,"output_tokens":9,"output_tokens_details":{"reasoning_tokens":8}}}}`,
	}, "---rpa-l", `"max_output_tokens" 3 9 null 8`},
	{"a flat error", Responses, []string{`data: {"type":"error","code":"x","message":"boom"}`}, "-", `"" null null null null failed: boom`},
	{"cached input counted apart", Anthropic, []string{
		`data: {"type":"message_start","message":{"content":[],"stop_reason":null,"usage":{"input_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":300,"output_tokens":1}}}`,
		`data: {"type":"content_block_delta","delta":{"type":"signature_delta","signature":"s"}}`,
		`data: {"type":"content_block_delta","delta":{"type":"thinking_delta","thinking":"hm"}}`,
		`data: {"type":"content_block_start","content_block":{"type":"tool_use","input":{"text":1}}}`,
		`data: {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":7}}`,
		`data: {"type":"message_stop"}`,
	}, "--rt-l", `"tool_use" 321 7 20 null`},
	{"output is unknown until the end", Anthropic, []string{`data: {"type":"message_start","message":{"usage":{"input_tokens":4,"output_tokens":1}}}`},
		"-", `"" 4 null null null unfinished`},
	{"overload", Anthropic, []string{"event: error\n" + `data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`},
		"-", `"" null null null null failed: Overloaded`},
	{"a cache hit, cut short", Gemini, []string{
		`data: {"candidates":[{"content":{"parts":[{"text":"","thoughtSignature":"s"}]}}]}`,
		`data: {"candidates":[{"content":{"parts":[{"text":"hm","thought":true}]}}]}`,
		`data: {"candidates":[{"content":{"parts":[{"text":"a"}]},"finishReason":"MAX_TOKENS"}],"usageMetadata":{"promptTokenCount":9,"cachedContentTokenCount":8,"candidatesTokenCount":1,"thoughtsTokenCount":4}}`,
	}, "-ra", `"MAX_TOKENS" 9 5 8 4`},
	{"a blocked prompt", Gemini, []string{`data: {"promptFeedback":{"blockReason":"SAFETY"}}`}, "-", `"SAFETY" null null null null`},
	{"a bare error", Gemini, []string{"{\n \"error\": {\n  \"code\": 503,\n  \"message\": \"boom\"\n }\n}\n"}, "-", `"" null null null null failed: boom`},
}

func TestStreamsGiveTheirTokensCountsAndEndings(t *testing.T) {
	for _, c := range streams {
		meter, steps := c.dialect.NewMeter(), ""
		for _, event := range c.events {
			steps += letters[meter.Event(sse.Parse([]byte(event)))]
		}
		if got := describe(&meter); steps != c.steps || got != c.want {
			t.Errorf("%s, %s:\n got %s %s\nwant %s %s", c.dialect, c.name, steps, got, c.steps, c.want)
		}
	}
}

func TestWholeRepliesGiveTheirCountsAndEndings(t *testing.T) {
	for _, c := range []struct {
		dialect    Dialect
		body, want string
	}{
		{Chat, "\n\n" + `{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":2}}`, `"stop" 1 2 null null`},
		{Chat, `{"error":{"code":502,"message":"boom"}}`, `"" null null null null failed: boom`},
		{Responses, `{"status":"failed","error":{"message":"boom"}}`, `"failed" null null null null failed: boom`},
		{Anthropic, `{"type":"message","stop_reason":"refusal","usage":{"input_tokens":1,"output_tokens":0}}`, `"refusal" 1 0 null null`},
		{Gemini, `[{"candidates":[{}]},{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"candidatesTokenCount":2}}]`, `"STOP" null 2 null null`},
	} {
		if meter := c.dialect.NewMeter(); !meter.Body([]byte(c.body)) || describe(&meter) != c.want {
			t.Errorf("%s: got %s, want %s", c.body, describe(&meter), c.want)
		}
	}
}

func FuzzAnyReplyGivesAStorableRecord(f *testing.F) {
	for _, c := range streams {
		f.Add(strings.Join(c.events, "\n\n"))
	}
	f.Fuzz(func(t *testing.T, stream string) {
		for dialect := range paths {
			meter, call := dialect.NewMeter(), arms.Call{Arm: "a", Ending: arms.Error}
			for event := range strings.SplitSeq(stream, "\n\n") {
				meter.Event(sse.Parse([]byte(event)))
			}
			if meter.Fill(&call); call.Check() != nil {
				t.Fatal(call.Check())
			}
		}
	})
}

func BenchmarkReadingAChunk(b *testing.B) {
	event := []byte(`data: {"id":"chatcmpl-1","created":1700000000,"model":"gpt-4o-mini","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":"tok "},"finish_reason":null}]}` + "\n\n")
	meter := Chat.NewMeter()
	b.ReportAllocs()
	for b.Loop() {
		meter.Event(sse.Parse(event))
	}
}
