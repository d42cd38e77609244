package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

// readBody takes all of the request's body before anything is sent on. Besides
// letting an arm change it, that keeps net/http from closing the body under the
// transport when the reply's first chunk is flushed (golang/go#40747).
func (r *proxyRequest) readBody(memory *budget.Claim) (*budget.Buffer, error) {
	limits := r.proxy.limits
	body, err := memory.ReadAll(&upload{proxyRequest: r, end: time.Now().Add(limits.upload)}, r.request.ContentLength, limits.bodyBytes)
	if err != nil {
		return nil, r.unreadable(err)
	}
	_ = r.connection.SetReadDeadline(time.Time{})
	return body, nil
}

// upload reads a request's body under both limits on time.
type upload struct {
	*proxyRequest
	end time.Time
}

func (u *upload) Read(into []byte) (int, error) {
	now := time.Now()
	_ = u.connection.SetReadDeadline(now.Add(min(u.proxy.limits.silence, u.end.Sub(now))))
	return u.request.Body.Read(into)
}

func (r *proxyRequest) unreadable(err error) error {
	switch {
	case errors.Is(err, budget.ErrBusy):
		return err
	case errors.Is(err, budget.ErrTooLong):
		return refusal(http.StatusRequestEntityTooLarge, "the request body is over the limit of %g MiB", float64(r.proxy.limits.bodyBytes)/(1<<20))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal(http.StatusRequestTimeout, "the request body came too slowly")
	case errors.Is(err, upstream.ErrEncoding):
		return refusal(http.StatusUnsupportedMediaType, "Content-Encoding %.40q: %v", r.request.Header.Get(echo.HeaderContentEncoding), err)
	}
	return fmt.Errorf("the request body cannot be read: %w", err)
}
