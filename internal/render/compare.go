package render

import (
	"fmt"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// gapTable returns a table whose last three columns are a gap's.
func gapTable(title, align string, header ...Cell) Table {
	return Table{Title: title, Align: align + "rl", Header: append(header, label("change", ""), label("interval", "interval"), label("verdict", "verdict"))}
}

// addGap appends a row to a gapTable. Control's has no gap.
func (t *Table) addGap(gap *Judgement, head []Cell, figures ...string) {
	cells := slices.Concat(head, plain(figures...))
	if gap != nil {
		cells = append(cells, Cell{Text: gap.Text}, Cell{Text: gap.interval()}, Cell{Text: gap.Word, Verdict: gap})
	}
	t.Rows = append(t.Rows, Row{cells, gap})
}

// addDecision ends the last row with a decision.
func (t *Table) addDecision(d report.Decision) {
	row := &t.Rows[len(t.Rows)-1]
	row.Cells = append(row.Cells, Cell{Text: d.Label(), Decision: d})
}

func (l *Layout) primaryHead() Cell {
	head := l.measureHead(l.Primary)
	head.Primary = false // there is no other to tell it from
	return head
}

// AllArms gives each arm one line on the primary measure, if there are over two.
func (l *Layout) AllArms() Table {
	t := gapTable("All arms", "lrr", label("arm", ""), label("unfinished", "unfinished"), l.primaryHead())
	if len(l.Comparisons) < 2 {
		return t
	}
	t.Header = append(t.Header, label("decision", "decision"))
	for _, arm := range append([]*Arm{l.Arms[0]}, l.Ranked()...) {
		var standing *Judgement
		if arm.Comparison != nil {
			standing = l.Standing(arm)
		}
		t.addGap(standing, []Cell{arm.cell()}, phrase.Optional(arm.Unfinished.Value, phrase.Share), value(l.Primary.Metric, arm.percentile(l.Primary)))
		if standing != nil {
			t.addDecision(arm.Comparison.Decision)
		}
	}
	return t
}

// AgainstControl compares a variant with control on each headline measure.
func (l *Layout) AgainstControl(arm *Arm) Table {
	control := l.Arms[0]
	t := gapTable(fmt.Sprintf("%s against %s: %s", arm.Name, l.Control, arm.Comparison.Decision.Label()), "lrr", Cell{}, control.cell(), arm.cell())
	for _, measure := range l.headlines() {
		metric, ours, theirs, gap := measure.Metric, arm.percentile(measure), control.percentile(measure), arm.judged(measure)
		t.addGap(gap, []Cell{l.measureHead(measure)}, value(metric, theirs), value(metric, ours))
		if gap != nil && (flatters(ours) || flatters(theirs)) {
			// Spaces would not survive Markdown.
			t.addGap(nil, []Cell{label("... "+l.finishedOnly(), "finished-only")},
				finishedOnly(metric, theirs), finishedOnly(metric, ours), phrase.Optional(gap.FinishedOnly, phrase.Change))
		}
	}
	c := arm.Comparison
	for _, share := range []struct {
		label, term         string
		theirs, ours, above *report.Interval
	}{
		{"unfinished calls", "unfinished", &control.Unfinished, &arm.Unfinished, &c.Unfinished},
		{"cut off by the cap", "cut-off", control.CutOff, arm.CutOff, c.CutOff},
		{"unanswered turns", "unanswered", control.Unanswered, arm.Unanswered, c.Unanswered},
	} {
		if share.above == &c.Unfinished || share.above != nil && *share.ours.Value+*share.theirs.Value > 0 {
			t.addGap(nil, []Cell{label(share.label, share.term)}, phrase.Optional(share.theirs.Value, phrase.Share),
				phrase.Optional(share.ours.Value, phrase.Share), phrase.Optional(share.above.Value, phrase.Points), span(*share.above, phrase.Points))
		}
	}
	if c.Score != nil {
		t.addGap(nil, []Cell{label("score", "score")}, phrase.Number(control.Profile.Score.Mean), phrase.Number(arm.Profile.Score.Mean),
			phrase.Optional(c.Score.Value, phrase.Change), span(*c.Score, phrase.Change))
	}
	if c.Cost != nil {
		t.addGap(nil, []Cell{label("cost of a "+l.Noun(), "")}, phrase.Optional(control.Profile.Cost, phrase.Money), phrase.Optional(arm.Profile.Cost, phrase.Money),
			phrase.Optional(c.Cost.Value, phrase.Change), span(*c.Cost, phrase.Change))
	}
	return t
}

// alone gives the measures of an arm that has none to be compared with.
func (l *Layout) alone() Table {
	t := NewTable("lrlr", "", l.Arms[0].Name, "interval", l.finishedOnly())
	for _, measure := range l.headlines() {
		metric, p := measure.Metric, l.Arms[0].percentile(measure)
		t.Add(l.MeasureLabel(measure), value(metric, p), span(p.Interval, phrase.AmountOf(metric)), finishedOnly(metric, p))
	}
	return t
}

// mostSegmentRows keeps a breakdown readable, and within the size of a comment on a pull request.
const mostSegmentRows = 100

// ShownSegments lists the largest segments of the report's breakdown.
func (l *Layout) ShownSegments() []report.Segment {
	return l.Breakdown.Segments[:min(len(l.Breakdown.Segments), max(mostSegmentRows/len(l.Arms), 1))]
}

// OmittedSegments says what ShownSegments leaves out, if anything.
func (l *Layout) OmittedSegments() string {
	if more := len(l.Breakdown.Segments) - len(l.ShownSegments()); more > 0 {
		return "The JSON report has " + phrase.Counted(int64(more), "more value") + ", with fewer calls."
	}
	return ""
}

// Segments gives the primary measure for each value of a tag.
func (l *Layout) Segments() Table {
	t := gapTable("By "+l.Breakdown.Tag, "llrrr", Cell{Text: l.Breakdown.Tag}, label("arm", ""), label("calls", ""), label("unfinished", "unfinished"), l.primaryHead())
	decided := slices.ContainsFunc(l.Breakdown.Segments, func(s report.Segment) bool { return s.Arms[len(s.Arms)-1].Decision != "" })
	if decided {
		t.Header = append(t.Header, label("decision", "decision"))
	}
	for _, segment := range l.ShownSegments() {
		head := Cell{Text: segment.Label()}
		if segment.Diagnosis != report.Healthy {
			head = head.noted("mismatch: ", diagnosisLabel(segment.Diagnosis))
		}
		for _, arm := range segment.Arms {
			var gap *Judgement
			if arm.Gap != nil {
				whole := *arm.Gap
				whole.Verdict = arm.Verdict
				gap = judge(l.Primary.Metric, whole)
			}
			primary := phrase.Absent
			if arm.Primary != nil {
				primary = value(l.Primary.Metric, *arm.Primary)
			}
			t.addGap(gap, []Cell{head, l.Named(arm.Name).cell()}, phrase.Count(arm.Calls), phrase.Optional(arm.Unfinished, phrase.Share), primary)
			if head = (Cell{}); gap != nil && decided {
				t.addDecision(arm.Decision)
			}
		}
	}
	return t
}

// Named returns the arm of that name. One that the report lacks has no figures, and comes after the rest.
func (l *Layout) Named(name string) *Arm {
	if at := slices.IndexFunc(l.Arms, func(arm *Arm) bool { return arm.Name == name }); at >= 0 {
		return l.Arms[at]
	}
	return &Arm{ArmSummary: &report.ArmSummary{Name: name}, Index: len(l.Arms)}
}

// SideBySide sets the arms against each other on what their users feel.
func (l *Layout) SideBySide() Table {
	t := l.byArm("Arms side by side")
	for i, arm := range l.Arms {
		t.Rows[i].Cells[0].Notes = []string{phrase.Counted(arm.Calls, "call")}
		if l.HasTurns() {
			t.Rows[i].Cells[0].Notes = []string{phrase.Counted(arm.Turns, "turn")}
		}
	}
	for _, measure := range l.headlines() {
		t.addColumn(l.measureHead(measure), func(arm *Arm) Cell { return arm.measureCell(measure) })
	}
	t.addColumn(label("unfinished", "unfinished"), func(arm *Arm) Cell {
		cell := Cell{Text: phrase.Optional(arm.Unfinished.Value, phrase.Share)}
		for _, column := range countColumns {
			if calls := column.count(arm); column.unfinished && calls > 0 {
				cell = cell.noted(column.label+": ", phrase.Count(calls))
			}
		}
		return cell
	})
	return t
}

// Percentiles has a table for each metric, with every percentile and its interval.
func (l *Layout) Percentiles() (tables []Table) {
	for _, metric := range l.PrimaryFirst() {
		t, amount := l.byArm(phrase.Capital(l.MetricLabel(metric))), phrase.AmountOf(metric)
		for _, statistic := range statistics {
			measure := arms.Measure{Metric: metric, Statistic: statistic}
			head := Cell{Text: string(statistic), Term: "percentile", Primary: measure == l.Primary}
			if statistic == arms.Typical {
				head.Term = "typical"
			}
			t.addColumn(head, func(arm *Arm) Cell {
				p := arm.percentile(measure)
				cell := arm.measureCell(measure).noted("interval: ", span(p.Interval, amount))
				if gap := arm.judged(measure); gap != nil {
					cell = cell.noted("change: ", gap.interval()).noted("difference: ", span(gap.Difference, phrase.Signed(amount)))
				}
				if p.CallsNeeded > 0 {
					cell = cell.noted("an upper limit needs about ", phrase.Roughly(p.CallsNeeded)+" "+l.Noun()+"s")
				}
				return cell
			})
		}
		tables = append(tables, t)
	}
	return tables
}

func (a *Arm) measureCell(measure arms.Measure) Cell {
	p := a.percentile(measure)
	cell := Cell{Text: value(measure.Metric, p)}
	if gap := a.judged(measure); gap != nil && gap.Text != phrase.Absent {
		cell.Change = gap
	}
	if flatters(p) {
		cell = cell.noted("finished only: ", finishedOnly(measure.Metric, p))
	}
	return cell
}
