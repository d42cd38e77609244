package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// byArm starts a table with a row for each arm.
func (l *Layout) byArm(title string) Table {
	t := Table{Title: title, Align: "lr", Header: []Cell{label("arm", "")}}
	for _, arm := range l.Arms {
		t.Rows = append(t.Rows, Row{Cells: []Cell{arm.cell()}})
	}
	return t
}

// addColumn adds to a table by arm, unless no arm has a figure.
func (t *Table) addColumn(head Cell, cell func(*Arm) Cell) {
	cells := make([]Cell, len(t.Rows))
	for i, row := range t.Rows {
		cells[i] = cell(row.Cells[0].Arm)
	}
	if slices.ContainsFunc(cells, func(c Cell) bool { return c.Text != phrase.Absent || c.Change != nil }) {
		t.Header = append(t.Header, head)
		for i := range t.Rows {
			t.Rows[i].Cells = append(t.Rows[i].Cells, cells[i])
		}
	}
}

var countColumns = []struct {
	label, term string
	count       func(*Arm) int64
	always      bool // else only when some arm has any
	unfinished  bool // it is a way not to finish
}{
	{"units", "unit", func(a *Arm) int64 { return a.Funnel.Units }, true, false},
	{"started", "", func(a *Arm) int64 { return a.Funnel.Started }, true, false},
	{"first token", "", func(a *Arm) int64 { return a.Funnel.FirstToken }, false, false},
	{"finished", "", func(a *Arm) int64 { return a.Funnel.Finished }, true, false},
	{"timed out", "timeout", func(a *Arm) int64 { return a.Endings.Timeout }, true, true},
	{"abandoned", "abandoned", func(a *Arm) int64 { return a.Endings.Abandoned }, false, true},
	{"errors", "error", func(a *Arm) int64 { return a.Endings.Error }, false, true},
	{"lost", "", func(a *Arm) int64 { return a.Endings.Lost }, false, true},
	{"running", "", func(a *Arm) int64 { return a.Running }, false, false},
}

// Counts shows how far each arm's calls got, and how the rest ended.
func (l *Layout) Counts() Table {
	t := l.byArm("Calls")
	for i, column := range countColumns {
		if column.always || slices.ContainsFunc(l.Arms, func(arm *Arm) bool { return column.count(arm) > 0 }) {
			t.addColumn(label(column.label, column.term), func(arm *Arm) Cell {
				cell := Cell{Text: phrase.Count(column.count(arm))}
				if i > 0 { // units are no share of the calls
					cell.Bar = &Bar{Length: float64(column.count(arm)) / float64(max(arm.Funnel.Started, 1))}
				}
				return cell
			})
		}
	}
	return t
}

// Check is one test for a mismatch, as a table of shares and as a sentence.
type Check struct {
	report.Check
	Table    Table
	Sentence string
}

var checkLabels = map[string]string{"units": "Share of units", "finish_rate": "Finish rate"}

// Checks lists the tests for a mismatch.
func (l *Layout) Checks() (checks []Check) {
	for _, check := range l.SRM.Checks {
		t := NewTable("lr", "Arm", "Observed", "Expected")
		if t.Title = cmp.Or(checkLabels[check.Name], check.Name); check.Name == "calls" {
			t.Title = "Share of " + l.Noun() + "s"
		}
		// With many arms every share is small, so the bars are scaled to the largest.
		full := 0.01
		for _, arm := range check.Arms {
			full = max(full, arm.Observed*1.1, arm.Expected*1.1)
		}
		for _, arm := range check.Arms {
			observed := Cell{Text: phrase.Share(arm.Observed), Bar: &Bar{arm.Observed / full, arm.Expected / full}}
			t.Rows = append(t.Rows, Row{Cells: []Cell{l.Named(arm.Arm).cell(), observed, {Text: phrase.Share(arm.Expected)}}})
		}
		checks = append(checks, Check{check, t, t.Title + ": " + checkResult(check)})
	}
	return checks
}

// checkResult names, for a mismatch, the arm that falls furthest short.
func checkResult(check report.Check) string {
	const telling = 0.01 // a smaller p beside "no mismatch" would only puzzle
	switch {
	case check.Uneven:
		return "uneven, because the arms' units make different numbers of calls."
	case !check.Mismatch && check.P < telling:
		return "somewhat off, but not yet by enough to rule out chance."
	case !check.Mismatch || len(check.Arms) == 0:
		return fmt.Sprintf("no mismatch (p %s).", phrase.P(check.P))
	}
	worst := slices.MinFunc(check.Arms, func(a, b report.CheckedArm) int { return cmp.Compare(a.Observed-a.Expected, b.Observed-b.Expected) })
	expected := "planned"
	if check.Name == "finish_rate" {
		expected = "over all arms"
	}
	return fmt.Sprintf("MISMATCH (p %s); %s has %s, against %s %s.", phrase.P(check.P), worst.Arm, phrase.Share(worst.Observed), phrase.Share(worst.Expected), expected)
}

// PutBack gives the percentiles of an arm that lost calls unrecorded, with those
// calls put back. It is empty for any other report.
func (l *Layout) PutBack() Table {
	missing := l.SRM.Missing
	if missing == nil {
		return Table{}
	}
	t := l.byArm(phrase.Capital(l.MetricLabel(missing.Metric)) + " with about " + phrase.Roughly(missing.Calls) + " missing calls put back")
	for _, statistic := range arms.Percentiles {
		t.addColumn(Cell{Text: string(statistic)}, func(arm *Arm) Cell {
			recorded := value(missing.Metric, arm.Metrics[missing.Metric][statistic])
			if arm.Name != l.SRM.Arm {
				return Cell{Text: recorded}
			}
			return Cell{Text: value(missing.Metric, missing.Restored[statistic])}.noted("as recorded: ", recorded)
		})
	}
	return t
}
