package render

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Document is what Text and Markdown have in common, so that a report is laid
// out once. Every text given to it is treated as users' text.
type Document interface {
	Title(text string)
	Heading(text string)
	Paragraph(text string)
	// Warning is set off from the rest, so that nobody can miss it.
	Warning(title string, paragraphs ...string)
	List(items ...string)
	Table(table Table)
	// Fold holds what a reader opens only on asking, where the format can hide it.
	Fold(label string, add func())
	// WriteTo writes all that was added.
	io.WriterTo
}

// Text writes the report for a terminal 100 columns wide.
func Text(w io.Writer, r *report.Report) error { return write(w, NewText(), r) }

// Markdown writes the report for a pull request.
func Markdown(w io.Writer, r *report.Report) error { return write(w, NewMarkdown(), r) }

func write(w io.Writer, doc Document, r *report.Report) error {
	Report(doc, r)
	_, err := doc.WriteTo(w)
	return err
}

// JSON writes the report as the API returns it.
func JSON(w io.Writer, r *report.Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// Report adds the whole report to a document, in the order that a reader needs it.
func Report(doc Document, r *report.Report) {
	l := Of(r)
	section := func(table Table) {
		if len(table.Rows) > 0 {
			doc.Heading(table.Title)
			doc.Table(table)
		}
	}
	if srm := &r.SRM; l.Mismatch() {
		doc.Warning("sample ratio mismatch from "+l.Diagnosis(), srm.Finding, srm.Onset, srm.Effect, srm.Advice)
	}
	doc.Title(l.title())
	doc.Paragraph(r.Summary)
	doc.List(l.Warnings()...)
	if l.CallCount() == 0 {
		doc.List(l.Remarks()...)
		return
	}
	if len(r.Comparisons) == 0 {
		doc.Table(l.alone())
	}
	section(l.AllArms())
	for _, arm := range l.Ranked() {
		section(l.AgainstControl(arm))
		findings := append(arm.Harms(), arm.Findings()...)
		if outlook := arm.Comparison.Outlook; outlook != nil && arm.Comparison.Decision == report.DecisionWait {
			findings = append(findings, outlook.Text)
		}
		doc.List(findings...)
	}
	if r.Breakdown != nil {
		table := l.Segments()
		doc.Heading(table.Title)
		if doc.Paragraph(r.Breakdown.Text); len(table.Rows) > 0 {
			doc.Table(table)
		}
		if omitted := l.OmittedSegments(); omitted != "" {
			doc.Paragraph(omitted)
		}
	}
	section(l.Counts())
	var checks []string
	for _, check := range l.Checks() {
		checks = append(checks, check.Sentence)
	}
	doc.List(checks...)
	section(l.Averages().transposed())
	section(l.Stages().transposed())
	doc.Heading("Notes")
	doc.List(append(l.Remarks(), l.scope(), l.method())...)
}

func (l *Layout) title() string {
	var about []string
	if len(l.Phases) > 1 {
		about = append(about, phrase.Phases(l.Phases))
	} else if l.Phase > 1 {
		about = append(about, fmt.Sprintf("phase %d", l.Phase))
	}
	if l.State != "" && l.State != arms.StateRunning {
		about = append(about, string(l.State))
	}
	if filter := phrase.Filter(l.Filter); filter != "" {
		about = append(about, filter)
	}
	if len(about) == 0 {
		return l.Experiment
	}
	return l.Experiment + " (" + strings.Join(about, ", ") + ")"
}

func (l *Layout) scope() string {
	text := "The report covers " + phrase.Counted(l.CallCount(), "call")
	if l.HasTurns() {
		var turns int64
		for _, arm := range l.Arms {
			turns += arm.Turns
		}
		text = "Times, tokens, cost and scores are per turn. " + text + " in " + phrase.Counted(turns, "turn")
	}
	if !l.FirstCall.IsZero() {
		text += ", " + phrase.Period(l.FirstCall, l.LastCall)
	}
	return text + "."
}

func (l *Layout) method() string {
	text := fmt.Sprintf("The verdict rests on %s, and a change within %s counts as the same.", l.MeasureLabel(l.Primary), l.Margin)
	if l.Sequential {
		return text + " Intervals are 95% and hold however often you look."
	}
	return text + " Intervals are 95% and hold for one look at the data."
}
