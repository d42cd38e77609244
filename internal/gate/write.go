package gate

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Write writes the verdict with its reports as text, markdown, json or junit.
func (r *Result) Write(w io.Writer, format string) error {
	var doc render.Document
	switch format {
	case "json":
		return r.writeJSON(w)
	case "junit":
		return r.writeJUnit(w)
	case "markdown": // a comment is read from the top
		doc = render.NewMarkdown()
		r.addComment(doc)
	case "text": // and a terminal or a job's log from the bottom
		doc = render.NewText()
		r.addReports(doc)
		r.addVerdict(doc)
	default:
		return fmt.Errorf("a gate has no format %q", format)
	}
	_, err := doc.WriteTo(w)
	return err
}

// Title is the outcome in a few words: "Gate: FAIL (exit code 1)".
func (r *Result) Title() string {
	return fmt.Sprintf("Gate: %s (exit code %d)", strings.ToUpper(r.Outcome.Label()), r.ExitCode())
}

// Table has a row for each rule that bears on the outcome, and for each unchanged arm.
func (r *Result) Table() render.Table {
	table := render.NewTable("l", "Arm", "Rule", "Measured", "Result")
	table.Title = "Rules"
	for _, f := range r.counted() {
		outcome := f.Outcome.Label()
		if f.MoreCalls > 0 {
			outcome += ": " + phrase.Roughly(f.MoreCalls) + " more " + f.noun + "s"
		}
		if r.Outcome == Untrustworthy {
			outcome = Untrustworthy.Label()
		} else if f.inTail {
			outcome += " (tail)"
		}
		table.Add(f.Arm, f.name(), f.figure(), outcome)
	}
	for _, arm := range r.Unchanged {
		table.Add(arm, phrase.Absent, "unchanged", Pass.Label())
	}
	return table
}

func (r *Result) counted() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return !f.counts() })
}

func (r *Result) addReports(doc render.Document) {
	for _, judged := range r.Shown() {
		render.Report(doc, judged)
	}
}

// addComment gives a reviewer the decision, the rules and the cause, and folds the rest.
func (r *Result) addComment(doc render.Document) {
	if len(r.Reports) == 0 {
		r.addVerdict(doc)
		return
	}
	deciding := r.Shown()[0]
	doc.Title(r.Title())
	doc.Paragraph(deciding.Headline)
	doc.Table(r.Table())
	doc.Paragraph(strings.TrimSpace(r.Summary + " " + r.cause(deciding)))
	label, warnings := "The whole report", 0
	for _, judged := range r.Reports {
		warnings += len(render.Of(judged).Warnings())
	}
	if warnings > 0 {
		label += ", with " + phrase.Counted(int64(warnings), "warning")
	}
	doc.Fold(label, func() {
		r.addImplied(doc)
		r.addReports(doc)
	})
}

// cause says why the first arm to break a rule differs from control.
func (r *Result) cause(deciding *report.Report) string {
	first := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Outcome == Fail })
	if first < 0 || r.Outcome != Fail {
		return ""
	}
	const mostCauses = 2
	var causes []string
	for _, finding := range deciding.Comparison(r.Findings[first].Arm).Why.Findings {
		if (finding.Topic == report.TopicSplit || finding.Differs) && len(causes) < mostCauses {
			causes = append(causes, finding.Text)
		}
	}
	return strings.Join(causes, " ")
}

func (r *Result) addVerdict(doc render.Document) {
	doc.Title(r.Title())
	doc.Table(r.Table())
	doc.Paragraph(r.Summary)
	r.addImplied(doc)
}

func (r *Result) addImplied(doc render.Document) {
	switch {
	case slices.ContainsFunc(r.counted(), func(f Finding) bool { return f.Implied && !f.held }) && r.Outcome == Fail:
		doc.Paragraph("An implied rule applies until a rule of your own sets a limit for the same thing.")
	case len(r.Reports) > 0 && r.ExitCode() == 0:
		doc.Paragraph("No implied rule is shown to be broken.")
	}
}

// writeJSON writes the deciding report just as the API does, with the verdict under "gate".
func (r *Result) writeJSON(w io.Writer) error {
	type verdict struct {
		*Result
		ExitCode     int              `json:"exit_code"`
		OtherReports []*report.Report `json:"other_reports,omitempty"`
	}
	var whole struct {
		Gate verdict `json:"gate"`
		*report.Report
	}
	whole.Gate = verdict{Result: r, ExitCode: r.ExitCode()}
	if len(r.Reports) > 0 {
		whole.Report, whole.Gate.OtherReports = r.Reports[0], r.Reports[1:]
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(whole)
}
