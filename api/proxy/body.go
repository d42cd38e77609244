package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/tailgate-ab/tailgate/arms/upstream"
)

// readBody takes all of the request's body before anything is sent on. Besides
// letting an arm change it, that keeps net/http from closing the body under the
// transport when the reply's first chunk is flushed (golang/go#40747).
func (r *proxyRequest) readBody() (*upstream.Buffer, error) {
	length := r.request.ContentLength
	if length > int64(r.proxy.limits.bodyBytes) {
		return nil, r.tooLarge()
	}
	if length == 0 {
		return r.proxy.config.Client.Memory.Borrow(0)
	}
	body, err := r.readAll(&upload{proxyRequest: r, end: time.Now().Add(r.proxy.limits.upload)}, int(length))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, refusal(http.StatusRequestTimeout, "the request body came too slowly")
	}
	if err == nil {
		_ = r.connection.SetReadDeadline(time.Time{})
	}
	return body, err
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

// decompress measures the body before it keeps any, so that a small request
// which swells past the limit takes no memory from other calls.
func (r *proxyRequest) decompress(encoding string, body []byte) (*upstream.Buffer, error) {
	plain, err := upstream.Decompress(encoding, bytes.NewReader(body))
	var length int64
	if err == nil {
		length, err = io.Copy(io.Discard, io.LimitReader(plain, int64(r.proxy.limits.bodyBytes)+1))
	}
	switch {
	case errors.Is(err, upstream.ErrEncoding):
		return nil, refusal(http.StatusUnsupportedMediaType, "Content-Encoding %.40q: %v", encoding, err)
	case err != nil:
		return nil, unreadable(err)
	case length > int64(r.proxy.limits.bodyBytes):
		return nil, r.tooLarge()
	}
	plain, _ = upstream.Decompress(encoding, bytes.NewReader(body)) // it has just worked
	return r.readAll(plain, int(length))
}

// readAll borrows memory as bytes arrive, so that a length which is only
// declared takes little from other calls. A length of -1 is unknown.
func (r *proxyRequest) readAll(reader io.Reader, length int) (*upstream.Buffer, error) {
	const trusted = 256 << 10
	buffer, err := r.proxy.config.Client.Memory.Borrow(min(length, trusted))
	if err != nil {
		return nil, err
	}
	limit := r.proxy.limits.bodyBytes
	most := length
	if length < 0 {
		most = limit + 1
	}
	for err == nil && len(buffer.Bytes) < most {
		if len(buffer.Spare()) == 0 {
			size := 4 * len(buffer.Bytes)
			if size >= most-1 {
				size = most
			}
			err = buffer.Resize(size)
			continue
		}
		var n int
		n, err = reader.Read(buffer.Spare())
		buffer.Extend(n)
	}
	switch {
	case len(buffer.Bytes) > limit:
		err = r.tooLarge()
	case err == nil || errors.Is(err, io.EOF):
		return buffer, nil
	case !errors.Is(err, upstream.ErrBusy):
		err = unreadable(err)
	}
	buffer.Return()
	return nil, err
}

func unreadable(err error) error { return fmt.Errorf("the request body cannot be read: %w", err) }

func (r *proxyRequest) tooLarge() error {
	return refusal(http.StatusRequestEntityTooLarge, "the request body is over the limit of %g MiB", float64(r.proxy.limits.bodyBytes)/(1<<20))
}
