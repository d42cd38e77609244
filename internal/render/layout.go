package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Report adds the whole report to a document, in the order that a reader needs it.
func Report(doc Document, r *report.Report) {
	if srm := &r.SRM; srm.Diagnosis != report.Healthy {
		doc.Warning("sample ratio mismatch from "+DiagnosisLabel(srm.Diagnosis), srm.Finding, srm.Onset, srm.Effect, srm.Advice)
	}
	doc.Title(title(r))
	doc.Paragraph(r.Summary)
	doc.List(notes(r, true)...)
	if totalCalls(r) == 0 {
		doc.List(notes(r, false)...)
		return
	}
	comparisons(doc, r)
	breakdown(doc, r)
	counts(doc, r)
	byArm(doc, r, "Averages of finished calls", ProfileRows(r))
	byArm(doc, r, "Mean time in each stage", stageRows(r))
	doc.Heading("Notes")
	doc.List(append(notes(r, false), scope(r), method(r))...)
}

func title(r *report.Report) string {
	var about []string
	if r.Phase > 1 {
		about = append(about, fmt.Sprintf("phase %d", r.Phase))
	}
	if r.State != "" && r.State != arms.StateRunning {
		about = append(about, string(r.State))
	}
	if filter := phrase.Filter(r.Filter); filter != "" {
		about = append(about, filter)
	}
	if len(about) == 0 {
		return r.Experiment
	}
	return r.Experiment + " (" + strings.Join(about, ", ") + ")"
}

func notes(r *report.Report, warnings bool) []string {
	var texts []string
	for _, note := range r.Notes {
		if note.Warning == warnings {
			texts = append(texts, note.Text)
		}
	}
	return texts
}

func totalCalls(r *report.Report) (calls int64) {
	for i := range r.Arms {
		calls += r.Arms[i].Calls
	}
	return calls
}

func scope(r *report.Report) string {
	text := "The report covers " + phrase.Counted(totalCalls(r), "call")
	if !r.FirstCall.IsZero() {
		text += ", " + phrase.Period(r.FirstCall, r.LastCall)
	}
	return text + "."
}

func method(r *report.Report) string {
	text := fmt.Sprintf("The verdict rests on %s, and a change within %s counts as the same.", MeasureLabel(r, r.Primary), r.Margin)
	if r.Sequential {
		return text + " Intervals are 95% and hold however often you look."
	}
	return text + " Intervals are 95% and hold for one look at the data."
}

// counts adds the funnel, and the checks that compare it between arms.
func counts(doc Document, r *report.Report) {
	doc.Heading("Calls")
	table := Table{Header: []string{"arm"}, Align: "lr"}
	for i := range r.Arms {
		table.Add(r.Arms[i].Name)
	}
	for _, column := range countColumns {
		if !column.always && !anyArm(r, func(arm *report.Arm) bool { return column.count(arm) > 0 }) {
			continue
		}
		table.Header = append(table.Header, column.header)
		for i := range r.Arms {
			table.Rows[i] = append(table.Rows[i], phrase.Count(column.count(&r.Arms[i])))
		}
	}
	doc.Table(table)
	var checks []string
	for _, check := range r.SRM.Checks {
		checks = append(checks, checkText(check))
	}
	doc.List(checks...)
}

var countColumns = []struct {
	header string
	count  func(*report.Arm) int64
	always bool // else only when some arm has any
}{
	{"units", func(a *report.Arm) int64 { return a.Funnel.Units }, true},
	{"started", func(a *report.Arm) int64 { return a.Funnel.Started }, true},
	{"first token", func(a *report.Arm) int64 { return a.Funnel.FirstToken }, false},
	{"finished", func(a *report.Arm) int64 { return a.Funnel.Finished }, true},
	{"timed out", func(a *report.Arm) int64 { return a.Endings.Timeout }, true},
	{"abandoned", func(a *report.Arm) int64 { return a.Endings.Abandoned }, false},
	{"errors", func(a *report.Arm) int64 { return a.Endings.Error }, false},
	{"lost", func(a *report.Arm) int64 { return a.Endings.Lost }, false},
	{"running", func(a *report.Arm) int64 { return a.Running }, false},
}

// checkText gives a check's result and, for a mismatch, the arm that falls furthest short.
func checkText(check report.Check) string {
	label, p := phrase.Capital(CheckLabel(check)), phrase.P(check.P)
	if !check.Mismatch || len(check.Arms) == 0 {
		return fmt.Sprintf("%s: no mismatch (p %s).", label, p)
	}
	worst := check.Arms[0]
	for _, arm := range check.Arms {
		if arm.Observed-arm.Expected < worst.Observed-worst.Expected {
			worst = arm
		}
	}
	expected := "planned"
	if check.Name == "finish_rate" {
		expected = "over all arms"
	}
	return fmt.Sprintf("%s: MISMATCH (p %s); %s has %s, against %s %s.", label, p, worst.Arm, phrase.Share(worst.Observed), phrase.Share(worst.Expected), expected)
}

// byArm adds a table with a column for each arm, unless it has no rows.
func byArm(doc Document, r *report.Report, heading string, rows []ProfileRow) {
	table := Table{Header: []string{""}, Align: "lr"}
	for i := range r.Arms {
		table.Header = append(table.Header, r.Arms[i].Name)
	}
	for _, row := range rows {
		table.Add(append([]string{row.Label}, row.Cells...)...)
	}
	if len(table.Rows) > 0 {
		doc.Heading(heading)
		doc.Table(table)
	}
}

func stageRows(r *report.Report) []ProfileRow {
	cells := map[string][]string{}
	for i := range r.Arms {
		for _, stage := range r.Arms[i].Profile.Stages {
			if cells[stage.Name] == nil {
				cells[stage.Name] = slices.Repeat([]string{phrase.Absent}, len(r.Arms))
			}
			cells[stage.Name][i] = phrase.Millis(stage.Mean)
		}
	}
	var rows []ProfileRow
	for _, name := range slices.Sorted(maps.Keys(cells)) {
		rows = append(rows, ProfileRow{Label: name, Cells: cells[name]})
	}
	return rows
}
