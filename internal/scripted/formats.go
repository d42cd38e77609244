package scripted

import (
	"encoding/json"
	"fmt"

	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// format writes one dialect's replies: a stream in its parts, or a whole body.
type format interface {
	open(a *answer)
	chunk(a *answer, c chunk)
	call(a *answer, c toolCall)
	end(a *answer)
	whole(a *answer) string
}

var formats = map[dialect.Dialect]format{
	dialect.Chat: chat{}, dialect.Completions: completions{}, dialect.Responses: responses{},
	dialect.Anthropic: anthropic{}, dialect.Gemini: gemini{},
}

func quote(text string) string {
	literal, _ := json.Marshal(text) // a string always encodes
	return string(literal)
}

func (a *answer) data(text string) { fmt.Fprintf(a.w, "data: %s\n\n", text) }

// event writes a named event, whose data starts with its type.
func (a *answer) event(kind, fields string) {
	if a.dialect == dialect.Responses {
		fields += fmt.Sprintf(`,"sequence_number":%d`, a.events)
		a.events++
	}
	fmt.Fprintf(a.w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fields)
}

func (a *answer) completion(object, choices, usage string) string {
	return fmt.Sprintf(`{"id":"scripted-%016x","object":%q,"created":%d,"model":%s,"choices":[%s]%s}`, a.nonce, object, a.start.Unix(), a.model, choices, usage)
}

func (a *answer) openAIUsage(input, output string) string {
	return fmt.Sprintf(`,"usage":{"%[1]s_tokens":%[3]d,"%[2]s_tokens":%[4]d,"total_tokens":%[5]d,"%[1]s_tokens_details":{"cached_tokens":%[6]d},"%[2]s_tokens_details":{"reasoning_tokens":%[7]d}}`,
		input, output, a.InputTokens, a.OutputTokens, a.InputTokens+a.OutputTokens, a.CachedTokens, a.ReasoningTokens)
}

func (a *answer) endCompletion(object, choice string) {
	a.data(a.completion(object, `{"index":0,`+choice+`,"finish_reason":`+a.finish("stop", "tool_calls")+`}`, ""))
	if a.withUsage {
		a.data(a.completion(object, "", a.openAIUsage("prompt", "completion")))
	}
	a.data("[DONE]")
}

type chat struct{}

func (chat) delta(a *answer, delta string) {
	a.data(a.completion("chat.completion.chunk", `{"index":0,"delta":{`+delta+`},"finish_reason":null}`, ""))
}

func (f chat) open(a *answer) { f.delta(a, `"role":"assistant","content":""`) }

func (f chat) chunk(a *answer, c chunk) {
	if c.reasoning {
		f.delta(a, `"reasoning_content":"`+c.text+`"`)
	} else {
		f.delta(a, `"content":"`+c.text+`"`)
	}
}

func (chat) toolCall(c toolCall) string {
	return fmt.Sprintf(`{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}`, c.index, c.id, c.name, quote(c.arguments))
}

func (f chat) call(a *answer, c toolCall) { f.delta(a, `"tool_calls":[`+f.toolCall(c)+`]`) }

func (chat) end(a *answer) { a.endCompletion("chat.completion.chunk", `"delta":{}`) }

func (f chat) whole(a *answer) string {
	message := `"content":"` + a.text() + `"`
	if len(a.ToolCalls) > 0 {
		message += `,"tool_calls":[` + a.list("", f.toolCall) + `]`
	}
	choice := `{"index":0,"message":{"role":"assistant",` + message + `},"finish_reason":` + a.finish("stop", "tool_calls") + `}`
	return a.completion("chat.completion", choice, a.openAIUsage("prompt", "completion"))
}

type completions struct{}

func (completions) open(*answer) {}

func (completions) chunk(a *answer, c chunk) {
	if !c.reasoning {
		a.data(a.completion("text_completion", `{"index":0,"text":"`+c.text+`","finish_reason":null}`, ""))
	}
}

func (completions) call(*answer, toolCall) {}

func (completions) end(a *answer) { a.endCompletion("text_completion", `"text":""`) }

func (completions) whole(a *answer) string {
	return a.completion("text_completion", `{"index":0,"text":"`+a.text()+`","finish_reason":"stop"}`, a.openAIUsage("prompt", "completion"))
}

type responses struct{}

const (
	reasoningItem = `{"id":"rs_scripted","type":"reasoning","summary":[]}`
	messageItem   = `{"id":"msg_scripted","type":"message","role":"assistant","status":%q,"content":[%s]}`
	outputText    = `{"type":"output_text","text":%q,"annotations":[]}`
)

func (responses) response(a *answer, status, output, usage string) string {
	return fmt.Sprintf(`{"id":"resp_%d_%016x","object":"response","created_at":%d,"status":%q,"error":null,"model":%s,"output":[%s]%s}`,
		a.results, a.nonce, a.start.Unix(), status, a.model, output, usage)
}

func (f responses) open(a *answer) {
	a.event("response.created", `,"response":`+f.response(a, "in_progress", "", ""))
}

func (responses) chunk(a *answer, c chunk) {
	item, place, kind := reasoningItem, `,"output_index":0`, "response.reasoning_text.delta"
	part := `,"item_id":"rs_scripted","content_index":0`
	if !c.reasoning {
		item, place = fmt.Sprintf(messageItem, "in_progress", ""), fmt.Sprintf(`,"output_index":%d`, min(1, a.ReasoningTokens))
		kind, part = "response.output_text.delta", `,"item_id":"msg_scripted","content_index":0`
	}
	if c.first {
		a.event("response.output_item.added", place+`,"item":`+item)
	}
	if c.first && !c.reasoning {
		a.event("response.content_part.added", place+part+`,"part":`+fmt.Sprintf(outputText, ""))
	}
	a.event(kind, place+part+`,"delta":"`+c.text+`"`)
	if c.last && !c.reasoning {
		item = fmt.Sprintf(messageItem, "completed", fmt.Sprintf(outputText, a.text()))
	}
	if c.last {
		a.event("response.output_item.done", place+`,"item":`+item)
	}
}

func (responses) toolCall(c toolCall) string {
	return fmt.Sprintf(`{"id":"fc_%s,"type":"function_call","status":"completed","call_id":%s,"name":%s,"arguments":%s}`, c.id[1:], c.id, c.name, quote(c.arguments))
}

func (f responses) call(a *answer, c toolCall) {
	place := fmt.Sprintf(`,"output_index":%d`, c.block)
	a.event("response.output_item.added", place+`,"item":`+f.toolCall(toolCall{id: c.id, name: c.name}))
	a.event("response.function_call_arguments.delta", place+`,"item_id":"fc_`+c.id[1:]+`,"delta":`+quote(c.arguments))
	a.event("response.output_item.done", place+`,"item":`+f.toolCall(c))
}

func (f responses) end(a *answer) { a.event("response.completed", `,"response":`+f.whole(a)) }

func (f responses) whole(a *answer) string {
	output := a.list(fmt.Sprintf(messageItem, "completed", fmt.Sprintf(outputText, a.text())), f.toolCall)
	if a.ReasoningTokens > 0 {
		output = reasoningItem + "," + output
	}
	return f.response(a, "completed", output, a.openAIUsage("input", "output"))
}

type anthropic struct{}

func (anthropic) usage(a *answer, output, thinking int) string {
	return fmt.Sprintf(`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d,"output_tokens_details":{"thinking_tokens":%d}}`,
		a.InputTokens-a.CachedTokens, a.CachedTokens, output, thinking)
}

func (anthropic) message(a *answer, content, reason, usage string) string {
	return fmt.Sprintf(`{"id":"msg_%016x","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,%s}`, a.nonce, a.model, content, reason, usage)
}

func (f anthropic) open(a *answer) {
	a.event("message_start", `,"message":`+f.message(a, "", "null", f.usage(a, 1, 0)))
	a.event("ping", "")
}

func (anthropic) chunk(a *answer, c chunk) {
	kind, index := "thinking", `,"index":0`
	if !c.reasoning {
		kind, index = "text", fmt.Sprintf(`,"index":%d`, min(1, a.ReasoningTokens))
	}
	if c.first {
		a.event("content_block_start", fmt.Sprintf(`%s,"content_block":{"type":%q,%q:""}`, index, kind, kind))
	}
	a.event("content_block_delta", fmt.Sprintf(`%s,"delta":{"type":"%s_delta",%q:%q}`, index, kind, kind, c.text))
	if c.last {
		a.event("content_block_stop", index)
	}
}

func (anthropic) toolCall(c toolCall) string {
	return fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":%s}`, c.id, c.name, c.arguments)
}

func (f anthropic) call(a *answer, c toolCall) {
	index := fmt.Sprintf(`,"index":%d`, c.block)
	a.event("content_block_start", index+`,"content_block":`+f.toolCall(toolCall{id: c.id, name: c.name, arguments: "{}"}))
	a.event("content_block_delta", index+`,"delta":{"type":"input_json_delta","partial_json":`+quote(c.arguments)+`}`)
	a.event("content_block_stop", index)
}

func (f anthropic) end(a *answer) {
	a.event("message_delta", `,"delta":{"stop_reason":`+a.finish("end_turn", "tool_use")+`},`+f.usage(a, a.OutputTokens, a.ReasoningTokens))
	a.event("message_stop", "")
}

func (f anthropic) whole(a *answer) string {
	content := a.list(`{"type":"text","text":"`+a.text()+`"}`, f.toolCall)
	return f.message(a, content, a.finish("end_turn", "tool_use"), f.usage(a, a.OutputTokens, a.ReasoningTokens))
}

type gemini struct{}

func (gemini) open(*answer) {}

func (gemini) part(a *answer, part string) {
	a.data(fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[%s]}}],"modelVersion":%s}`, part, a.model))
}

func (f gemini) chunk(a *answer, c chunk) {
	f.part(a, fmt.Sprintf(`{"text":%q,"thought":%t}`, c.text, c.reasoning))
}

// toolCall has no id, which is how most of Gemini's models send one.
func (gemini) toolCall(c toolCall) string {
	return fmt.Sprintf(`{"functionCall":{"name":%s,"args":%s}}`, c.name, c.arguments)
}

func (f gemini) call(a *answer, c toolCall) { f.part(a, f.toolCall(c)) }

func (gemini) last(a *answer, parts string) string {
	return fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],"modelVersion":%s,`+
		`"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"thoughtsTokenCount":%d,"totalTokenCount":%d}}`,
		parts, a.model, a.InputTokens, a.CachedTokens, a.OutputTokens-a.ReasoningTokens, a.ReasoningTokens, a.InputTokens+a.OutputTokens)
}

func (f gemini) end(a *answer) { a.data(f.last(a, `{"text":""}`)) }

func (f gemini) whole(a *answer) string {
	return f.last(a, a.list(`{"text":"`+a.text()+`"}`, f.toolCall))
}
