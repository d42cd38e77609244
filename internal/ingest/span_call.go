package ingest

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
)

// callOf returns a generation's call, but for its arm and ending. Each attribute
// is looked for under the GenAI conventions' name, and then under emitters' own.
func callOf(span *spanNode, found *labels) arms.Call {
	has := attributes{span.Attributes()}
	// OpenInference replaces llm.model_name by the provider's name for it, but only once a call has finished.
	request := gjson.Parse(has.text("llm.invocation_parameters"))
	call := arms.Call{
		ID:     has.custom("tailgate.call.id"),
		Unit:   cmp.Or(found.unit, has.text("gen_ai.conversation.id", "session.id")),
		Turn:   has.custom("tailgate.turn"),
		Tags:   found.tags,
		Source: emitterOf(span),
		Model: cmp.Or(has.text("gen_ai.request.model", "ai.model.id", "llm.request.model_name"), request.Get("model").Str,
			has.text("llm.model_name", "gen_ai.response.model")),
		Streamed: has.text("gen_ai.request.stream", "gen_ai.is_streaming", "llm.is_streaming") == "true" ||
			request.Get("stream").Bool() || strings.HasSuffix(span.Name(), ".doStream"),
		TTFT:         firstToken(span.Span),
		Total:        elapsed(span.StartTimestamp(), span.EndTimestamp()),
		FinishReason: finishReason(has),

		InputTokens:  has.count("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "ai.usage.inputTokens", "llm.token_count.prompt"),
		OutputTokens: has.count("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "ai.usage.outputTokens", "llm.token_count.completion"),
		CachedTokens: has.count("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
			"ai.usage.cachedInputTokens", "llm.token_count.prompt_details.cache_read"),
		CacheWriteTokens: has.count("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens",
			"gen_ai.usage.cache_creation_input_tokens", "ai.usage.inputTokenDetails.cacheWriteTokens", "llm.token_count.prompt_details.cache_write"),
		ReasoningTokens: has.count("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens",
			"ai.usage.reasoningTokens", "llm.token_count.completion_details.reasoning"),
	}
	// The conventions let error.type be the provider's HTTP status.
	if status := has.count("error.type"); http.StatusText(int(status.Value)) != "" {
		call.Status = status
	}
	if arms.AsksForTool(call.FinishReason) {
		call.Flags = arms.AskedTool
	}
	if call.ID == "" && !span.SpanID().IsEmpty() {
		call.ID = span.TraceID().String() + "-" + span.SpanID().String()
	}
	if span.StartTimestamp() != 0 {
		call.StartedAt = span.StartTimestamp().AsTime()
	}
	return call
}

// finishReason also reads a list that was sent as JSON text, as .NET's emitters send it.
func finishReason(has attributes) string {
	reason := has.text("gen_ai.response.finish_reasons", "ai.response.finishReason", "llm.finish_reason", "gen_ai.completion.0.finish_reason")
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

func firstToken(span ptrace.Span) arms.Maybe[float64] {
	has := attributes{span.Attributes()}
	inSeconds := has.number(1000, "gen_ai.response.time_to_first_chunk", "gen_ai.client.operation.time_to_first_chunk")
	if ttft := inSeconds.Or(has.number(1, "ai.response.msToFirstChunk")); ttft.Known {
		return ttft
	}
	for _, event := range span.Events().All() {
		switch event.Name() {
		case "ai.stream.firstChunk", "gen_ai.content.completion.chunk", "llm.content.completion.chunk", "First Token Stream Event":
			return elapsed(span.StartTimestamp(), event.Timestamp())
		}
	}
	return arms.Maybe[float64]{}
}

// evidenceOf gathers what a span says of how its call ended. A status that is
// unset says nothing: emitters leave it so when a call is cancelled.
func evidenceOf(span ptrace.Span, call *arms.Call) arms.Evidence {
	evidence := arms.Evidence{
		Status: int(call.Status.Value), FinishReason: call.FinishReason,
		Ended:   span.Status().Code() == ptrace.StatusCodeOk,
		Counted: call.OutputTokens.Value > 0 && !marksTheEnd(call.Source),
	}
	if words := (attributes{span.Attributes()}).text("error.type"); words != "" || span.Status().Code() == ptrace.StatusCodeError {
		for _, event := range span.Events().All() {
			if event.Name() == "exception" {
				words += " " + attributes{event.Attributes()}.text("exception.type")
			}
		}
		evidence.Failure = arms.FailureIn(words + " " + span.Status().Message())
	}
	return evidence
}
