package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

const (
	// smallBodyBytes is the limit for a start or a change of state.
	smallBodyBytes = 128 << 10
	// silenceLimit is how long an import or export waits for a client that does nothing.
	silenceLimit = 2 * time.Minute
)

// readBody returns the whole body, decompressed. The caller returns the buffer.
func readBody(c echo.Context, memory *budget.Claim) (*budget.Buffer, error) {
	request := c.Request()
	body, err := memory.ReadAll(request.Body, request.ContentLength, arms.MaxBodyBytes)
	if encoding := request.Header.Get(echo.HeaderContentEncoding); err == nil && encoding != "" {
		defer body.Return()
		body, err = upstream.DecompressAll(memory, encoding, body.Bytes, arms.MaxBodyBytes)
	}
	return body, unreadable(c, err)
}

func unreadable(c echo.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, budget.ErrBusy):
		return err
	case errors.Is(err, budget.ErrTooLong):
		return echo.NewHTTPError(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than the limit of %d MiB; nothing was stored", arms.MaxBodyBytes>>20))
	case errors.Is(err, upstream.ErrEncoding):
		return echo.NewHTTPError(http.StatusUnsupportedMediaType, fmt.Sprintf("Content-Encoding %.40q: %v", c.Request().Header.Get(echo.HeaderContentEncoding), err))
	}
	return echo.NewHTTPError(http.StatusBadRequest, fmt.Sprintf("the body cannot be read (%v); nothing was stored", err))
}

// budgetSettings covers an experiment's JSON or form, which a library reads and
// copies several times. A pause is small, and never waits.
func (r *routes) budgetSettings(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		const copies = 5
		request := c.Request()
		isForm := request.Method == http.MethodPost && (c.Path() == "/new" || c.Path() == "/experiments/:name/edit")
		isSettings := isForm || request.Method == http.MethodPut && c.Path() == "/api/v1/experiments/:name"
		if length := request.ContentLength; isSettings && (length < 0 || length > smallBodyBytes) && r.Guard.Check(c, access.Admin) == nil {
			memory := r.Memory.Claim(request.Context(), budget.Settings, "")
			defer memory.Close()
			if length < 0 || length > arms.MaxBodyBytes {
				length = arms.MaxBodyBytes
			}
			if err := memory.Take(copies * int(length)); err != nil {
				return err
			}
		}
		return next(c)
	}
}

// asLines turns a body that is one JSON value, an object or an array of them
// laid out in any way, into JSON Lines in place. Any other body stays as it is.
func asLines(body []byte) []byte {
	if !json.Valid(body) {
		return body
	}
	depth, isArray := 0, bytes.TrimSpace(body)[0] == '['
	for i, char := range outsideStrings(body) {
		if char == ']' || char == '}' {
			depth--
		}
		switch {
		case char == '\n', isArray && depth == 0:
			body[i] = ' '
		case isArray && depth == 1 && char == ',':
			body[i] = '\n'
		}
		if char == '[' || char == '{' {
			depth++
		}
	}
	return body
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
