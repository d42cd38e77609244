package api

import (
	"encoding/json"
	"fmt"
	"mime"
	"net/http"

	"github.com/labstack/echo/v4"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// TracesPath takes OTLP/HTTP, whose errors have a shape of their own.
const TracesPath = "/v1/traces"

const protobuf = "application/x-protobuf"

func (r *routes) traces(c echo.Context) error {
	mediaType := mediaTypeOf(c)
	if mediaType != protobuf && mediaType != echo.MIMEApplicationJSON {
		return echo.NewHTTPError(http.StatusUnsupportedMediaType, "send "+protobuf+" or "+echo.MIMEApplicationJSON)
	}
	return r.withBody(c, func(body []byte) error {
		// Even a small export can be large once it is decoded.
		if err := r.exports.Acquire(c.Request().Context(), 1); err != nil {
			return err
		}
		defer r.exports.Release(1)
		traces, err := decodeTraces(body, mediaType)
		if err != nil {
			return err
		}
		receipt, err := r.Ingest.Spans(c.Request().Context(), traces)
		if err != nil {
			return err
		}
		if receipt.Rejected == 0 {
			return replyInKind(c, http.StatusOK, &emptypb.Empty{}) // pdata would write partial_success, which must be unset
		}
		response := ptraceotlp.NewExportResponse()
		response.PartialSuccess().SetRejectedSpans(int64(receipt.Rejected))
		response.PartialSuccess().SetErrorMessage(fmt.Sprintf("%v; the other spans were stored", receipt.Faults[0].Err))
		marshal := response.MarshalJSON
		if mediaType == protobuf {
			marshal = response.MarshalProto
		}
		data, err := marshal()
		if err != nil {
			return err
		}
		return c.Blob(http.StatusOK, mediaType, data)
	})
}

func decodeTraces(body []byte, mediaType string) (ptrace.Traces, error) {
	request := ptraceotlp.NewExportRequest()
	unmarshal, items := request.UnmarshalJSON, 0
	ok := mediaType != protobuf && json.Valid(body) // pdata does not bound the nesting of JSON
	if mediaType == protobuf {
		unmarshal = request.UnmarshalProto
		items, ok = protobufItems(body, new(tracepb.TracesData).ProtoReflect().Descriptor(), 0)
	} else if ok {
		items, _ = jsonItems(body)
	}
	if items > maxItems {
		return ptrace.Traces{}, errTooManyItems
	}
	if !ok || unmarshal(body) != nil { // pdata's errors quote the body, which may hold a prompt
		return ptrace.Traces{}, echo.NewHTTPError(http.StatusBadRequest, "the body is not an OTLP trace export in "+mediaType)
	}
	return request.Traces(), nil
}

// RefuseTraces answers with OTLP's Status message.
func RefuseTraces(c echo.Context, code int, message string) error {
	return replyInKind(c, code, &status.Status{Message: message})
}

// replyInKind answers in the request's own encoding.
func replyInKind(c echo.Context, code int, message proto.Message) error {
	mediaType, marshal := echo.MIMEApplicationJSON, protojson.Marshal
	if mediaTypeOf(c) == protobuf {
		mediaType, marshal = protobuf, proto.Marshal
	}
	data, err := marshal(message)
	if err != nil {
		return err
	}
	return c.Blob(code, mediaType, data)
}

func mediaTypeOf(c echo.Context) string {
	mediaType, _, _ := mime.ParseMediaType(c.Request().Header.Get(echo.HeaderContentType))
	return mediaType
}
