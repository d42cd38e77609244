package view

import (
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Badge is a judgement. It has a word and an icon, so its colour is never the only signal.
type Badge struct{ Tone, Icon, Text string }

var stateBadges = map[arms.State]Badge{
	arms.StateRunning:  {"good", "play", "Running"},
	arms.StatePaused:   {"warn", "pause", "Paused"},
	arms.StateFinished: {"info", "flag", "Finished"},
}

// StateBadge shows an experiment's state.
func StateBadge(state arms.State) Badge { return stateBadges[state] }

var verdictBadges = map[report.Verdict]Badge{
	report.Faster:        {"good", "down", "Faster"},
	report.Slower:        {"bad", "up", "Slower"},
	report.Same:          {"info", "equal", "Same"},
	report.Undecided:     {"neutral", "question", "Undecided"},
	report.Failing:       {"bad", "cross", "Failing"},
	report.Untrustworthy: {"warn", "alert", "Untrustworthy"},
}

// VerdictBadge shows the verdict on a gap.
func VerdictBadge(j *render.Judgement) Badge {
	badge := verdictBadges[j.Verdict]
	if badge.Text = phrase.Capital(j.Word); j.Neutral || j.Word == "" {
		badge.Tone = "neutral"
	}
	return badge
}

// CheckBadge shows the result of one test for a mismatch.
func CheckBadge(mismatch bool) Badge {
	if mismatch {
		return Badge{"warn", "alert", "Mismatch"}
	}
	return Badge{"good", "check", "No mismatch"}
}

// Health shows the diagnosis of sample ratio mismatch.
func (r *Report) Health() Badge {
	badge := CheckBadge(r.Mismatch())
	if r.Mismatch() {
		badge.Text += ": " + r.Diagnosis()
	}
	return badge
}

// Outlooks lists the arms that are still undecided.
func (r *Report) Outlooks() []*render.Arm {
	return slices.DeleteFunc(r.Variants(), func(arm *render.Arm) bool { return arm.Comparison.Outlook == nil })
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
		arms := slices.DeleteFunc(r.Variants(), func(arm *render.Arm) bool { return arm.Comparison.Verdict != verdict })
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
