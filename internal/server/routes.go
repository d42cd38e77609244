package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/api"
	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/api/proxy"
	"github.com/tailgate-ab/tailgate/internal/ingest"
	"github.com/tailgate-ab/tailgate/web"
)

// A client has readLimit to send its request, and the whole exchange has
// replyLimit. The proxy, imports and exports set deadlines of their own.
const (
	readLimit  = 2 * time.Minute
	replyLimit = 5 * time.Minute
)

func (s *Server) routes() *echo.Echo {
	o, e, metrics := s.options, echo.New(), newMetrics(s)
	e.HTTPErrorHandler = s.refuse
	e.Use(s.guard.RefuseOtherSites, withDeadlines, wholeQuery)

	calls := proxy.New(proxy.Config{
		App: s.catalog.App, LinkKey: s.catalog.LinkKey, Client: s.upstream, Memory: s.memory, Shadows: s.shadows, Recorder: s.recorder, Log: o.Log,
		ObserveDelay: metrics.observeDelay, ObserveCall: metrics.observeCall,
	})
	e.Any("/x/:app/*", calls.Handle, s.guard.Require(access.Call))
	api.Mount(e, api.Deps{
		Version: o.Version, Catalog: s.catalog, Reporter: s.reporter, Guard: s.guard, Memory: s.memory, Log: o.Log,
		Ingest: ingest.New(s.catalog, s.store, s.recorder), Metrics: metrics.handler, Health: s.health, SpoolDir: o.DataDir,
	})
	web.Mount(e, web.Deps{Catalog: s.catalog, Reporter: s.reporter, Guard: s.guard, Log: o.Log})
	return e
}

func withDeadlines(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if !access.IsProxied(c.Request()) {
			connection, now := http.NewResponseController(c.Response()), time.Now()
			_ = connection.SetReadDeadline(now.Add(readLimit))
			_ = connection.SetWriteDeadline(now.Add(replyLimit))
			c.Response().Header().Set(echo.HeaderXContentTypeOptions, "nosniff")
		}
		return next(c)
	}
}

// wholeQuery refuses a query that net/url reads only in part: a filter that is
// dropped unseen would give the wrong report.
func wholeQuery(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if r := c.Request(); r.URL.RawQuery != "" && !access.IsProxied(r) {
			if _, err := url.ParseQuery(r.URL.RawQuery); err != nil {
				return echo.NewHTTPError(http.StatusBadRequest, fmt.Sprintf("the query cannot be read (%v): write %% as %%25, and ; as %%3B", err))
			}
		}
		return next(c)
	}
}

// noRoute tells an SDK or an exporter whose address is wrong what it should be.
const noRoute = "no such route: an SDK's base URL ends in /x/EXPERIMENT, OTLP traces go to " + api.TracesPath + ", and /openapi.json lists the API"

// refuse answers with an error in the shape that the path's clients expect.
func (s *Server) refuse(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	request := c.Request()
	problem := api.Problem(request.Context(), s.options.Log, err)
	if errors.Is(err, echo.ErrNotFound) {
		problem.Detail = noRoute
	}
	// The unread body of a refused request must not hold the connection.
	_ = http.NewResponseController(c.Response()).SetReadDeadline(time.Now().Add(time.Second))
	switch path := request.URL.Path; {
	case access.IsProxied(request):
		_ = proxy.Refuse(c, problem.Status, problem.Detail)
	case path == api.TracesPath:
		_ = api.RefuseTraces(c, problem.Status, problem.Detail)
	case problem.Status == http.StatusNotFound && request.Method == http.MethodGet && !strings.HasPrefix(path, "/api/"):
		_ = web.NotFound(c)
	default:
		c.Response().Header().Set(echo.HeaderContentType, "application/problem+json")
		_ = c.JSON(problem.Status, problem)
	}
}
