package dialect

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// errorType returns an API's name for the error of a status: its own for that
// status, or else its general one for the caller's faults or the server's.
func errorType(status int, callers, servers string, named map[int]string) string {
	if status < http.StatusInternalServerError {
		return cmp.Or(named[status], callers)
	}
	return cmp.Or(named[status], servers)
}

// ErrorBody returns an error as the dialect's SDKs expect it in a reply.
func (d Dialect) ErrorBody(status int, message string) []byte {
	return d.api().errorBody(status, rawjson.Quote(message))
}

// ErrorEvent returns an error as the dialect's SDKs expect it inside a stream.
func (d Dialect) ErrorEvent(status int, message string) []byte {
	if event := d.api().errorEvent; event != nil {
		return event(status, rawjson.Quote(message))
	}
	return fmt.Appendf(nil, "data: %s\n\n", d.ErrorBody(status, message))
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
