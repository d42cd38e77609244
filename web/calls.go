package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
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
	Report              *view.Report
	Arm, Ending, Metric form.Control
	Calls               render.Table
}

func (s *site) showCalls(c echo.Context) error {
	ctx, name, values := c.Request().Context(), c.Param("name"), c.QueryParams()
	query, err := live.ParseQuery(values)
	if err != nil {
		return err
	}
	r, err := s.Reporter.Report(ctx, name, query)
	if err != nil {
		return err
	}
	phases, err := s.Reporter.Phases(ctx, name)
	if err != nil {
		return err
	}
	experiment := &phases[min(r.Phase, len(phases))-1].Experiment
	arm := values.Get("arm")
	listing := store.Listing{
		Ending: cmp.Or(arms.Ending(values.Get("ending")), arms.OK), Limit: listedCalls,
		Metric: cmp.Or(arms.Metric(values.Get("metric")), r.Primary.Metric),
	}
	calls, err := highest(listedCalls, r.Covered(), func(phase int) ([]arms.Call, error) {
		query.Filter.Phase = phase
		listing.Arms = slices.DeleteFunc(r.ArmsIn(phase, experiment), func(name string) bool { return arm != "" && name != arm })
		return s.Reporter.List(ctx, name, query, listing)
	}, func(call *arms.Call) float64 {
		if listing.Ending == arms.OK {
			return listing.Metric.Spec().Of(call).Value
		}
		return float64(call.StartedAt.UnixMicro())
	})
	if err != nil {
		return err
	}
	page := callsPage{
		frame: s.frame(c, "Calls of "+name), Filters: newFilters(name, values, phases), Report: view.Of(r),
		Arm:    form.Control{Name: "arm", Label: "Arm", Value: arm}.Or("", "all").Among(experiment.ArmNames()),
		Ending: form.Control{Name: "ending", Label: "Show", Value: string(listing.Ending)},
		Metric: form.Control{Name: "metric", Label: "Rank by", Value: string(listing.Metric)},
		Calls:  view.Calls(experiment, listing.Metric, calls),
	}
	page.Filters.offer(r)
	for _, ending := range arms.Endings {
		page.Ending = page.Ending.Or(string(ending), view.ListLabels[ending])
	}
	for _, metric := range arms.MetricTable {
		page.Metric = page.Metric.Or(string(metric.Name), metric.Label)
	}
	return show(c, http.StatusOK, "calls.html", page)
}

// highest merges the lists of the phases that a report pools.
func highest[T any](most int, phases []int, list func(phase int) ([]T, error), rank func(*T) float64) (all []T, err error) {
	for _, phase := range phases {
		some, err := list(phase)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(rank(&b), rank(&a)) })
	return all[:min(len(all), most)], nil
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
