package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/view"
)

//go:embed templates assets
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"asset":     assetPath,
	"capital":   phrase.Capital,
	"count":     phrase.Count,
	"counted":   phrase.Counted,
	"metrics":   func() []arms.MetricSpec { return arms.MetricTable[:] },
	"moment":    phrase.Moment,
	"period":    phrase.Period,
	"share":     phrase.Share,
	"p":         phrase.P,
	"percent":   func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) },
	"series":    view.NewSeries,
	"look":      view.SeriesOf,
	"verdict":   view.VerdictBadge,
	"decision":  view.DecisionBadge,
	"decisions": func() []report.Decision { return report.Decisions },
	"phases":    phrase.Phases,
	"reach":     view.Reach,
	"move":      phrase.Move,
	"check":     view.CheckBadge,
	"waterfall": view.Waterfall,
	"line":      newLine,
	"state":     view.StateBadge,
	"sentence":  sentence,
	"tab":       newTab,
}).ParseFS(files, "templates/*.html"))

// policy lets a page load and reach only this server, and run no inline code.
const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// frame is what every page has around its content.
type frame struct {
	Title    string
	Admin    bool
	SignedIn bool
	Live     bool // the page refreshes itself
}

func (s *site) frame(c echo.Context, title string) frame {
	return frame{Title: title, Admin: s.Guard.Allows(c, access.Admin), SignedIn: !s.Guard.Open() && s.Guard.Allows(c, access.Read)}
}

// tab is one of a group of radio buttons that each show the panel after it.
type tab struct {
	Group, Title string
	First        bool
}

func newTab(group string, index int, title string) tab { return tab{group, title, index == 0} }

// ID names the tab by its title, whatever characters that has.
func (t tab) ID() string { return fmt.Sprintf("%s-%.6x", t.Group, sha256.Sum256([]byte(t.Title))) }

// line is a table's row under its header. A phone shows each figure with its head.
type line struct {
	Class         string // of the last arm named in it
	Header, Cells []render.Cell
}

func newLine(header []render.Cell, row render.Row) line {
	l := line{Header: header, Cells: slices.Concat(row.Cells, make([]render.Cell, len(header)-len(row.Cells)))}
	for _, cell := range row.Cells {
		if cell.Arm != nil {
			l.Class = view.SeriesOf(cell.Arm).Class()
		}
	}
	return l
}

// show sends a page only once all of it is rendered, so a fault is never half a page.
func show[Page any](c echo.Context, status int, name string, page Page) error {
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, name, page); err != nil {
		return err
	}
	header := c.Response().Header()
	header.Set(echo.HeaderContentSecurityPolicy, policy)
	header.Set(echo.HeaderXContentTypeOptions, "nosniff")
	header.Set(echo.HeaderReferrerPolicy, "same-origin")
	header.Set(echo.HeaderCacheControl, "no-store")
	return c.HTMLBlob(status, html.Bytes())
}

// posted returns the fields of a form of at most limit bytes.
func posted(c echo.Context, limit int64) (url.Values, error) {
	r := c.Request()
	r.Body = http.MaxBytesReader(c.Response(), r.Body, limit)
	if err := r.ParseForm(); err != nil {
		return nil, echo.NewHTTPError(http.StatusBadRequest, "the form could not be read: "+err.Error())
	}
	if r.URL.Path != signInPath { // a form that came through a sign-in must not show its token again
		r.PostForm.Del("token")
	}
	return r.PostForm, nil
}

// The limits on a form: one with prompts, one that is kept through a sign-in, and any other.
const (
	longForm  = arms.MaxBodyBytes
	keptForm  = 4 << 20
	shortForm = 64 << 10
)
