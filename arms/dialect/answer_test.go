package dialect

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms/sse"
)

// firstReadable streams the text in pieces of a size, and returns the offset of
// the piece with which the answer begins, or -1.
func firstReadable(text []rune, size int) int {
	meter, first := Chat.NewMeter(), -1
	for at := 0; at < len(text); at += size {
		literal, _ := json.Marshal(string(text[at:min(at+size, len(text))]))
		step := meter.Event(sse.Parse([]byte(`data: {"choices":[{"delta":{"content":` + string(literal) + `}}]}`)))
		if step.Retracts {
			first = -1
		}
		if step.Token == Text && first < 0 {
			first = at
		}
	}
	return first
}

func TestTheAnswerStartsAtTheSameLetterHoweverTheTextIsCut(t *testing.T) {
	// A ^ stands before the letter that shows that the answer has begun.
	for _, marked := range []string{
		"^Yes", "\n\u200b ^Yes", "<think>hm</think>^Yes", " <think>a <b> </thin> c</think>\n\n^Yes </think>", "<think></think><think>hm</think>^Yes",
		"hm, so</think>\n^Yes", "[THINK]hm[/THINK]^Yes", "<thinking>hm</thinking>^Yes", "<|channel|>analysis<|message|>hm<|end|><|channel|>final<|message|>^Yes",
		"^Write <think> and </think> around it", "<^b>Yes", "<thin^g>", "<think>cut off at the cap", " \n",
	} {
		before, _, hasAnswer := strings.Cut(marked, "^")
		text := []rune(strings.Replace(marked, "^", "", 1))
		for size := 1; size <= len(text); size++ {
			want := -1
			if hasAnswer {
				want = len([]rune(before)) / size * size
			}
			if got := firstReadable(text, size); got != want {
				t.Errorf("%q in pieces of %d: starts at %d, want %d", marked, size, got, want)
			}
		}
	}
}

func TestTextAndARequestForAToolAreToldApart(t *testing.T) {
	for _, c := range []struct {
		dialect    Dialect
		body       string
		text, tool bool
	}{
		{Chat, `{"choices":[{"message":{"content":"<think>hm</think> ","tool_calls":[{"function":{"name":"f"}}]}}]}`, false, true},
		{Chat, `{"choices":[{"message":{"content":"a","tool_calls":null,"audio":null,"images":[],"executed_tools":[{"output":"b"}]}}]}`, true, false},
		{Chat, `{"choices":[{"message":{"content":"<think>hm"}},{"message":{"content":"a"},"index":1}]}`, true, false},
		{Completions, `{"choices":[{"text":"a"}]}`, true, false},
		{Responses, `{"output":[{"type":"reasoning","content":[{"text":"hm"}]},{"type":"function_call"}]}`, false, true},
		{Responses, `{"output":[{"type":"tool_search_call","execution":"client"}]}`, false, true},
		{Responses, `{"output":[{"type":"shell_call","environment":{"type":"container_reference"}},{"type":"custom_tool_call","call_id":"xs_call_1"}]}`, false, false},
		{Responses, `{"output":[{"type":"image_generation_call","result":"aGk="}]}`, true, false},
		{Anthropic, `{"content":[{"type":"text","text":"a"},{"type":"tool_use"}]}`, true, true},
		{Anthropic, `{"content":[{"type":"mcp_tool_use"},{"type":"mcp_tool_result","content":[{"type":"text","text":"a"}]}]}`, false, false},
		{Gemini, `{"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"functionCall":{}}]}}]}`, false, true},
		{Gemini, `{"candidates":[{"content":{"parts":[{"toolCall":{}},{"inlineData":{}}]}}]}`, true, false},
	} {
		if meter := c.dialect.NewMeter(); !meter.Body([]byte(c.body)) || meter.HasText() != c.text || meter.AsksForTool() != c.tool {
			t.Errorf("%s: text %t, tool %t", c.body, meter.HasText(), meter.AsksForTool())
		}
	}
}
