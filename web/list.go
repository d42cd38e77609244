package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"
	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/web/view"
)

// Only the experiments on the page get a report, so the list takes as long with
// a thousand as with one page of them.
const (
	listLength    = 25
	glancesAtOnce = 4
)

var listOrder = []arms.State{arms.StateRunning, arms.StatePaused, arms.StateFinished}

type listPage struct {
	frame
	Search         string
	State          arms.State
	States         []arms.State
	Rows           []listRow
	From, To       int
	Found, Total   int
	Previous, Next string
	FirstCall      []view.Snippet // while there is no experiment
}

type listRow struct {
	*arms.Experiment
	Report *view.Report
}

func (s *site) showList(c echo.Context) error {
	all := s.Catalog.All()
	page := listPage{
		frame: s.frame(c, "Experiments"), Total: len(all), States: listOrder,
		Search: strings.TrimSpace(c.QueryParam("q")), State: arms.State(c.QueryParam("state")),
	}
	page.Live = true
	if len(all) == 0 {
		page.FirstCall = s.app(c).Snippets(view.Example())
	}
	number, _ := strconv.Atoi(c.QueryParam("page")) // anything else is the first page
	var err error
	if page.Rows, err = s.glance(c.Request().Context(), page.turnTo(number, page.matching(all))); err != nil {
		return err
	}
	return show(c, http.StatusOK, "list.html", page)
}

func (p *listPage) matching(all []*arms.Experiment) []*arms.Experiment {
	search := strings.ToLower(p.Search)
	found := slices.DeleteFunc(all, func(e *arms.Experiment) bool {
		return p.State != "" && e.State != p.State || search != "" && !strings.Contains(strings.ToLower(e.Name+"\n"+e.Description), search)
	})
	slices.SortStableFunc(found, func(a, b *arms.Experiment) int {
		return cmp.Compare(slices.Index(listOrder, a.State), slices.Index(listOrder, b.State))
	})
	return found
}

// turnTo returns the experiments on the nearest page that exists.
func (p *listPage) turnTo(number int, found []*arms.Experiment) []*arms.Experiment {
	last := (len(found) + listLength - 1) / listLength
	number = max(min(number, last), 1)
	p.Found, p.From, p.To = len(found), (number-1)*listLength+1, min(number*listLength, len(found))
	if number > 1 {
		p.Previous = p.link(number - 1)
	}
	if number < last {
		p.Next = p.link(number + 1)
	}
	return found[p.From-1 : p.To]
}

func (p *listPage) link(number int) string {
	return "/" + queryString(url.Values{"q": {p.Search}, "state": {string(p.State)}, "page": {strconv.Itoa(number)}})
}

func (s *site) glance(ctx context.Context, experiments []*arms.Experiment) ([]listRow, error) {
	rows := make([]listRow, len(experiments))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(glancesAtOnce)
	for i, experiment := range experiments {
		group.Go(func() error {
			r, err := s.Reporter.Overview(ctx, experiment.Name)
			if err == nil {
				rows[i] = listRow{experiment, view.Of(r)}
			} else if !errors.Is(err, store.ErrNotFound) {
				return err
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(rows, func(deleted listRow) bool { return deleted.Report == nil }), err
}
