// Package web serves the pages, and writes a report as one HTML file. Pages are
// rendered whole on the server from files inside the binary.
package web

import (
	"cmp"
	"compress/gzip"
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/internal/live"
)

// Deps is what the pages read and change.
type Deps struct {
	Catalog  *live.Catalog
	Reporter *live.Reporter
	Guard    *access.Guard
	Log      *slog.Logger // the default logger if nil
}

type site struct {
	Deps
	rows keptRows
}

// Mount adds the pages to a server, each behind the role that it needs.
func Mount(e *echo.Echo, deps Deps) {
	deps.Log = cmp.Or(deps.Log, slog.Default())
	s := &site{Deps: deps}
	compress := middleware.GzipWithConfig(middleware.GzipConfig{Level: gzip.BestSpeed, MinLength: 1024})
	anyone := []echo.MiddlewareFunc{s.showErrors, compress}
	reader := []echo.MiddlewareFunc{s.showErrors, s.require(access.Read), compress}
	admin := []echo.MiddlewareFunc{s.showErrors, s.require(access.Admin), compress}

	e.GET("/assets/:file", serveAsset, anyone...)
	e.GET(signInPath, s.showSignIn, anyone...)
	e.POST(signInPath, s.signIn, anyone...)
	e.POST("/sign-out", s.signOut, anyone...)

	e.GET("/", s.showList, reader...)
	e.GET("/experiments/:name", s.showReport, reader...)
	e.GET("/experiments/:name/report.html", s.downloadReport, reader...)
	e.GET("/experiments/:name/calls", s.showCalls, reader...)
	e.GET("/experiments/:name/preview", s.showPreview, reader...)

	e.GET("/new", s.showNew, admin...)
	e.POST("/new", s.create, admin...)
	e.GET("/experiments/:name/edit", s.showEdit, admin...)
	e.POST("/experiments/:name/edit", s.edit, admin...)
	e.POST("/experiments/:name/weights", s.resplit, admin...)
	e.POST("/experiments/:name/state", s.setState, admin...)
	e.POST("/experiments/:name/delete", s.delete, admin...)
}

// reachDatabase fails soon if Postgres hangs, so that a page can still offer to pause.
func (s *site) reachDatabase(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	return s.Catalog.Refresh(ctx)
}

func reportPath(name string) string { return "/experiments/" + name }

func goTo(c echo.Context, path string) error { return c.Redirect(http.StatusSeeOther, path) }
