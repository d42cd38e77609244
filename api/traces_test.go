package api_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

func TestTheOpenTelemetryExporterDeliversEachCallOnce(t *testing.T) {
	s, recorded := start(t, twoArms), tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorded)).Tracer("app")
	began := time.Now()
	for i, arm := range []string{"control", "short", "short"} {
		ctx, request := tracer.Start(t.Context(), "GET /ask")
		request.AddEvent("feature_flag.evaluation", trace.WithAttributes(attribute.String("feature_flag.key", "bot"),
			attribute.String("feature_flag.result.variant", arm), attribute.String("feature_flag.context.id", fmt.Sprint("u", i))))
		_, chat := tracer.Start(ctx, "chat m", trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(began), trace.WithAttributes(
			attribute.String("gen_ai.operation.name", "chat"), attribute.Float64("gen_ai.response.time_to_first_chunk", 0.25)))
		if i == 2 {
			chat.SetStatus(codes.Error, context.DeadlineExceeded.Error())
		} else {
			chat.SetStatus(codes.Ok, "")
		}
		chat.End(trace.WithTimestamp(began.Add(time.Second)))
		request.End()
	}
	for _, compression := range []otlptracehttp.Compression{otlptracehttp.NoCompression, otlptracehttp.GzipCompression} {
		exporter, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(s.URL+"/v1/traces"), otlptracehttp.WithCompression(compression))
		if err == nil {
			err = exporter.ExportSpans(t.Context(), recorded.Ended())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	r := s.report("")
	control, short := r.Arms[0], r.Arms[1]
	if control.Calls != 1 || short.Units != 2 || short.Endings.OK != 1 || short.Endings.Timeout != 1 ||
		*control.Metrics[arms.TTFT][arms.P50].Value != 250 || *control.Metrics[arms.Total][arms.P50].Value != 1000 {
		t.Errorf("calls: %v", s.exported())
	}
}

func TestTracesAreAnsweredAsOTLPSpecifies(t *testing.T) {
	s := start(t, twoArms)
	span := func(id int, key, arm string) string {
		return fmt.Sprintf(`{"traceId":"5b8efff798038103d269b633813fc60c","spanId":"%016X","startTimeUnixNano":"1800000000000000000","endTimeUnixNano":"1800000001000000000",
			"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"feature_flag.key","value":{"stringValue":%q}},
			{"key":"feature_flag.result.variant","value":{"stringValue":%q}}],"unknownField":1}`, id, key, arm)
	}
	export := func(spans string) string { return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + spans + `]}]}]}` }
	for _, body := range []string{"{}", export(span(10, "bot", "short") + "," + span(11, "", ""))} {
		if reply := s.send(http.StatusOK, "POST", "/v1/traces", body); reply.Get("partialSuccess").Exists() {
			t.Errorf("full success has %s", reply)
		}
	}
	partial := s.send(http.StatusOK, "POST", "/v1/traces", export(span(12, "bot", "control")+","+span(13, "bto", "short")+","+span(14, "bot", "shrot")))
	contains(t, partial.Get("partialSuccess"), `"2"`, "bto")
	if calls := s.exported(); len(calls) != 2 {
		t.Errorf("calls: %v", calls)
	}
	contains(t, s.send(http.StatusBadRequest, "POST", "/v1/traces", "{").Get("message"), "not an OTLP trace export")
	s.send(http.StatusUnsupportedMediaType, "POST", "/v1/traces", "{}", "Content-Type", "text/plain")
}

func TestProtobufAnswersAreReadByOTLPsOwnTypes(t *testing.T) {
	s, traces := start(t, twoArms), ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.Attributes().PutStr("gen_ai.operation.name", "chat")
	span.Attributes().PutStr("feature_flag.key", "bto")
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil {
		t.Fatal(err)
	}
	var accepted collector.ExportTraceServiceResponse
	err = proto.Unmarshal([]byte(s.send(http.StatusOK, "POST", "/v1/traces", string(body), "Content-Type", "application/x-protobuf").Raw), &accepted)
	if partial := accepted.GetPartialSuccess(); err != nil || partial.GetRejectedSpans() != 1 || !strings.Contains(partial.GetErrorMessage(), "bto") {
		t.Errorf("got %v, %v", &accepted, err)
	}
	var refused status.Status
	err = proto.Unmarshal([]byte(s.send(http.StatusBadRequest, "POST", "/v1/traces", "\xff", "Content-Type", "application/x-protobuf").Raw), &refused)
	if err != nil || !strings.Contains(refused.GetMessage(), "not an OTLP trace export") {
		t.Errorf("got %v, %v", &refused, err)
	}
}

// A fifth of one arm's calls would have been its slowest, and are cancelled. Their
// spans end early with no status, finish reason, count or first token.
func TestAnArmWhoseSpansAreCutShortIsNotFaster(t *testing.T) {
	s := start(t, twoArms)
	var spans []string
	for i := range 2000 {
		arm, millis, result := []string{"control", "short"}[i%2], 1000+2*i, `,
			{"key":"gen_ai.response.finish_reasons","value":{"stringValue":"stop"}},
			{"key":"gen_ai.client.operation.time_to_first_chunk","value":{"doubleValue":%g}}`
		if result = fmt.Sprintf(result, float64(millis)/1000-0.1); arm == "short" && millis > 4200 {
			millis, result = 4200, ""
		}
		spans = append(spans, fmt.Sprintf(`{"startTimeUnixNano":"1700000000000000000","endTimeUnixNano":"%d","attributes":[
			{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"feature_flag.key","value":{"stringValue":"bot"}},
			{"key":"feature_flag.result.variant","value":{"stringValue":%q}}%s]}`, 1700000000000000000+int64(millis)*1e6, arm, result))
	}
	s.send(http.StatusOK, "POST", "/v1/traces", `{"resourceSpans":[{"scopeSpans":[{"spans":[`+strings.Join(spans, ",")+`]}]}]}`)
	for _, primary := range []string{"first_answer.p95", "total.p95"} {
		r := s.report("primary=" + primary)
		if c := r.Comparisons[0]; r.Arms[1].Endings.Abandoned != 200 || c.Verdict != report.Failing || c.Incomparable {
			t.Errorf("%s: endings %+v, verdict %s, withheld %q", primary, r.Arms[1].Endings, c.Verdict, c.Withheld)
		}
	}
}

func TestAnExportOfTooManyItemsIsRefusedBeforeItIsDecoded(t *testing.T) {
	s := start(t, twoArms)
	field := func(number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
	}
	spans := bytes.Repeat(field(2, nil), 1_000_000)
	for _, scopeSpans := range []protowire.Number{2, 1000} {
		body := string(field(1, field(scopeSpans, spans)))
		contains(t, s.send(http.StatusRequestEntityTooLarge, "POST", "/v1/traces", body, "Content-Type", "application/x-protobuf"), "1000000 items")
	}
	s.send(http.StatusRequestEntityTooLarge, "POST", "/v1/traces", `{"resourceSpans":[`+strings.Repeat("null,", 1_000_000)+"{}]}")
	s.send(http.StatusOK, "POST", "/v1/traces", `{"note":["\\\"`+strings.Repeat("[,", 1_000_000)+`\\"]}`) // text holds no items
}

func TestAnOpenInferenceExportIsStored(t *testing.T) {
	body, err := os.ReadFile("testdata/otlp-openinference.json")
	if err != nil {
		t.Fatal(err)
	}
	s := start(t, "experiments: [{name: ot, arms: [{name: a}, {name: b}]}]")
	s.send(http.StatusOK, "POST", "/v1/traces", string(body))
	contains(t, s.send(http.StatusOK, "GET", "/ot/calls", ""), `"arm":"a"`, `"model":"m"`, `"total_ms":1000`, `"ending":"abandoned"`)
}
