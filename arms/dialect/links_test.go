package dialect

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms/sse"
)

var linkKey = [32]byte{1}

// asksOf reads a reply, which is whole unless it has a line for each event.
func asksOf(t *testing.T, d Dialect, request, reply, unit string) [2]uint64 {
	linker, m := parse(t, paths[d], request).Link(linkKey, unit), d.NewMeter()
	if events := strings.Split(reply, "\n"); len(events) > 1 {
		for _, event := range events {
			m.Event(sse.Event{Data: []byte(event)})
		}
	} else if !m.Body([]byte(reply)) {
		t.Fatalf("not JSON: %s", reply)
	}
	return linker.Asks(&m)
}

func TestARequestFollowsTheReplyWhoseResultsAreItsNewestContent(t *testing.T) {
	const (
		question, other = `{"role":"user","content":"Q"}`, `{"role":"user","content":"Other"}`

		chatCalls   = `"tool_calls":[{"id":"call_aaaa","function":{"name":"f"}},{"id":"call_bbbb","function":{"name":"f"}}]`
		chatReply   = `{"choices":[{"message":{` + chatCalls + `}}]}`
		chatResults = `{"role":"assistant",` + chatCalls + `},{"role":"tool","tool_call_id":"call_bbbb"},{"tool_call_id":"call_aaaa","role":"tool"}`
		chatStream  = `{"choices":[{"delta":{"tool_calls":[{"id":"call_aaaa","function":{"name":"f"}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"id":"call_bbbb","function":{"name":"f"}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"id":"","function":{"arguments":"{}"}}]}}]}`
		countedCall  = `"tool_calls":[{"id":"functions.search:0","function":{"name":"f"}}]`
		countedReply = `{"choices":[{"message":{` + countedCall + `}}]}`
		countedRound = `{"role":"assistant",` + countedCall + `},{"role":"tool","tool_call_id":"functions.search:0"}`

		callA, callB     = `{"type":"function_call","id":"fc_aaaa","call_id":"call_aaaa"}`, `{"type":"function_call","id":"fc_bbbb","call_id":"call_bbbb"}`
		outputA, outputB = `{"type":"function_call_output","call_id":"call_aaaa"}`, `{"type":"function_call_output","call_id":"call_bbbb"}`
		response         = `{"id":"resp_aaaa","status":"completed","output":[` + callA + `,` + callB + `]}`
		responseStream   = `{"type":"response.created","response":{"id":"resp_aaaa","output":[]}}
{"type":"response.output_item.added","item":` + callA + `}
{"type":"response.output_item.added","item":` + callB + `}`
		approval = `{"type":"mcp_approval_request","id":"mcpr_aaaa"}`

		toolUse    = `{"type":"tool_use","id":"toolu_aaaa","input":{"id":"inner"}}`
		message    = `{"id":"msg_aaaa","content":[` + toolUse + `],"stop_reason":"tool_use"}`
		toolResult = `{"role":"assistant","content":[` + toolUse + `]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_aaaa","content":[{"type":"text","text":"R"}]}`
		search     = `{"type":"server_tool_use","id":"srvtoolu_aaaa"}`

		parts       = `{"role":"user","parts":[{"text":"Q"}]}`
		candidate   = `{"candidates":[{"content":{"parts":[{"functionCall":{"name":"f"}}]},"finishReason":"STOP"}]}`
		geminiRound = `{"role":"model","parts":[{"functionCall":{"id":"made-up","name":"f"}}]},{"role":"user","parts":[{"functionResponse":{"id":"made-up","name":"f"}}]}`
	)
	for _, c := range []struct {
		name                 string
		dialect              Dialect
		first, reply, second string // the requests are lists of messages, less the brackets
		follows              bool
	}{
		{"results in another order", Chat, question, chatReply, question + "," + chatResults, true},
		{"a stream", Chat, question, chatStream, question + "," + chatResults, true},
		{"a trimmed history", Chat, question, chatReply, chatResults, true},
		{"a reminder after the results", Chat, question, chatReply, question + "," + chatResults + `,{"role":"system","content":"S"}`, true},
		{"a person spoke again", Chat, question, chatReply, question + "," + chatResults + "," + other, false},
		{"the model has answered", Chat, question, chatReply, question + "," + chatResults + `,{"role":"assistant","content":"A"}`, false},
		{"an older round", Chat, question, chatReply, question + "," + chatResults + "," + strings.ReplaceAll(chatResults, "call_", "next_"), false},
		{"counted ids", Chat, question, countedReply, question + "," + countedRound, true},
		{"counted ids in another conversation", Chat, question, countedReply, other + "," + countedRound, false},
		{"no ids", Chat, question, `{"choices":[{"message":{"function_call":{"name":"f"}}}]}`, question + `,{"role":"assistant","function_call":{}},{"role":"function"}`, true},

		{"items", Responses, question, response, strings.Join([]string{question, callA, callB, outputB, outputA}, ","), true},
		{"each result after its call", Responses, question, responseStream, strings.Join([]string{question, callA, outputA, callB, outputB}, ","), true},
		{"an id that changes", Responses, question, responseStream + "\n" + `{"type":"response.output_item.done","item":` + callA + `}`, callA + "," + outputA, true},
		{"a stored conversation", Responses, question, response, outputA + "," + outputB, true},
		{"a previous response", Responses, question, response, outputB + "," + outputA + `],"previous_response_id":"resp_aaaa","x":[`, true},
		{"a previous stream", Responses, question, responseStream, outputB + "," + outputA + `],"previous_response_id":"resp_aaaa","x":[`, true},
		{"another previous response", Responses, question, response, outputB + `],"previous_response_id":"resp_bbbb","x":[`, false},
		{"a new question after a response", Responses, question, response, other + `],"previous_response_id":"resp_aaaa","x":[`, false},
		{"an approval", Responses, question, `{"output":[` + approval + `]}`, approval + `,{"type":"mcp_approval_response","approval_request_id":"mcpr_aaaa"}`, true},

		{"blocks", Anthropic, question, message, question + "," + toolResult + "]}", true},
		{"a stream", Anthropic, question, `{"type":"message_start","message":{"id":"msg_aaaa"}}` + "\n" + `{"type":"content_block_start","content_block":` + toolUse + `}`, question + "," + toolResult + "]}", true},
		{"a person spoke in the same message", Anthropic, question, message, question + "," + toolResult + `,{"type":"text","text":"Stop"}]}`, false},
		{"a paused turn", Anthropic, question, `{"content":[` + search + `],"stop_reason":"pause_turn"}`, question + `,{"role":"assistant","content":[` + search + `]}`, true},
		{"a search that is over", Anthropic, question, `{"content":[` + search + `],"stop_reason":"end_turn"}`, question + `,{"role":"assistant","content":[` + search + `]}`, false},

		{"the first round", Gemini, parts, candidate, parts + "," + geminiRound, true},
		{"the second round", Gemini, parts + "," + geminiRound, candidate, parts + "," + geminiRound + "," + geminiRound, true},
		{"snake case", Gemini, parts, candidate, parts + "," + strings.ReplaceAll(geminiRound, "functionResponse", "function_response"), true},
		{"an older round", Gemini, parts, candidate, parts + "," + geminiRound + "," + geminiRound, false},
		{"another question", Gemini, parts, candidate, `{"parts":[{"text":"Other"}]},` + geminiRound, false},
		{"a person spoke again", Gemini, parts, candidate, parts + "," + geminiRound + "," + parts, false},
	} {
		t.Run(string(c.dialect)+"/"+c.name, func(t *testing.T) {
			body := func(messages string) string { return fmt.Sprintf(`{%q:[%s]}`, c.dialect.api().turns, messages) }
			asks := asksOf(t, c.dialect, body(c.first), c.reply, "ann")
			follows := func(key [32]byte, unit string) bool {
				link := parse(t, paths[c.dialect], body(c.second)).Link(key, unit).Follows
				return link != 0 && slices.Contains(asks[:], link)
			}
			if follows(linkKey, "ann") != c.follows {
				t.Errorf("follows = %v", !c.follows)
			}
			if follows(linkKey, "bob") || follows([32]byte{2}, "ann") {
				t.Error("it follows for another unit, or under another key")
			}
		})
	}
}

func TestAnAnswerOffersNothingToFollow(t *testing.T) {
	reply := `{"id":"resp_aaaa","output":[{"type":"web_search_call","id":"ws_aaaa"},{"type":"message","content":[{"text":"A"}]}]}`
	if asks := asksOf(t, Responses, `{"input":"Q"}`, reply, ""); asks != [2]uint64{} {
		t.Errorf("asks = %v", asks)
	}
}

func TestOnlyTheSameRequestOfTheSameUnitRepeats(t *testing.T) {
	repeats := func(path, body, unit string) uint64 { return parse(t, path, body).Link(linkKey, unit).Repeats }
	const body = `{"contents":[{"parts":[{"text":"Q"}]}]}`
	first := repeats(paths[Gemini], body, "ann")
	if first == 0 || repeats(paths[Gemini], body, "ann") != first {
		t.Error("a retry does not repeat its request")
	}
	if repeats(paths[Gemini], body, "bob") == first || repeats(paths[Gemini], strings.Replace(body, "Q", "R", 1), "ann") == first {
		t.Error("another unit or question passes for a retry")
	}
}

func TestPromptBytesLeaveOutAnswersAndResults(t *testing.T) {
	for d, c := range map[Dialect]struct{ body, counted string }{
		Chat: {
			`{"messages":[{"role":"system","content":"S"},{"content":"Q","role":"user"},{"role":"assistant","content":"%[1]s"},{"role":"tool","content":"%[1]s"},{"role":"user","content":[{"text":"More"}]}]}`,
			`"S""Q"[{"text":"More"}]`,
		},
		Responses: {`{"instructions":"S","input":[{"role":"user","content":"Q"},{"type":"reasoning","content":"%[1]s"},{"type":"function_call_output","output":"%[1]s"}]}`, `"S""Q"`},
		Anthropic: {
			`{"messages":[{"role":"user","content":"Q"},{"role":"assistant","content":"%[1]s"},{"role":"user","content":[{"type":"tool_result","content":"%[1]s"},{"text":"More"}]}],"system":"S"}`,
			`"S""Q"[,{"text":"More"}]`,
		},
		Gemini: {
			`{"system_instruction":{"parts":[]},"contents":[{"parts":[{"text":"Q"}]},{"role":"model","parts":[{"text":"%[1]s"}]},{"role":"user","parts":[{"functionResponse":{"response":"%[1]s"}}]}]}`,
			`{"parts":[]}[{"text":"Q"}]`,
		},
		Completions: {`{"prompt":"Q","user":"%s"}`, `"Q"`},
	} {
		for _, other := range []string{"brief", strings.Repeat("long", 100)} {
			if got := parse(t, paths[d], fmt.Sprintf(c.body, other)).PromptBytes; got != len(c.counted) {
				t.Errorf("%s: %d bytes, want %d", d, got, len(c.counted))
			}
		}
	}
}

func BenchmarkLinking200KBOfHistory(b *testing.B) {
	result := `"` + strings.Repeat(`A \"line\" of a tool's result.\n`, 25) + `"`
	round := `,{"role":"assistant","content":[{"type":"tool_use","id":"toolu_aaaa","name":"search","input":{"for":"x"}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_aaaa","content":` + result + `}]}`
	body := []byte(`{"model":"m","messages":[{"role":"user","content":"Q"}` + strings.Repeat(round, 200_000/len(round)) + `]}`)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		request, _ := Parse(Route{Dialect: Anthropic}, body)
		request.Link(linkKey, "ann")
	}
}
