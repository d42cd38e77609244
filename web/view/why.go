package view

import (
	"slices"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/chart"
)

// Reason explains one arm's gap.
type Reason struct {
	Series   Series
	Findings []report.Finding
	Split    *Forest
}

// Reasons lists the arms about which there is something to say.
func (r *Report) Reasons() (reasons []Reason) {
	for _, arm := range r.variants() {
		why := arm.comparison.Why
		reason := Reason{Series: arm.series, Findings: why.Findings}
		if why.Split != nil {
			reason.Split = waterfall(why.Split)
		}
		if reason.Split != nil || len(reason.Findings) > 0 {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

// waterfall starts each part where the last one ended, so they are seen to add up.
func waterfall(split *report.Split) *Forest {
	var low, high, sum float64
	for _, part := range split.Parts {
		sum += part.Value
		low, high = min(low, sum), max(high, sum)
	}
	format, room := phrase.Signed(phrase.Millis), max((high-low)/20, 0.5)
	axis := chart.Linear(low-room, high+room, format)
	step := func(label, class string, from, to float64) Tree {
		c := treeChart(axis)
		c.Rule("zero", "", 0)
		c.Box("step "+class, chart.Point{X: from, Y: 0.28}, chart.Point{X: to, Y: 0.72})
		return Tree{Label: label, Value: format(to - from), Drawing: c.Draw()}
	}
	forest := &Forest{Title: "Parts of the gap in mean total time", Axis: treeAxis(axis)}
	sum = 0
	for _, part := range split.Parts {
		tone := "bad"
		if part.Value < 0 {
			tone = "good"
		}
		t := step(phrase.Capital(part.Label), tone, sum, sum+part.Value)
		if part.Low != nil {
			t.Range = phrase.Range(part.Low, part.High, format)
		}
		forest.Trees = append(forest.Trees, t)
		sum += part.Value
	}
	forest.Trees = append(forest.Trees, step("Gap in mean total time", "neutral", 0, split.Gap))
	return forest
}

var profileTerms = map[string]string{
	"cached input": "cached", "reasoning output": "reasoning", "cut off by the cap": "cut-off",
	"slower than reading": "reading", "score": "score",
}

// Profiles sets the arms' tokens, speed, cost and score side by side.
func (r *Report) Profiles() Table {
	t := r.table("Finished calls, on average")
	for _, figure := range render.ProfileRows(r.Report) {
		r.addColumn(&t, Column{Label: phrase.Capital(figure.Label), Term: profileTerms[figure.Label]}, func(arm entry) Cell {
			return Cell{Text: figure.Cells[arm.series.Index]}
		})
	}
	return t
}

// Stages gives each arm's mean time in the steps of the app's pipeline.
func (r *Report) Stages() Table {
	var names []string
	for _, arm := range r.entries {
		for _, stage := range arm.Profile.Stages {
			if !slices.Contains(names, stage.Name) {
				names = append(names, stage.Name)
			}
		}
	}
	t := r.table("Mean time in each stage")
	for _, name := range names {
		r.addColumn(&t, Column{Label: name}, func(arm entry) Cell { return stageCell(arm, name) })
	}
	return t
}

func stageCell(arm entry, name string) Cell {
	at := slices.IndexFunc(arm.Profile.Stages, func(s report.Stage) bool { return s.Name == name })
	if at < 0 {
		return absent
	}
	cell := Cell{Text: phrase.Millis(arm.Profile.Stages[at].Mean)}
	if arm.comparison == nil {
		return cell
	}
	for _, gap := range arm.comparison.Why.Stages {
		if gap.Name == name {
			cell = cell.noted("change: ", phrase.Range(gap.Difference.Low, gap.Difference.High, phrase.Signed(phrase.Millis)))
		}
	}
	return cell
}
