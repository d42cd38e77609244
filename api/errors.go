package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/ingest"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/recorder"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// Problem words an error as an RFC 9457 problem. One that is not the caller's
// fault is logged, and is not shown.
func Problem(ctx context.Context, log *slog.Logger, err error) *huma.ErrorModel {
	if worded, ok := errors.AsType[*huma.ErrorModel](err); ok {
		return worded
	}
	if refused, ok := errors.AsType[*echo.HTTPError](err); ok {
		return newProblem(refused.Code, fmt.Sprint(refused.Message))
	}
	if field, ok := errors.AsType[*arms.FieldError](err); ok {
		return newProblem(http.StatusUnprocessableEntity, field.Error(), &huma.ErrorDetail{Location: field.Field, Message: field.Problem})
	}
	if refusal, ok := errors.AsType[*store.Refusal](err); ok {
		return newProblem(http.StatusUnprocessableEntity, refusal.Reason)
	}
	if conflict, ok := errors.AsType[*live.Conflict](err); ok {
		return newProblem(http.StatusPreconditionFailed, conflict.Error())
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return newProblem(http.StatusNotFound, err.Error())
	case errors.Is(err, ingest.ErrBatchTooLarge):
		return newProblem(http.StatusRequestEntityTooLarge, err.Error())
	case errors.Is(err, budget.ErrBusy):
		return newProblem(http.StatusServiceUnavailable, budget.ErrBusy.Error())
	case errors.Is(err, recorder.ErrFull):
		return newProblem(http.StatusServiceUnavailable, "the journal is full, so nothing was stored: send it again later")
	case errors.Is(err, ingest.ErrStartsUnknown):
		return newProblem(http.StatusServiceUnavailable, ingest.ErrStartsUnknown.Error())
	case ctx.Err() == nil:
		log.Error("request failed", "error", err)
	}
	return newProblem(http.StatusServiceUnavailable, "the server could not use its database or journal; its log has the cause")
}

func newProblem(status int, detail string, places ...*huma.ErrorDetail) *huma.ErrorModel {
	return &huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: detail, Errors: places}
}

// maxPlaces bounds the faults that a problem lists.
const maxPlaces = 100

// shortenProblem keeps huma from quoting the whole object for each of its unknown
// fields, which makes an answer the square of the request's size.
func shortenProblem(_ huma.Context, _ string, body any) (any, error) {
	if problem, ok := body.(*huma.ErrorModel); ok {
		problem.Errors = problem.Errors[:min(len(problem.Errors), maxPlaces)]
		for _, place := range problem.Errors {
			place.Value = nil
		}
	}
	return body, nil
}

// askToRetry tells a client when to send again what got 503. OTLP exporters heed it.
func askToRetry(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if response := c.Response(); !access.IsProxied(c.Request()) {
			response.Before(func() {
				if response.Status == http.StatusServiceUnavailable {
					response.Header().Set(echo.HeaderRetryAfter, "1")
				}
			})
		}
		return next(c)
	}
}
