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
func (r *proxyRequest) Head(status int, from http.Header) {
	header := r.response.Header()
	maps.Copy(header, from)
	if cookies := header["Set-Cookie"]; cookies != nil {
		header["Set-Cookie"] = slices.DeleteFunc(cookies, isSignIn)
	}
	switch kind := header.Get(echo.HeaderContentType); {
	case strings.HasPrefix(kind, "text/event-stream"):
		header.Set("X-Accel-Buffering", "no") // so that an nginx in front passes events on at once
	case !strings.HasPrefix(kind, echo.MIMEApplicationJSON):
		// A provider's page must not run with the origin of Tailgate's own.
		header.Set(echo.HeaderContentSecurityPolicy, "sandbox")
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
	}
	r.label(header)
	r.response.WriteHeader(status)
}

func (r *proxyRequest) label(header http.Header) {
	if served := r.servedArms(); served != "" {
		header.Set(armHeader, served)
	}
	if r.isRecorded() {
		header.Set(callHeader, r.labels.id)
	}
}

// Write implements upstream.Listener. The last part is left for net/http to
// send together with the end of the reply.
func (r *proxyRequest) Write(part []byte, more bool) error {
	_ = r.connection.SetWriteDeadline(time.Now().Add(r.proxy.limits.silence))
	_, err := r.response.Write(part)
	if err != nil || !more {
		return err
	}
	// HTTP/2 resets a stream at its deadline even if nothing is being written.
	defer func() { _ = r.connection.SetWriteDeadline(time.Time{}) }()
	return r.connection.Flush()
}
