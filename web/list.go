package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/web/view"
)

const (
	listLength    = 25
	reportsAtOnce = 4
	// Trouble may be in any experiment, so all get a report. A row is kept for this long
	// for each experiment, so that an open list builds ten a second however many there are.
	rowLife = 100 * time.Millisecond
	// needy is the choice of state that keeps the experiments that need someone.
	needy = "needs-someone"
)

var listOrder = []arms.State{arms.StateRunning, arms.StatePaused, arms.StateFinished}

type listPage struct {
	frame
	Search, State       string
	States              []arms.State
	Rows                []listRow
	From, To            int
	Found, Needy, Total int
	Previous, Next      string
	Fault               string         // why there are no reports
	FirstCall           []view.Snippet // while there is no experiment
}

type listRow struct {
	*arms.Experiment
	view.Overview
	expires time.Time
}

// keptRows holds the rows last shown, by experiment. Readers take turns, and so share the work.
type keptRows struct {
	sync.Mutex
	byID map[int64]listRow
}

func (s *site) showList(c echo.Context) error {
	page := listPage{
		frame: s.frame(c, "Experiments"), States: listOrder,
		Search: strings.TrimSpace(c.QueryParam("q")), State: c.QueryParam("state"),
	}
	var rows []listRow
	if err := s.reachDatabase(c.Request().Context()); err == nil {
		rows = s.listRows(c.Request().Context())
	} else { // the way to each Pause button stays open
		_, page.Fault = s.describe(c, err)
		for _, experiment := range s.Catalog.All() {
			rows = append(rows, listRow{Experiment: experiment, Overview: view.OverviewOf(experiment, nil)})
		}
	}
	if page.Live, page.Total = true, len(rows); len(rows) == 0 {
		page.FirstCall = s.app(c).Snippets(view.Example())
	}
	number, _ := strconv.Atoi(c.QueryParam("page")) // anything else is the first page
	page.turnTo(number, page.matching(rows))
	return show(c, http.StatusOK, "list.html", page)
}

func (s *site) listRows(ctx context.Context) []listRow {
	s.rows.Lock()
	defer s.rows.Unlock()
	all := s.Catalog.All()
	rows := make([]listRow, len(all))
	var group errgroup.Group
	group.SetLimit(reportsAtOnce)
	for i, e := range all {
		if kept := s.rows.byID[e.ID]; time.Now().Before(kept.expires) && kept.Status == e.Status {
			rows[i] = kept
			continue
		}
		group.Go(func() error {
			r, err := s.Reporter.Overview(ctx, e.Name)
			if err != nil {
				rows[i] = listRow{Experiment: e, Overview: view.OverviewOf(e, nil)}
				return err
			}
			rows[i] = listRow{e, view.OverviewOf(e, view.Of(r)), time.Now().Add(rowLife * time.Duration(len(all)))}
			return nil
		})
	}
	if err := group.Wait(); err != nil && ctx.Err() == nil {
		s.Log.Warn("the list lacks a report", "error", err)
	}
	s.rows.byID = make(map[int64]listRow, len(rows))
	for _, row := range rows {
		s.rows.byID[row.ID] = row
	}
	return rows
}

// matching also counts the rows that need someone, whatever is searched for.
func (p *listPage) matching(rows []listRow) (found []listRow) {
	search := strings.ToLower(p.Search)
	for _, row := range rows {
		if row.Need != view.NoNeed {
			p.Needy++
		}
		inState := p.State == "" || p.State == string(row.State) || p.State == needy && row.Need != view.NoNeed
		if inState && strings.Contains(strings.ToLower(row.Name+"\n"+row.App+"\n"+row.Description), search) {
			found = append(found, row)
		}
	}
	slices.SortStableFunc(found, func(a, b listRow) int {
		byState := slices.Index(listOrder, a.State) - slices.Index(listOrder, b.State)
		return cmp.Or(cmp.Compare(b.Need, a.Need), byState, cmp.Compare(min(b.Calls, 1), min(a.Calls, 1)))
	})
	return found
}

// turnTo shows the nearest page that exists.
func (p *listPage) turnTo(number int, found []listRow) {
	last := (len(found) + listLength - 1) / listLength
	number = max(min(number, last), 1)
	p.Found, p.From, p.To = len(found), (number-1)*listLength+1, min(number*listLength, len(found))
	if number > 1 {
		p.Previous = p.link(number - 1)
	}
	if number < last {
		p.Next = p.link(number + 1)
	}
	p.Rows = found[p.From-1 : p.To]
}

func (p *listPage) link(number int) string {
	return "/" + queryString(url.Values{"q": {p.Search}, "state": {p.State}, "page": {strconv.Itoa(number)}})
}
