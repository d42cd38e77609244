package proxy

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
)

// Head implements upstream.Listener.
func (v *visit) Head(status int, from http.Header) {
	header := v.response.Header()
	maps.Copy(header, from)
	if cookies := header["Set-Cookie"]; cookies != nil {
		header["Set-Cookie"] = slices.DeleteFunc(cookies, isSignIn)
	}
	switch kind := first(header, echo.HeaderContentType); {
	case strings.HasPrefix(kind, "text/event-stream"):
		header["X-Accel-Buffering"] = noBuffering
	case !strings.HasPrefix(kind, echo.MIMEApplicationJSON):
		// A provider's page must not run with the origin of Tailgate's own.
		header.Set(echo.HeaderContentSecurityPolicy, "sandbox")
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
	}
	v.label(header)
	v.response.WriteHeader(status)
}

// noBuffering tells an nginx in front of Tailgate to pass events on at once.
var noBuffering = []string{"no"}

func (v *visit) label(header http.Header) {
	if v.arm != "" {
		header[armHeader] = []string{v.arm}
	}
	if v.id != "" {
		header[callHeader] = []string{v.id}
	}
}

// Write implements upstream.Listener. The last part is left for net/http to
// send together with the end of the reply.
func (v *visit) Write(part []byte, more bool) error {
	// Moving the deadline costs a timer's work, too much to do for every token.
	silence := v.proxy.limits.silence
	if time.Since(v.writable) > silence/16 {
		v.writable = time.Now()
		_ = v.connection.SetWriteDeadline(v.writable.Add(silence))
	}
	_, err := v.response.Write(part)
	if err != nil || !more {
		return err
	}
	// Echo's own Flush drops the error.
	err = http.NewResponseController(v.response.Writer).Flush()
	if v.request.ProtoMajor > 1 {
		// HTTP/2 resets a stream at its deadline even if nothing is being written.
		v.writable = time.Time{}
		_ = v.connection.SetWriteDeadline(time.Time{})
	}
	return err
}
