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

var verdictBadges = map[report.Verdict]Badge{
	report.Faster:        {"good", "down", "Faster"},
	report.Slower:        {"bad", "up", "Slower"},
	report.Same:          {"info", "equal", "Same"},
	report.Undecided:     {"neutral", "question", "Undecided"},
	report.Failing:       {"bad", "cross", "Failing"},
	report.Untrustworthy: {"warn", "alert", "Untrustworthy"},
}

// gapBadge judges one metric. It takes no side on a count of tokens, or on data
// that cannot be trusted.
func (r *Report) gapBadge(metric arms.Metric, verdict report.Verdict) Badge {
	badge := verdictBadges[verdict]
	badge.Text = phrase.Capital(render.Verdict(metric, verdict))
	if !metric.IsTime() || r.SRM.Diagnosis.Untrustworthy() {
		badge.Tone = "neutral"
	}
	return badge
}

// Health shows the diagnosis of sample ratio mismatch.
func (r *Report) Health() Badge {
	if r.Mismatch() {
		return Badge{"warn", "alert", "Mismatch: " + r.Diagnosis()}
	}
	return Badge{"good", "check", "No mismatch"}
}

// Mismatch reports whether the counts show a mismatch of any kind.
func (r *Report) Mismatch() bool { return r.SRM.Diagnosis != report.Healthy && r.SRM.Diagnosis != "" }

// Diagnosis names the cause of the mismatch.
func (r *Report) Diagnosis() string { return render.DiagnosisLabel(r.SRM.Diagnosis) }
