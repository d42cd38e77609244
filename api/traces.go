package api

import (
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
	"go.opentelemetry.io/collector/pdata/ptrace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/ingest"
)

// TracesPath takes OTLP/HTTP, whose errors have a shape of their own.
const TracesPath = "/v1/traces"

const protobuf = "application/x-protobuf"

// itemBytes is the memory that a decoded span or attribute takes besides its text.
const itemBytes = 256

func (r *routes) traces(c echo.Context) error {
	mediaType := mediaTypeOf(c)
	if mediaType != protobuf && mediaType != echo.MIMEApplicationJSON {
		return echo.NewHTTPError(http.StatusUnsupportedMediaType, "send "+protobuf+" or "+echo.MIMEApplicationJSON)
	}
	memory := r.Memory.Claim(c.Request().Context(), budget.Spans, "")
	defer memory.Close()
	body, err := readBody(c, memory)
	if err != nil {
		return err
	}
	traces, err := decodeTraces(memory, body.Bytes, mediaType)
	if body.Return(); err != nil {
		return err
	}
	receipt, err := r.Ingest.Spans(c.Request().Context(), memory, traces)
	if err != nil {
		return err
	}
	return acceptTraces(c, receipt)
}

// decodeTraces reads an export request as TracesData, which has the same fields.
// The generated types of OTLP's request and answers would link all of gRPC.
func decodeTraces(memory *budget.Claim, body []byte, mediaType string) (ptrace.Traces, error) {
	var decoder ptrace.Unmarshaler = &ptrace.JSONUnmarshaler{}
	items, ok := 0, mediaType != protobuf && json.Valid(body) // pdata does not bound the nesting of JSON
	if mediaType == protobuf {
		decoder = &ptrace.ProtoUnmarshaler{}
		items, ok = protobufItems(body, new(tracepb.TracesData).ProtoReflect().Descriptor(), 0)
	} else if ok {
		items, _ = jsonItems(body)
	}
	if items > maxItems {
		return ptrace.Traces{}, errTooManyItems
	}
	if ok {
		if err := memory.Take(len(body) + items*itemBytes); err != nil {
			return ptrace.Traces{}, err
		}
		if traces, err := decoder.UnmarshalTraces(body); err == nil { // its errors quote the body, which may hold a prompt
			return traces, nil
		}
	}
	return ptrace.Traces{}, echo.NewHTTPError(http.StatusBadRequest, "the body is not an OTLP trace export in "+mediaType)
}

// acceptTraces answers with OTLP's ExportTraceServiceResponse.
func acceptTraces(c echo.Context, receipt *ingest.Receipt) error {
	if receipt.Rejected == 0 {
		return replyInKind(c, http.StatusOK, nil, struct{}{})
	}
	type partialSuccess struct {
		RejectedSpans int    `json:"rejectedSpans,string"` // field 1
		ErrorMessage  string `json:"errorMessage"`         // field 2
	}
	partial := partialSuccess{receipt.Rejected, fmt.Sprintf("%v; the other spans were stored", receipt.Faults[0].Err)}
	fields := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(partial.RejectedSpans))
	return replyInKind(c, http.StatusOK, appendField(nil, 1, appendField(fields, 2, validText(partial.ErrorMessage))),
		map[string]partialSuccess{"partialSuccess": partial})
}

// RefuseTraces answers with OTLP's Status, whose field 2 is the message.
func RefuseTraces(c echo.Context, code int, message string) error {
	return replyInKind(c, code, appendField(nil, 2, validText(message)), map[string]string{"message": message})
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// validText is what protobuf takes as a string.
func validText(text string) []byte { return []byte(strings.ToValidUTF8(text, "\uFFFD")) }

// replyInKind answers in the request's own encoding.
func replyInKind[T any](c echo.Context, code int, asProtobuf []byte, asJSON T) error {
	if mediaTypeOf(c) == protobuf {
		return c.Blob(code, protobuf, asProtobuf)
	}
	return c.JSON(code, asJSON)
}

func mediaTypeOf(c echo.Context) string {
	mediaType, _, _ := mime.ParseMediaType(c.Request().Header.Get(echo.HeaderContentType))
	return mediaType
}
