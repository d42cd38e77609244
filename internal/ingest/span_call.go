package ingest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
)

// isInference tells a generation from the agent, tool and embedding spans
// around it, some of which repeat its token counts.
func isInference(span ptrace.Span) bool {
	has := attributes{span.Attributes()}
	if step := has.text("ai.operationId"); step != "" {
		return strings.HasSuffix(step, ".doStream") || strings.HasSuffix(step, ".doGenerate")
	}
	if operation := has.text("gen_ai.operation.name", "llm.request.type"); operation != "" {
		return slices.Contains([]string{"chat", "text_completion", "generate_content", "completion"}, operation)
	}
	return strings.HasSuffix(span.Name(), ".doStream") || strings.HasSuffix(span.Name(), ".doGenerate") ||
		span.Kind() == ptrace.SpanKindClient && has.text("gen_ai.provider.name", "gen_ai.system") != ""
}

func callOf(span scoped, found *labels) arms.Call {
	has := attributes{span.Attributes()}
	call := arms.Call{
		ID:    has.custom("tailgate.call.id"),
		Unit:  cmp.Or(found.unit, has.text("gen_ai.conversation.id")),
		Tags:  found.tags,
		Model: has.text("gen_ai.request.model", "ai.model.id", "gen_ai.response.model"),
		Total: elapsed(span.StartTimestamp(), span.EndTimestamp()),

		InputTokens:     has.count("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "ai.usage.inputTokens"),
		OutputTokens:    has.count("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "ai.usage.outputTokens"),
		CachedTokens:    has.count("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens", "ai.usage.cachedInputTokens"),
		ReasoningTokens: has.count("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens", "ai.usage.reasoningTokens"),
		FinishReason:    finishReason(has),
		Streamed:        has.text("gen_ai.request.stream", "gen_ai.is_streaming", "llm.is_streaming") == "true" || strings.HasSuffix(span.Name(), ".doStream"),
	}
	if call.ID == "" && !span.SpanID().IsEmpty() {
		call.ID = span.TraceID().String() + "-" + span.SpanID().String()
	}
	if span.StartTimestamp() != 0 {
		call.StartedAt = span.StartTimestamp().AsTime()
	}
	call.TTFT, call.Source = firstToken(span)
	call.Ending, call.Deadline = endingOf(span.Span, call.FinishReason)
	return call
}

// finishReason also reads a list that was sent as JSON text, as .NET's emitters send it.
func finishReason(has attributes) string {
	reason := has.text("gen_ai.response.finish_reasons", "ai.response.finishReason")
	if strings.HasPrefix(reason, "[") {
		return gjson.Get(reason, "0").String()
	}
	return reason
}

func elapsed(from, to pcommon.Timestamp) arms.Maybe[float64] {
	if from == 0 || to == 0 {
		return arms.Maybe[float64]{}
	}
	return arms.Milliseconds(time.Duration(to - from))
}

// The emitters that stop the first-token clock at an event of their own.
const (
	vercel      = arms.FromOTLP + ":vercel"
	anthropic   = arms.FromOTLP + ":anthropic"
	openLLMetry = arms.FromOTLP + ":openllmetry"
)

// firstToken returns the time to the first chunk, and whose clock that is.
func firstToken(span scoped) (arms.Maybe[float64], arms.Source) {
	has, source := attributes{span.Attributes()}, emitter(span)
	if ttft := has.number(1000, "gen_ai.response.time_to_first_chunk"); ttft.Known {
		return ttft, source
	}
	if ttft := has.number(1000, "gen_ai.client.operation.time_to_first_chunk").Or(has.number(1, "ai.response.msToFirstChunk")); ttft.Known {
		return ttft, vercel
	}
	for _, event := range span.Events().All() {
		switch event.Name() {
		case "ai.stream.firstChunk":
			return elapsed(span.StartTimestamp(), event.Timestamp()), vercel
		case "gen_ai.content.completion.chunk", "llm.content.completion.chunk":
			return elapsed(span.StartTimestamp(), event.Timestamp()), openLLMetry
		}
	}
	return arms.Maybe[float64]{}, source
}

// emitter does not go by the first-token signal, which a call that timed out
// lacks: an arm with more timeouts would seem to have another clock.
func emitter(span scoped) arms.Source {
	switch {
	case span.scope == "ai" || span.scope == "gen_ai" || strings.HasPrefix(span.Name(), "ai."):
		return vercel
	case strings.HasPrefix(span.Name(), "anthropic.messages."):
		return anthropic
	case span.Name() == "openai.chat" || span.Name() == "openai.completion" || strings.HasPrefix(span.scope, "@traceloop/"):
		return openLLMetry
	}
	return arms.FromOTLP
}

// endingOf goes by the error's type and words, since the conventions list no types.
func endingOf(span ptrace.Span, reason string) (arms.Ending, arms.Deadline) {
	kind := attributes{span.Attributes()}.text("error.type")
	if kind == "" && span.Status().Code() != ptrace.StatusCodeError && !slices.Contains([]string{"error", "timeout", "abort"}, reason) {
		return arms.OK, ""
	}
	words := kind + " " + reason + " " + span.Status().Message()
	for _, event := range span.Events().All() {
		if event.Name() == "exception" {
			words += " " + attributes{event.Attributes()}.text("exception.type")
		}
	}
	words = strings.ToLower(words)
	mentions := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(words, part) })
	}
	switch {
	case kind == "408" || kind == "504":
		return arms.Timeout, arms.ProviderDeadline
	case mentions("timeout", "timed out", "deadline"):
		return arms.Timeout, ""
	case mentions("cancel", "abort", "generatorexit"):
		return arms.Abandoned, ""
	}
	return arms.Error, ""
}
