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
	"github.com/tailgate-ab/tailgate/internal/callfile"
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

// flagged is attrs for a span in arm b.
func flagged(pairs ...string) string {
	return attrs(append(pairs, "feature_flag.key", "bot", "feature_flag.result.variant", "b")...)
}

var bot = &arms.Experiment{Name: "bot", Provider: "main"}

// export reads the spans as a server with this memory would, and returns their calls and the faults of the rest.
func export(t *testing.T, memory *spanMemory, scope string, spans ...string) (calls []arms.Call, faults []string) {
	t.Helper()
	body := fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"scope":{"name":%q},"spans":[%s]}]}]}`, scope, strings.Join(spans, ","))
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	batch := spanBatch{
		experiment: func(name string) *arms.Experiment { return map[string]*arms.Experiment{"bot": bot}[name] },
		providers:  arms.Providers{"main": {OKFinishReasons: []string{"done"}}},
	}
	if err := batch.read(traces, memory); err != nil {
		t.Fatal(err)
	}
	records := batch.records[bot]
	for _, fault := range batch.receipt.Faults {
		records = append(records, &callfile.Record{Err: fault.Err})
	}
	for i := range records {
		if err := records[i].Err; err != nil {
			faults = append(faults, err.Error())
		} else {
			calls = append(calls, records[i].Call)
		}
	}
	return calls, faults
}

// read is for an export that stands alone, and has no fault.
func read(t *testing.T, scope string, spans ...string) []arms.Call {
	t.Helper()
	calls, faults := export(t, newSpanMemory(), scope, spans...)
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	return calls
}

func TestAConventionalSpanBecomesACall(t *testing.T) {
	got := read(t, "app", span(1, 0, attrs(
		"gen_ai.operation.name", "chat", "gen_ai.request.model", "m", "gen_ai.request.stream", `{"boolValue":true}`,
		"gen_ai.response.time_to_first_chunk", `{"doubleValue":0.25}`, "gen_ai.usage.input_tokens", `{"intValue":"90"}`,
		"gen_ai.usage.output_tokens", `{"intValue":40}`, "gen_ai.response.finish_reasons", `{"arrayValue":{"values":[{"stringValue":"stop"}]}}`,
		"gen_ai.conversation.id", "c1", "user.id", "u1", "tailgate.tag.region", "eu", "gen_ai.input.messages", "a private question",
	), `"events":[{"name":"feature_flag.evaluation",`+attrs("feature_flag.key", "bot", "feature_flag.result.variant", "concise")+`}]`))
	want := []arms.Call{{
		Arm: "concise", ID: "5b8efff798038103d269b633813fc60c-0000000000000001", StartedAt: time.Unix(1800000000, 0), Unit: "u1", Turn: "5b8efff798038103d269b633813fc60c", Model: "m", Ending: arms.OK,
		Streamed: true, TTFT: arms.Some(250.0), Total: arms.Some(2000.0), InputTokens: arms.Some[int64](90), OutputTokens: arms.Some[int64](40),
		FinishReason: "stop", Source: "otlp", Tags: map[string]string{"region": "eu"},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASpansTurnIsItsTraceOnlyWithAUnit(t *testing.T) {
	for _, test := range []struct {
		attributes []string
		turn       string
		flags      arms.Flags
	}{
		{[]string{"user.id", "ann", "ai.response.finishReason", "tool-calls"}, "5b8efff798038103d269b633813fc60c", arms.AskedTool},
		{[]string{"feature_flag.context.id", "ann", "ai.response.finishReason", "stop"}, "5b8efff798038103d269b633813fc60c", 0},
		{[]string{"user.id", "ann", "tailgate.turn", "own", "gen_ai.response.finish_reasons", `["tool_use"]`}, "own", arms.AskedTool},
		{[]string{"gen_ai.response.finish_reasons", "tool_call"}, "", arms.AskedTool},
	} {
		got := read(t, "app", span(1, 0, flagged(append(test.attributes, "gen_ai.operation.name", "chat")...)))[0]
		if got.Turn != test.turn || got.Flags != test.flags {
			t.Errorf("%q gives turn %q and flags %b", test.attributes, got.Turn, got.Flags)
		}
	}
}

func TestEachEmitterKeepsItsClockAlsoWithoutAFirstToken(t *testing.T) {
	chunks := `"events":[{"name":"llm.content.completion.chunk","timeUnixNano":"1800000000300000000"},{"name":"llm.content.completion.chunk","timeUnixNano":"1800000000900000000"}]`
	for _, test := range []struct {
		scope, name, silent, timed string
		source                     arms.Source
	}{
		{"gen_ai", "chat m", flagged("gen_ai.operation.name", "chat"), flagged("gen_ai.operation.name", "chat", "gen_ai.client.operation.time_to_first_chunk", `{"doubleValue":0.3}`), vercel},
		{"ai", "ai.streamText.doStream", flagged(), flagged("ai.response.msToFirstChunk", `{"doubleValue":300}`), vercel},
		{"sdk", "anthropic.messages.create", flagged("gen_ai.operation.name", "chat"), flagged("gen_ai.operation.name", "chat", "gen_ai.response.time_to_first_chunk", `{"doubleValue":0.3}`), anthropic},
		{"opentelemetry.instrumentation.openai.v1", "openai.chat", flagged("llm.request.type", "chat"), flagged("llm.request.type", "chat") + "," + chunks, openLLMetry},
		{"openinference", "ChatCompletion", flagged("openinference.span.kind", "LLM"), flagged("openinference.span.kind", "LLM") + "," + strings.ReplaceAll(chunks, "llm.content.completion.chunk", "First Token Stream Event"), openInference},
		// With the app's own tracer, or a span named by the conventions, only a first token would tell the emitter.
		{"my-app", "chat m", flagged("gen_ai.operation.name", "chat"), flagged("gen_ai.operation.name", "chat", "gen_ai.client.operation.time_to_first_chunk", `{"doubleValue":0.3}`), arms.FromOTLP},
		{"my-app", "chat m", flagged("gen_ai.operation.name", "chat"), flagged("gen_ai.operation.name", "chat") + "," + chunks, arms.FromOTLP},
	} {
		name := fmt.Sprintf(`"name":%q`, test.name)
		got := read(t, test.scope, span(1, 0, name, test.timed), span(2, 0, name, test.silent))
		if len(got) != 2 || got[0].TTFT != arms.Some(300.0) || got[1].TTFT.Known || got[0].Source != test.source || got[1].Source != test.source {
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
	if len(got) != 1 || !strings.HasSuffix(got[0].ID, "02") || got[0].Unit != "u1" || got[0].Arm != "b" {
		t.Errorf("got %s", cmp.Diff(nil, got))
	}
}

func TestACallWhoseSpansComeInTwoExportsCountsOnce(t *testing.T) {
	chat := flagged("gen_ai.operation.name", "chat")
	for _, outer := range []string{chat, flagged("gen_ai.operation.name", "invoke_agent")} {
		memory := newSpanMemory()
		first, _ := export(t, memory, "", span(2, 1, chat))
		second, faults := export(t, memory, "", span(1, 9, outer), span(3, 9, chat))
		if len(first) != 1 || len(second) != 1 || len(faults) > 0 {
			t.Errorf("the inner span gave %d calls, and the outer one with another call %d: %q", len(first), len(second), faults)
		}
	}
}

func TestAFailedSpanKeepsItsKindOfEnding(t *testing.T) {
	for kind, want := range map[string]arms.Ending{
		"openai.APITimeoutError": arms.Timeout, "504": arms.Timeout, "context.DeadlineExceeded": arms.Timeout,
		"AbortError": arms.Abandoned, "asyncio.CancelledError": arms.Abandoned, "429": arms.Error, "": arms.Error,
	} {
		if got := read(t, "app", span(1, 0, `"status":{"code":2}`, flagged("gen_ai.operation.name", "chat", "error.type", kind))); got[0].Ending != want {
			t.Errorf("%q: got %s, want %s", kind, got[0].Ending, want)
		}
	}
}

func TestEmittersOwnSpellingsOfTokensAndReasonsAreRead(t *testing.T) {
	for _, names := range [][4]string{
		{"gen_ai.response.finish_reasons", "ai.usage.cachedInputTokens", "ai.usage.inputTokenDetails.cacheWriteTokens", "ai.usage.reasoningTokens"},
		{"gen_ai.response.finish_reasons", "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.reasoning.output_tokens"},
		{"gen_ai.response.finish_reasons", "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.reasoning.output_tokens"},
		{"gen_ai.completion.0.finish_reason", "gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.reasoning_tokens"},
		{"llm.finish_reason", "llm.token_count.prompt_details.cache_read", "llm.token_count.prompt_details.cache_write", "llm.token_count.completion_details.reasoning"},
	} {
		call := read(t, "app", span(1, 0, flagged("gen_ai.operation.name", "chat", names[0], `["length"]`,
			names[1], `{"intValue":30}`, names[2], `{"intValue":20}`, names[3], `{"intValue":7}`)))[0]
		if call.FinishReason != "length" || call.CachedTokens.Value != 30 || call.CacheWriteTokens.Value != 20 || call.ReasoningTokens.Value != 7 {
			t.Errorf("%s: got %+v", names, call)
		}
	}
}

func TestASpanIsOKOnlyOnEvidenceThatItFinished(t *testing.T) {
	const reason, output, ok = "gen_ai.response.finish_reasons", "gen_ai.usage.output_tokens", `"status":{"code":1}`
	chat := func(pairs ...string) string { return flagged(append(pairs, "gen_ai.operation.name", "chat")...) }
	for name, test := range map[string]struct {
		fields string
		want   arms.Ending
	}{
		"nothing":                           {chat(), arms.Abandoned},
		"only a first token":                {chat("gen_ai.response.time_to_first_chunk", "0.3"), arms.Abandoned},
		"a count of zero":                   {chat(output, "0"), arms.Abandoned},
		"the count that opens a stream":     {`"name":"anthropic.messages.create",` + chat(output, "1"), arms.Abandoned},
		"a count":                           {chat(output, "40"), arms.OK},
		"the status":                        {ok + "," + chat(), arms.OK},
		"a good reason":                     {chat(reason, "tool-calls"), arms.OK},
		"a reason that its provider allows": {chat(reason, "done"), arms.OK},
		"an abort under a good status":      {ok + "," + chat(reason, "abort", output, "40"), arms.Error},
		"Vercel's word for an unknown one":  {chat(reason, "other", output, "40"), arms.Error},
	} {
		if got := read(t, "app", span(1, 0, test.fields))[0].Ending; got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestAnOpenInferenceSpanBecomesACallOfTheModelThatWasAskedFor(t *testing.T) {
	got := read(t, "openinference", span(1, 0, `"status":{"code":1}`, flagged("openinference.span.kind", "LLM", "session.id", "s1",
		"llm.model_name", "m-2025-08", "llm.invocation_parameters", ` {"model":"m","stream":true}`,
		"llm.token_count.prompt", "90", "llm.token_count.completion", "40")),
		span(2, 0, flagged("openinference.span.kind", "EMBEDDING", "embedding.model_name", "e")))
	want := []arms.Call{{
		ID: "5b8efff798038103d269b633813fc60c-0000000000000001", StartedAt: time.Unix(1800000000, 0), Arm: "b", Unit: "s1", Turn: "5b8efff798038103d269b633813fc60c", Model: "m", Ending: arms.OK,
		Streamed: true, Total: arms.Some(2000.0), InputTokens: arms.Some[int64](90), OutputTokens: arms.Some[int64](40), Source: openInference,
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFlagWithASpanOfItsOwnReachesItsCallsOrTheyAreRejected(t *testing.T) {
	evaluated := func(id, parent int, variant, unit string) string {
		return span(id, parent, `"name":"feature_flag.evaluation"`,
			attrs("feature_flag.key", "bot", "feature_flag.result.variant", variant, "feature_flag.context.id", unit))
	}
	chat := func(id, parent int) string { return span(id, parent, attrs("gen_ai.operation.name", "chat")) }
	const apart = "" // ends an export
	for name, test := range map[string]struct {
		spans        []string
		calls, fault string
	}{
		"a sibling":                  {[]string{chat(3, 1), evaluated(2, 1, "a", "u1")}, "a/u1 ", ""},
		"in an earlier export":       {[]string{evaluated(2, 1, "a", "u1"), apart, chat(3, 1)}, "a/u1 ", ""},
		"under a step still running": {[]string{evaluated(2, 1, "a", "u1"), apart, chat(4, 3)}, "a/u1 ", ""},
		"two users in one trace":     {[]string{evaluated(3, 1, "a", "u1"), evaluated(4, 2, "b", "u2"), apart, chat(5, 2), chat(6, 1)}, "b/u2 a/u1 ", ""},
		"two users under one span":   {[]string{evaluated(3, 1, "a", "u1"), evaluated(4, 1, "a", "u2"), chat(5, 1)}, "", "several variants or units"},
		"after the call began":       {[]string{strings.Replace(evaluated(2, 1, "a", "u1"), `"18000000000`, `"18000000010`, 1), chat(3, 1)}, "", ""},
		"on another call":            {[]string{span(2, 1, flagged("gen_ai.operation.name", "chat")), chat(3, 1)}, "b/ ", ""},
		"misspelt":                   {[]string{strings.Replace(evaluated(2, 1, "a", "u1"), "bot", "bto", 1), chat(3, 1)}, "", "bto"},
		"on an ancestor that ends later": {
			[]string{chat(3, 2), apart, span(2, 1, attrs()), apart, span(1, 0, flagged())}, "", "later export"},
		"on a call in an unknown convention": {[]string{span(1, 0, flagged("langfuse.observation.model.name", "m"))}, "", "no gen_ai.operation.name"},
		"on a wrapper that names the model":  {[]string{span(1, 0, flagged("app.model", "m")), chat(2, 1)}, "b/ ", ""},
	} {
		var gotCalls, gotFaults string
		memory := newSpanMemory()
		for rest := slices.Concat(test.spans, []string{apart}); len(rest) > 0; {
			end := slices.Index(rest, apart)
			calls, faults := export(t, memory, "app", rest[:end]...)
			for i := range calls {
				gotCalls += calls[i].Arm + "/" + calls[i].Unit + " "
			}
			gotFaults, rest = gotFaults+strings.Join(faults, "; "), rest[end+1:]
		}
		if gotCalls != test.calls || !strings.Contains(gotFaults, test.fault) || test.fault == "" && gotFaults != "" {
			t.Errorf("%s: got calls %q and faults %q", name, gotCalls, gotFaults)
		}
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
	tree := newSpanTree(traces, newSpanMemory(), func(key string) bool { asked++; return key == "flag1999" })
	var last *labels
	for _, span := range tree.spans[1:] {
		last, _ = tree.labelsOf(span)
	}
	if asked != many || len(last.flags) != 1 || last.otherFlag != "flag0" || len(last.tags) != arms.MaxTags+1 {
		t.Errorf("looked up %d flags, and got %+v", asked, last)
	}
}
