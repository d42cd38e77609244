package render

import (
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

const callsPerTurn = "calls a turn"

var averages = []struct {
	label, term string
	figure      func(*report.Profile) *float64
	format      func(float64) string
	always      bool // else only when some arm's is above zero
}{
	{callsPerTurn, "turn", func(p *report.Profile) *float64 { return p.CallsPerTurn }, phrase.Number, false},
	{"mean total time", "", func(p *report.Profile) *float64 { return p.MeanTotal }, phrase.Millis, true},
	{"mean end-to-end", "", func(p *report.Profile) *float64 { return p.MeanE2E }, phrase.Millis, true},
	{"input tokens", "", func(p *report.Profile) *float64 { return p.MeanInputTokens }, phrase.Tokens, true},
	{"output tokens", "", func(p *report.Profile) *float64 { return p.MeanOutputTokens }, phrase.Tokens, true},
	{"tokens a second", "", func(p *report.Profile) *float64 { return p.TokensPerSecond }, phrase.Number, true},
	{"cached input", "cached", func(p *report.Profile) *float64 { return p.CachedShare }, phrase.Share, false},
	{"reasoning output", "reasoning", func(p *report.Profile) *float64 { return p.ReasoningShare }, phrase.Share, false},
	{"cut off by the cap", "cut-off", func(p *report.Profile) *float64 { return p.CutOffShare }, phrase.Share, false},
	{"unanswered", "unanswered", func(p *report.Profile) *float64 { return p.UnansweredShare }, phrase.Share, false},
	{"slower than reading", "reading", func(p *report.Profile) *float64 { return p.SlowerThanReading }, phrase.Share, false},
	{"cost of a {noun}", "", func(p *report.Profile) *float64 { return p.Cost }, phrase.Money, true},
	{"score", "score", meanScore, phrase.Number, true},
}

func meanScore(p *report.Profile) *float64 {
	if p.Score == nil {
		return nil
	}
	return &p.Score.Mean
}

// Averages sets the arms' tokens, speed, cost and score side by side.
func (l *Layout) Averages() Table {
	t := l.byArm("Averages of finished " + l.Noun() + "s")
	for _, average := range averages {
		if average.always || slices.ContainsFunc(l.Arms, func(arm *Arm) bool {
			figure := average.figure(&arm.Profile)
			return figure != nil && *figure > 0 && (average.label != callsPerTurn || *figure > 1)
		}) {
			t.addColumn(label(strings.Replace(average.label, "{noun}", l.Noun(), 1), average.term), func(arm *Arm) Cell {
				return Cell{Text: phrase.Optional(average.figure(&arm.Profile), average.format)}
			})
		}
	}
	return t
}

// Stages gives each arm's mean time in the steps of the app's pipeline.
func (l *Layout) Stages() Table {
	var names []string
	for _, arm := range l.Arms {
		for _, stage := range arm.Profile.Stages {
			names = append(names, stage.Name)
		}
	}
	slices.Sort(names)
	t := l.byArm("Mean time in each stage")
	for _, name := range slices.Compact(names) {
		t.addColumn(Cell{Text: name}, func(arm *Arm) Cell { return arm.stageCell(name) })
	}
	return t
}

func (a *Arm) stageCell(name string) Cell {
	at := slices.IndexFunc(a.Profile.Stages, func(s report.Stage) bool { return s.Name == name })
	if at < 0 {
		return Cell{Text: phrase.Absent}
	}
	cell := Cell{Text: phrase.Millis(a.Profile.Stages[at].Mean)}
	if a.Comparison != nil {
		for _, gap := range a.Comparison.Why.Stages {
			if gap.Name == name {
				cell = cell.noted("change: ", span(gap.Difference, phrase.Signed(phrase.Millis)))
			}
		}
	}
	return cell
}

// SplitTable divides a gap in mean total time: a row for each part, and one for the whole.
func SplitTable(split *report.Split) Table {
	format := phrase.Signed(phrase.Millis)
	t := Table{Title: "Parts of the gap in mean total time", Align: "lrl", Header: []Cell{label("part", "split"), label("change", ""), label("interval", "interval")}}
	for _, part := range split.Parts {
		t.Add(phrase.Capital(part.Label), format(part.Value), phrase.Range(part.Low, part.High, format))
	}
	t.Add("Gap in mean total time", format(split.Gap))
	return t
}
