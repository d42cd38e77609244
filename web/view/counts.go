package view

import (
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Funnel shows how far each arm's calls got, and how the rest ended.
func (r *Report) Funnel() Table {
	t := r.table("Funnel")
	r.addColumn(&t, Column{Label: "Units", Term: "unit"}, func(arm entry) Cell { return Cell{Text: phrase.Count(arm.Funnel.Units)} })
	r.addColumn(&t, Column{Label: "Started"}, func(arm entry) Cell { return funnelCell(arm, arm.Funnel.Started) })
	if slices.ContainsFunc(r.entries, func(arm entry) bool { return arm.Metrics[arms.TTFT] != nil }) {
		r.addColumn(&t, Column{Label: "Got a first token"}, func(arm entry) Cell { return funnelCell(arm, arm.Funnel.FirstToken) })
	}
	r.addColumn(&t, Column{Label: "Finished"}, func(arm entry) Cell { return funnelCell(arm, arm.Funnel.Finished) })
	r.addColumn(&t, Column{Label: "Unfinished", Term: "unfinished"}, unfinishedCell)
	r.addColumn(&t, Column{Label: "Against control", Term: "points"}, func(arm entry) Cell {
		if arm.comparison == nil {
			return absent
		}
		return intervalCell(arm.comparison.Unfinished, phrase.Points)
	})
	return t
}

func funnelCell(arm entry, calls int64) Cell {
	cell := Cell{Text: phrase.Count(calls), Bar: &Bar{}}
	if arm.Funnel.Started > 0 {
		cell.Bar = bar(float64(calls)/float64(arm.Funnel.Started), 0)
	}
	return cell
}

func unfinishedCell(arm entry) Cell {
	cell := Cell{Text: phrase.Optional(arm.Unfinished.Value, phrase.Share)}
	for _, ending := range []struct {
		calls int64
		how   string
	}{
		{arm.Endings.Timeout, "timed out"}, {arm.Endings.Abandoned, "abandoned"}, {arm.Endings.Error, "failed"},
		{arm.Endings.Lost, "lost"}, {arm.Running, "still running"},
	} {
		if ending.calls > 0 {
			cell.Notes = append(cell.Notes, phrase.Count(ending.calls)+" "+ending.how)
		}
	}
	return cell
}

func intervalCell(interval report.Interval, format func(float64) string) Cell {
	return Cell{Text: phrase.Optional(interval.Value, format)}.noted("", phrase.Range(interval.Low, interval.High, format))
}

// PutBack gives the percentiles of an arm that lost calls unrecorded, as they
// were recorded and with those calls put back. It is nil for any other report.
func (r *Report) PutBack() *Table {
	missing := r.SRM.Missing
	if missing == nil {
		return nil
	}
	t := r.table(r.metricTitle(missing.Metric) + " with about " + phrase.Roughly(missing.Calls) + " missing calls put back")
	for _, statistic := range arms.Percentiles {
		r.addColumn(&t, Column{Label: string(statistic)}, func(arm entry) Cell {
			recorded := render.Value(missing.Metric, arm.Metrics[missing.Metric][statistic])
			if arm.Name != r.SRM.Arm {
				return Cell{Text: recorded}
			}
			return Cell{Text: render.Value(missing.Metric, missing.Restored[statistic])}.noted("as recorded: ", recorded)
		})
	}
	return &t
}

// Check is one test for a mismatch.
type Check struct {
	Title, Term, P string
	Badge          Badge
	Arms           []CheckedArm
}

// CheckedArm is an arm's observed share beside the expected one.
type CheckedArm struct {
	Series             Series
	Bar                *Bar
	Observed, Expected string
}

// Checks lists the tests for a mismatch.
func (r *Report) Checks() (checks []Check) {
	for _, check := range r.SRM.Checks {
		shown := Check{Title: phrase.Capital(render.CheckLabel(check)), Term: "check-" + check.Name, P: phrase.P(check.P), Badge: Badge{"good", "check", "No alarm"}}
		if shown.P[0] != '<' {
			shown.P = "= " + shown.P
		}
		if check.Mismatch {
			shown.Badge = Badge{"warn", "alert", "Mismatch"}
		}
		// With many arms every share is small, so the bars are scaled to the largest.
		full := 0.0
		for _, arm := range check.Arms {
			full = max(full, arm.Observed*1.1, arm.Expected*1.1, 0.01)
		}
		for i, arm := range check.Arms {
			shown.Arms = append(shown.Arms, CheckedArm{
				r.seriesOf(arm.Arm, i), bar(arm.Observed/full, arm.Expected/full), phrase.Share(arm.Observed), phrase.Share(arm.Expected),
			})
		}
		checks = append(checks, shown)
	}
	return slices.DeleteFunc(checks, func(c Check) bool { return len(c.Arms) == 0 })
}
