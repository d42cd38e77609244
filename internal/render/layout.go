package render

import "github.com/tailgate-ab/tailgate/internal/report"

// Report adds the whole report to a document.
func Report(doc Document, r *report.Report) {
	doc.Title(r.Experiment)
	doc.Paragraph(r.Summary)
}
