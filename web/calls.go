package web

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/web/form"
	"github.com/tailgate-ab/tailgate/web/view"
)

const listedCalls = 25

// callsPage lists single calls. It is apart from the report, and not live, since
// ranking by most metrics reads every call of the phase.
type callsPage struct {
	frame
	Filters             filters
	Scope               string
	Arm, Ending, Metric form.Control
	Calls               render.Table
}

func (s *site) showCalls(c echo.Context) error {
	ctx, name, values := c.Request().Context(), c.Param("name"), c.QueryParams()
	query, err := live.ParseQuery(values)
	if err != nil {
		return err
	}
	phases, err := s.Reporter.Phases(ctx, name)
	if err != nil {
		return err
	}
	query.Filter.Phase = cmp.Or(max(query.Filter.Phase, 0), len(phases))
	experiment := &phases[min(query.Filter.Phase, len(phases))-1].Experiment // List refuses a later one
	listing := store.Listing{
		Arm: values.Get("arm"), Ending: cmp.Or(arms.Ending(values.Get("ending")), arms.OK), Limit: listedCalls,
		Metric: cmp.Or(arms.Metric(values.Get("metric")), query.Primary.Metric, experiment.PrimaryMeasure().Metric),
	}
	calls, err := s.Reporter.List(ctx, name, query, listing)
	if err != nil {
		return err
	}
	page := callsPage{
		frame: s.frame(c, "Calls of "+name), Filters: newFilters(name, values, phases), Scope: phrase.Filter(query.Filter),
		Arm:    form.Control{Name: "arm", Label: "Arm", Value: listing.Arm}.Or("", "all").Among(experiment.ArmNames()),
		Ending: form.Control{Name: "ending", Label: "Show", Value: string(listing.Ending)},
		Metric: form.Control{Name: "metric", Label: "Rank by", Value: string(listing.Metric)},
		Calls:  view.Calls(experiment, listing.Metric, calls),
	}
	for _, ending := range arms.Endings {
		page.Ending = page.Ending.Or(string(ending), view.ListLabels[ending])
	}
	for _, metric := range arms.MetricTable {
		page.Metric = page.Metric.Or(string(metric.Name), metric.Label)
	}
	return show(c, http.StatusOK, "calls.html", page)
}

// previewPage holds one arm's command, which may be as long as its passage.
type previewPage struct {
	frame
	Back, Command string
}

func (s *site) showPreview(c echo.Context) error {
	experiment, err := s.Catalog.Latest(c.Request().Context(), c.Param("name"))
	if err != nil {
		return err
	}
	arm := experiment.Arm(c.QueryParam("arm"))
	if arm == nil || experiment.Provider == "" {
		return echo.NewHTTPError(http.StatusNotFound, "the experiment has no such arm to preview")
	}
	return show(c, http.StatusOK, "preview.html", previewPage{s.frame(c, "Preview "+arm.Name), reportPath(experiment.Name), s.app(c).Preview(experiment, arm)})
}
