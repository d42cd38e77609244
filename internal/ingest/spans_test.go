package ingest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
)

// attrs writes OTLP's JSON for pairs of keys and values; a value that starts with a brace is typed.
func attrs(pairs ...string) string {
	var list []string
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.HasPrefix(pair[1], "{") {
			pair[1] = fmt.Sprintf(`{"stringValue":%q}`, pair[1])
		}
		list = append(list, fmt.Sprintf(`{"key":%q,"value":%s}`, pair[0], pair[1]))
	}
	return `"attributes":[` + strings.Join(list, ",") + "]"
}

// span lasts two seconds.
func span(id, parent int, fields ...string) string {
	return fmt.Sprintf(`{"traceId":"5B8EFFF798038103D269B633813FC60C","spanId":"%016x","parentSpanId":"%016x","kind":3,
		"startTimeUnixNano":"1800000000000000000","endTimeUnixNano":1800000002000000000,%s}`, id, parent, strings.Join(fields, ","))
}

func read(t *testing.T, scope string, spans ...string) []*Inference {
	t.Helper()
	body := fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"scope":{"name":%q},"spans":[%s]}]}]}`, scope, strings.Join(spans, ","))
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(Inferences(traces, func(key string) bool { return key == "bot" }))
}

func TestAConventionalSpanBecomesACall(t *testing.T) {
	got := read(t, "app", span(1, 0, attrs(
		"gen_ai.operation.name", "chat", "gen_ai.request.model", "m", "gen_ai.request.stream", `{"boolValue":true}`,
		"gen_ai.response.time_to_first_chunk", `{"doubleValue":0.25}`, "gen_ai.usage.input_tokens", `{"intValue":"90"}`,
		"gen_ai.usage.output_tokens", `{"intValue":40}`, "gen_ai.response.finish_reasons", `{"arrayValue":{"values":[{"stringValue":"stop"}]}}`,
		"gen_ai.conversation.id", "c1", "user.id", "u1", "tailgate.tag.region", "eu", "gen_ai.input.messages", "a private question",
	), `"events":[{"name":"feature_flag.evaluation",`+attrs("feature_flag.key", "bot", "feature_flag.result.variant", "concise")+`}]`))
	want := []*Inference{{Flags: []Flag{{Key: "bot", Variant: "concise"}}, Call: arms.Call{
		ID: "5b8efff798038103d269b633813fc60c-0000000000000001", StartedAt: time.Unix(1800000000, 0), Unit: "u1", Model: "m", Ending: arms.OK,
		Streamed: true, TTFT: arms.Some(250.0), Total: arms.Some(2000.0), InputTokens: arms.Some[int64](90), OutputTokens: arms.Some[int64](40),
		FinishReason: "stop", Source: "otlp", Tags: map[string]string{"region": "eu"},
	}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEachEmitterKeepsItsClockAlsoWithoutAFirstToken(t *testing.T) {
	chunks := `"events":[{"name":"llm.content.completion.chunk","timeUnixNano":"1800000000300000000"},{"name":"llm.content.completion.chunk","timeUnixNano":"1800000000900000000"}]`
	for _, test := range []struct {
		scope, name, silent, timed string
		source                     arms.Source
	}{
		{"gen_ai", "chat m", attrs("gen_ai.operation.name", "chat"), attrs("gen_ai.operation.name", "chat", "gen_ai.client.operation.time_to_first_chunk", `{"doubleValue":0.3}`), vercel},
		{"ai", "ai.streamText.doStream", attrs(), attrs("ai.response.msToFirstChunk", `{"doubleValue":300}`), vercel},
		{"sdk", "anthropic.messages.create", attrs("gen_ai.operation.name", "chat"), attrs("gen_ai.operation.name", "chat", "gen_ai.response.time_to_first_chunk", `{"doubleValue":0.3}`), anthropic},
		{"opentelemetry.instrumentation.openai.v1", "openai.chat", attrs("llm.request.type", "chat"), attrs("llm.request.type", "chat") + "," + chunks, openLLMetry},
	} {
		name := fmt.Sprintf(`"name":%q`, test.name)
		got := read(t, test.scope, span(1, 0, name, test.timed), span(2, 0, name, test.silent))
		if len(got) != 2 || got[0].Call.TTFT != arms.Some(300.0) || got[1].Call.TTFT.Known || got[0].Call.Source != test.source || got[1].Call.Source != test.source {
			t.Errorf("%s: got %s", test.name, cmp.Diff(nil, got))
		}
	}
}

func TestACallUnderOtherSpansCountsOnce(t *testing.T) {
	got := read(t, "ai",
		span(1, 0, attrs("ai.operationId", "ai.streamText", "ai.usage.outputTokens", "40",
			"ai.settings.context.feature_flag.key", "bot", "ai.settings.context.feature_flag.result.variant", "b", "ai.settings.context.userId", "u1")),
		span(2, 1, attrs("ai.operationId", "ai.streamText.doStream")),
		span(3, 2, attrs("gen_ai.operation.name", "chat")),
		span(4, 1, attrs("gen_ai.operation.name", "embeddings", "gen_ai.system", "openai")),
		span(5, 6, attrs("gen_ai.operation.name", "execute_tool")), span(6, 5, attrs()),
	)
	if len(got) != 1 || !strings.HasSuffix(got[0].Call.ID, "02") || got[0].Call.Unit != "u1" || !slices.Equal(got[0].Flags, []Flag{{Key: "bot", Variant: "b"}}) {
		t.Errorf("got %s", cmp.Diff(nil, got))
	}
}

func TestAFailedSpanKeepsItsKindOfEnding(t *testing.T) {
	for kind, want := range map[string]arms.Ending{
		"openai.APITimeoutError": arms.Timeout, "504": arms.Timeout, "context.DeadlineExceeded": arms.Timeout,
		"AbortError": arms.Abandoned, "asyncio.CancelledError": arms.Abandoned, "429": arms.Error, "": arms.Error,
	} {
		if got := read(t, "app", span(1, 0, `"status":{"code":2}`, attrs("gen_ai.operation.name", "chat", "error.type", kind))); got[0].Call.Ending != want {
			t.Errorf("%q: got %s, want %s", kind, got[0].Call.Ending, want)
		}
	}
}

func TestEmittersOwnSpellingsOfTokensAndReasonsAreRead(t *testing.T) {
	call := read(t, "app", span(1, 0, attrs("gen_ai.operation.name", "chat", "gen_ai.response.finish_reasons", `["length"]`,
		"ai.usage.cachedInputTokens", `{"intValue":30}`, "ai.usage.reasoningTokens", `{"intValue":7}`)))[0].Call
	if call.FinishReason != "length" || call.CachedTokens.Value != 30 || call.ReasoningTokens.Value != 7 {
		t.Errorf("got %+v", call)
	}
}

func TestAnAbortedGenerationIsNotFinishedThoughItsSpanHasNoError(t *testing.T) {
	if got := read(t, "app", span(1, 0, attrs("gen_ai.operation.name", "chat", "gen_ai.response.finish_reasons", "abort"))); got[0].Call.Ending != arms.Abandoned {
		t.Errorf("got %s", got[0].Call.Ending)
	}
}

func TestAParentWithManyLabelsIsReadOnceAndNotCopiedToEachChild(t *testing.T) {
	const many = 2000
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	parent := spans.AppendEmpty()
	parent.SetSpanID([8]byte{1})
	for i := range many {
		parent.Attributes().PutStr(fmt.Sprint(tagPrefix, i), "x")
		flag := parent.Events().AppendEmpty()
		flag.SetName("feature_flag.evaluation")
		flag.Attributes().PutStr("feature_flag.key", fmt.Sprint("flag", i))
		child := spans.AppendEmpty()
		child.SetParentSpanID(parent.SpanID())
		child.Attributes().PutStr("gen_ai.operation.name", "chat")
	}
	asked := 0
	got := slices.Collect(Inferences(traces, func(key string) bool { asked++; return key == "flag1999" }))
	if last := got[many-1]; asked != many || len(last.Flags) != 1 || last.OtherFlag != "flag0" || len(last.Call.Tags) != arms.MaxTags+1 {
		t.Errorf("looked up %d flags, and got %+v", asked, last)
	}
}
