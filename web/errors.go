package web

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/store"
)

type errorPage struct {
	frame
	Message string
	// SignIn is true when another token would do.
	SignIn bool
}

// NotFound answers a request for an unknown path with a page.
func NotFound(c echo.Context) error {
	return show(c, http.StatusNotFound, "error.html", errorPage{
		frame: frame{Title: http.StatusText(http.StatusNotFound)}, Message: "there is no page at this address",
	})
}

func (s *site) showErrors(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := next(c)
		if err == nil || c.Response().Committed {
			return err
		}
		status, message := s.describe(c, err)
		signIn := status == http.StatusUnauthorized || status == http.StatusForbidden
		return show(c, status, "error.html", errorPage{s.frame(c, http.StatusText(status)), message, signIn})
	}
}

func sentence(message string) string { return phrase.Capital(message) + "." }

// describe words an error for the reader. One that the request did not cause may
// hold addresses, so it is left to the log.
func (s *site) describe(c echo.Context, err error) (status int, message string) {
	if refusal, ok := errors.AsType[*echo.HTTPError](err); ok {
		return refusal.Code, fmt.Sprint(refusal.Message)
	}
	if fault := asFault(err); fault != nil {
		return http.StatusBadRequest, err.Error()
	}
	if errors.Is(err, budget.ErrBusy) {
		return http.StatusServiceUnavailable, budget.ErrBusy.Error()
	}
	if errors.Is(err, store.ErrNotFound) {
		return http.StatusNotFound, err.Error()
	}
	if r := c.Request(); r.Context().Err() == nil {
		s.Log.Error("a page failed", "path", r.URL.Path, "error", err)
	}
	return http.StatusServiceUnavailable, "the database did not answer, or the page could not be made; the server's log has the cause"
}

// asFault returns the error as something that the reader can put right, or nil.
func asFault(err error) *arms.FieldError {
	if refusal, ok := errors.AsType[*store.Refusal](err); ok {
		return &arms.FieldError{Problem: refusal.Reason}
	}
	fault, _ := errors.AsType[*arms.FieldError](err)
	return fault
}
