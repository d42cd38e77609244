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
	if r.running != nil {
		header.Set(callHeader, r.labels.id)
	}
}

// Write implements upstream.Listener. The last part is left for net/http to
// send together with the end of the reply.
func (r *proxyRequest) Write(part []byte, more bool) error {
	// A deadline is a timer, which is too dear to move for every token.
	if silence := r.proxy.limits.silence; time.Until(r.writeDeadline) < silence*9/10 {
		r.setWriteDeadline(time.Now().Add(silence))
	}
	_, err := r.response.Write(part)
	if err != nil || !more {
		return err
	}
	if r.request.ProtoMajor > 1 { // HTTP/2 resets a stream at its deadline even if nothing is being written
		defer r.setWriteDeadline(time.Time{})
	}
	return r.connection.Flush()
}

func (r *proxyRequest) setWriteDeadline(deadline time.Time) {
	r.writeDeadline = deadline
	_ = r.connection.SetWriteDeadline(deadline)
}
