package web

import (
	"html/template"
	"io"

	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/view"
)

type standalonePage struct {
	Report *view.Report
	Gate   *gate.Result
	Policy string
	Style  template.CSS
	Script template.JS
}

// WriteStandalone writes the report as one HTML file that loads nothing else.
// A gate's verdict, if there is one, comes before it; with one, r may be nil.
func WriteStandalone(w io.Writer, r *report.Report, verdict *gate.Result) error {
	style, script := assets["app.css"], assets["page.js"]
	page := standalonePage{
		Gate: verdict, Style: template.CSS(style.text), Script: template.JS(script.text),
		Policy: "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; style-src " + style.source() + "; script-src " + script.source(),
	}
	if r != nil {
		page.Report = view.Of(r)
	}
	return templates.ExecuteTemplate(w, "standalone.html", page)
}
