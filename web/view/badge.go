package view

import (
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

var decisionBadges = map[report.Decision]Badge{
	report.DecisionBroken:   {Tone: "bad", Icon: "alert"},
	report.DecisionReject:   {Tone: "bad", Icon: "cross"},
	report.DecisionTradeOff: {Tone: "warn", Icon: "both"},
	report.DecisionShip:     {Tone: "good", Icon: "check"},
	report.DecisionEither:   {Tone: "info", Icon: "equal"},
	report.DecisionWait:     {Tone: "neutral", Icon: "wait"},
}

// DecisionBadge shows what to do with an arm.
func DecisionBadge(d report.Decision) Badge {
	badge := decisionBadges[d]
	badge.Text = phrase.Capital(d.Label())
	return badge
}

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
