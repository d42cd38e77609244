package view

import (
	"slices"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Standing is an arm's verdict, with its change in the primary measure.
type Standing struct {
	Series          Series
	Badge           Badge
	Change, Outlook string
}

// Standings lists the arms that are compared with control.
func (r *Report) Standings() (standings []Standing) {
	for _, arm := range r.variants() {
		standing := Standing{Series: arm.series, Badge: verdictBadges[arm.comparison.Verdict]}
		if gap, ok := arm.gap(r.Primary); ok && render.Change(gap) != phrase.Absent && !r.SRM.Diagnosis.Untrustworthy() {
			standing.Change = changeText(gap)
		}
		if arm.comparison.Outlook != nil {
			standing.Outlook = arm.comparison.Outlook.Text
		}
		standings = append(standings, standing)
	}
	return standings
}

// Outlooks lists the arms that are still undecided.
func (r *Report) Outlooks() []Standing {
	return slices.DeleteFunc(r.Standings(), func(s Standing) bool { return s.Outlook == "" })
}

// Count is how many arms have one verdict.
type Count struct {
	Badge Badge
	Arms  int
}

var byUrgency = []report.Verdict{report.Untrustworthy, report.Failing, report.Slower, report.Faster, report.Same, report.Undecided}

// Verdicts counts the arms by verdict, the most urgent first.
func (r *Report) Verdicts() (counts []Count) {
	for _, verdict := range byUrgency {
		arms := slices.DeleteFunc(r.variants(), func(e entry) bool { return e.comparison.Verdict != verdict })
		if len(arms) > 0 {
			counts = append(counts, Count{verdictBadges[verdict], len(arms)})
		}
	}
	return counts
}

// Lead is the most urgent verdict, unless some arms are faster and others worse.
func (r *Report) Lead() Badge {
	counts := r.Verdicts()
	switch {
	case len(counts) == 0:
		return verdictBadges[report.Undecided]
	case slices.ContainsFunc(counts[1:], func(c Count) bool { return c.Badge == verdictBadges[report.Faster] }):
		return Badge{Tone: "info", Icon: "both"}
	}
	return counts[0].Badge
}

// PrimaryLabel names the measure that decides.
func (r *Report) PrimaryLabel() string { return render.MeasureLabel(r.Report, r.Primary) }

// Scope says what the filter keeps. It is empty for a whole phase.
func (r *Report) Scope() string { return phrase.Filter(r.Filter) }

// Warnings lists the notes that may change the conclusion.
func (r *Report) Warnings() []report.Note {
	return slices.DeleteFunc(slices.Clone(r.Notes), func(n report.Note) bool { return !n.Warning })
}

// Remarks lists the other notes.
func (r *Report) Remarks() []report.Note {
	return slices.DeleteFunc(slices.Clone(r.Notes), func(n report.Note) bool { return n.Warning })
}
