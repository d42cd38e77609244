package dialect

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// errorKind is what each API calls the error of a status.
type errorKind struct{ openAI, anthropic, gemini string }

var errorKinds = map[int]errorKind{
	http.StatusUnauthorized:          {"authentication_error", "authentication_error", "UNAUTHENTICATED"},
	http.StatusForbidden:             {"permission_error", "permission_error", "PERMISSION_DENIED"},
	http.StatusNotFound:              {"invalid_request_error", "not_found_error", "NOT_FOUND"},
	http.StatusRequestEntityTooLarge: {"invalid_request_error", "request_too_large", "INVALID_ARGUMENT"},
	http.StatusTooManyRequests:       {"rate_limit_error", "rate_limit_error", "RESOURCE_EXHAUSTED"},
	http.StatusBadGateway:            {"server_error", "api_error", "UNAVAILABLE"},
	http.StatusServiceUnavailable:    {"server_error", "overloaded_error", "UNAVAILABLE"},
	http.StatusGatewayTimeout:        {"timeout_error", "timeout_error", "DEADLINE_EXCEEDED"},
}

func kindOf(status int) errorKind {
	if status < http.StatusInternalServerError {
		return cmp.Or(errorKinds[status], errorKind{"invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"})
	}
	return cmp.Or(errorKinds[status], errorKind{"server_error", "api_error", "INTERNAL"})
}

// ErrorBody returns an error as the dialect's SDKs expect it in a reply.
func (d Dialect) ErrorBody(status int, message string) []byte {
	kind, text := kindOf(status), rawjson.Quote(message)
	switch d {
	case Anthropic:
		return fmt.Appendf(nil, `{"type":"error","error":{"type":%q,"message":%s}}`, kind.anthropic, text)
	case Gemini:
		return fmt.Appendf(nil, `{"error":{"code":%d,"message":%s,"status":%q}}`, status, text, kind.gemini)
	default:
		return fmt.Appendf(nil, `{"error":{"message":%s,"type":%q,"param":null,"code":null}}`, text, kind.openAI)
	}
}

// ErrorEvent returns an error as the dialect's SDKs expect it inside a stream.
func (d Dialect) ErrorEvent(status int, message string) []byte {
	body := d.ErrorBody(status, message)
	switch d {
	case Anthropic:
		return fmt.Appendf(nil, "event: error\ndata: %s\n\n", body)
	case Responses:
		// The API's types have the fields flat, but SDKs raise an error only when they are nested.
		return fmt.Appendf(nil, "event: error\ndata: {\"type\":\"error\",\"sequence_number\":0,\"code\":%q,\"message\":%s,\"param\":null,%s\n\n",
			kindOf(status).openAI, rawjson.Quote(message), body[1:])
	default:
		return fmt.Appendf(nil, "data: %s\n\n", body)
	}
}

// errorMessage returns the start of the message in an error of any dialect, or
// of the error itself if it has no message.
func errorMessage(body []byte) string {
	const longest = 400
	body = body[:min(len(body), 16*longest)]
	for _, path := range []string{"error.message", "0.error.message", "message", "error", "detail", "@this"} {
		if found := gjson.GetBytes(body, path); found.Type == gjson.String {
			return fmt.Sprintf("%.*s", longest, found.Str)
		}
	}
	return fmt.Sprintf("%.*s", longest, body)
}
