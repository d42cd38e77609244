package web

import (
	"bytes"
	"context"
	"mime"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/form"
	"github.com/tailgate-ab/tailgate/web/view"
)

const listedEvents = 20

type reportPage struct {
	frame
	Experiment *arms.Experiment // as it is now, whatever phase is shown
	Unstored   bool             // its pause holds on this server only
	Form       *form.Form       // for the dialogs
	Filters    filters
	// Fault says why there is no report.
	Fault string

	Report   *view.Report
	Setup    []view.ArmSetup
	Turns    []view.Turn
	Events   []view.Event
	BaseURL  string
	Snippets []view.Snippet
}

func (s *site) showReport(c echo.Context) error {
	ctx := c.Request().Context()
	phases, err := s.Reporter.Phases(ctx, c.Param("name"))
	if err != nil {
		return err
	}
	current, app := &phases[len(phases)-1].Experiment, s.app(c)
	page := reportPage{
		frame: s.frame(c, current.Name), Experiment: current, Unstored: s.Catalog.PauseUnstored(current.Name),
		Filters: newFilters(current.Name, c.QueryParams(), phases),
		BaseURL: app.BaseURL(current), Snippets: app.Snippets(current),
	}
	if page.Admin {
		page.Form = form.Of(current)
	}
	status := http.StatusOK
	if err := s.fillReport(ctx, &page, c.QueryParams()); asFault(err) != nil {
		status, page.Fault = http.StatusBadRequest, page.Filters.refuse(asFault(err))
		page.Filters.offer(&report.Report{})
	} else if err != nil { // the experiment can still be paused
		var message string
		status, message = s.describe(c, err)
		page.Fault = sentence(message)
	}
	page.Live = status != http.StatusBadRequest
	return show(c, status, "report.html", page)
}

func (s *site) fillReport(ctx context.Context, page *reportPage, values url.Values) error {
	query, err := live.ParseQuery(values)
	if err != nil {
		return err
	}
	if err := s.reachDatabase(ctx); err != nil {
		return err
	}
	name := page.Experiment.Name
	r, err := s.Reporter.Report(ctx, name, query)
	if err != nil {
		return err
	}
	// A phase may have begun since the page read them.
	phases, err := s.Reporter.Phases(ctx, name)
	if err != nil {
		return err
	}
	history, err := s.Catalog.History(ctx, name, 0, listedEvents)
	if err != nil {
		return err
	}
	page.Report, page.Events = view.Of(r), view.Events(history)
	page.Setup = view.Setup(&phases[min(r.Phase, len(phases))-1].Experiment)
	page.Filters.offer(r)
	return s.fillTurns(ctx, page, query)
}

func (s *site) downloadReport(c echo.Context) error {
	query, err := live.ParseQuery(c.QueryParams())
	if err != nil {
		return err
	}
	r, err := s.Reporter.Report(c.Request().Context(), c.Param("name"), query)
	if err != nil {
		return err
	}
	var html bytes.Buffer
	if err := WriteStandalone(&html, r, nil); err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderContentDisposition, mime.FormatMediaType("attachment", map[string]string{"filename": r.Experiment + ".html"}))
	return c.HTMLBlob(http.StatusOK, html.Bytes())
}

// app describes this server as the reader's app would reach it.
func (s *site) app(c echo.Context) view.Server {
	origin := url.URL{Scheme: "http", Host: c.Request().Host}
	if c.Scheme() == "https" {
		origin.Scheme = "https"
	}
	server := view.Server{URL: origin.String(), Providers: s.Catalog.Providers()}
	if s.Guard.Has(access.Call) {
		server.TokenVariable = access.Call.Variable()
	} else if !s.Guard.Open() {
		server.TokenVariable = access.Admin.Variable()
	}
	return server
}
