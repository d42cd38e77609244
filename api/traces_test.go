package api_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tailgate-ab/tailgate/arms"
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
