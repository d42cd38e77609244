package api

import (
	"encoding/json"
	"fmt"
	"mime"
	"net/http"

	"github.com/labstack/echo/v4"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tailgate-ab/tailgate/internal/otlp"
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
		request, response := ptraceotlp.NewExportRequest(), ptraceotlp.NewExportResponse()
		unmarshal, marshal := request.UnmarshalProto, response.MarshalProto
		if mediaType != protobuf {
			unmarshal, marshal = request.UnmarshalJSON, response.MarshalJSON
		}
		// pdata bounds the nesting of protobuf only, and its errors quote the body.
		if mediaType != protobuf && !json.Valid(body) || unmarshal(body) != nil {
			return echo.NewHTTPError(http.StatusBadRequest, "the body is not an OTLP trace export in "+mediaType)
		}
		receipt, err := r.Ingest.Spans(c.Request().Context(), otlp.Inferences(request.Traces()))
		if err != nil {
			return err
		}
		if receipt.Rejected == 0 {
			return replyInKind(c, http.StatusOK, &emptypb.Empty{}) // pdata would write partial_success, which must be unset
		}
		response.PartialSuccess().SetRejectedSpans(int64(receipt.Rejected))
		response.PartialSuccess().SetErrorMessage(fmt.Sprintf("%v; the other spans were stored", receipt.Faults[0].Err))
		data, err := marshal()
		if err != nil {
			return err
		}
		return c.Blob(http.StatusOK, mediaType, data)
	})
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
