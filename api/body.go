package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/upstream"
)

const (
	// Bodies above largeBodyBytes take turns, which bounds the memory of ingest.
	largeBodyBytes = 1 << 20
	maxLargeBodies = 4
	// smallBodyBytes is the limit for a start or a change of state.
	smallBodyBytes = 128 << 10
	// silenceLimit is how long an import or export waits for a client that does nothing.
	silenceLimit = 2 * time.Minute
)

var errBodyTooLarge = echo.NewHTTPError(http.StatusRequestEntityTooLarge,
	fmt.Sprintf("the body is larger than the limit of %d MiB; nothing was stored", arms.MaxBodyBytes>>20))

// withBody reads the whole body, decompressed, and passes it to use.
func (r *routes) withBody(c echo.Context, use func(body []byte) error) error {
	if c.Request().ContentLength > arms.MaxBodyBytes {
		return errBodyTooLarge
	}
	source, err := decompressed(c, c.Request().Body)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	if _, err = io.CopyN(&body, source, largeBodyBytes); err == nil {
		if err := r.largeBodies.Acquire(c.Request().Context(), 1); err != nil {
			return err
		}
		defer r.largeBodies.Release(1)
		_, err = io.CopyN(&body, source, arms.MaxBodyBytes-largeBodyBytes+1)
	}
	switch {
	case err == nil:
		return errBodyTooLarge
	case !errors.Is(err, io.EOF):
		return unreadable(err)
	}
	return use(body.Bytes())
}

func decompressed(c echo.Context, body io.Reader) (io.Reader, error) {
	encoding := c.Request().Header.Get(echo.HeaderContentEncoding)
	switch plain, err := upstream.Decompress(encoding, body); {
	case errors.Is(err, upstream.ErrEncoding):
		return nil, echo.NewHTTPError(http.StatusUnsupportedMediaType, fmt.Sprintf("Content-Encoding %.40q: %v", encoding, err))
	case err != nil:
		return nil, unreadable(err)
	default:
		return plain, nil
	}
}

func unreadable(err error) error {
	return echo.NewHTTPError(http.StatusBadRequest, fmt.Sprintf("the body cannot be read (%v); nothing was stored", err))
}

// asLines turns a body that is one JSON value, an object or an array of them
// laid out in any way, into JSON Lines. Any other body stays as it is.
func asLines(body []byte) []byte {
	if !json.Valid(body) {
		return body
	}
	var lines bytes.Buffer
	addLine := func(_, row gjson.Result) bool {
		_ = json.Compact(&lines, []byte(row.Raw)) // it is valid
		return lines.WriteByte('\n') == nil
	}
	if whole := gjson.ParseBytes(body); whole.IsArray() {
		whole.ForEach(addLine)
	} else {
		addLine(whole, whole)
	}
	return lines.Bytes()
}

// longExchange reads and writes a body of any length, for as long as the client keeps going.
type longExchange struct{ echo.Context }

func (e longExchange) Read(p []byte) (int, error) {
	e.extend()
	return e.Request().Body.Read(p)
}

func (e longExchange) Write(p []byte) (int, error) {
	e.extend()
	return e.Response().Write(p)
}

func (e longExchange) extend() {
	connection, deadline := http.NewResponseController(e.Response()), time.Now().Add(silenceLimit)
	_ = connection.SetReadDeadline(deadline)
	_ = connection.SetWriteDeadline(deadline)
}
