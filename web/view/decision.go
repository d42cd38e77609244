package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// shownPlaces is how much of the ranking fits on the first screen.
const shownPlaces = 4

// Lead shows the decision. To be as good as a failing control is no cause for calm.
func (r *Report) Lead() Badge {
	badge := DecisionBadge(r.Decision)
	if r.Decision == report.DecisionEither && r.ControlFails() {
		badge.Tone = "warn"
	}
	return badge
}

// Evidence is what the summary says after its headline.
func (r *Report) Evidence() string { return strings.TrimPrefix(r.Summary, r.Headline) }

// Cause gives the first reason why a lone variant does harm, unless a mismatch has told it.
func (r *Report) Cause() string {
	if len(r.Ranking) != 1 || r.Mismatch() || r.Decision != report.DecisionReject && r.Decision != report.DecisionTradeOff {
		return ""
	}
	return strings.Join(first(r.Named(r.Ranking[0]).Findings(), 1), "")
}

// Trust says whether the decision can be relied on.
func (r *Report) Trust() Badge {
	switch warnings := int64(len(r.Warnings())); {
	case r.Stale:
		return Badge{"bad", "wait", "Data is out of date"}
	case r.Fault == report.FaultErrors:
		return Badge{"bad", "cross", "Every arm is failing"}
	case r.Fault == "" && r.ControlFails():
		return Badge{"bad", "cross", "The control is failing"}
	case r.Mismatch():
		return r.Health()
	case warnings > 0:
		return Badge{"warn", "alert", phrase.Counted(warnings, "warning")}
	case len(r.SRM.Checks) == 0:
		return Badge{"neutral", "question", "Counts not checked"}
	}
	return r.Health()
}

// Age says how long ago the data was last complete.
func (r *Report) Age() string { return phrase.Days(time.Since(r.DataAsOf).Hours() / 24) }

// Explanation says what the measure that decides is.
func (r *Report) Explanation() string {
	metric := r.Primary.Metric
	if r.MetricLabel(metric) == phrase.MetricLabel(arms.TTFT) {
		metric = arms.TTFT
	}
	if share, ok := strings.CutPrefix(string(r.Primary.Statistic), "p"); ok {
		return fmt.Sprintf("%s %s %ss in 100 are within %s.", metric.Spec().About, share, r.Noun(), r.Primary.Statistic)
	}
	return metric.Spec().About
}

// Place is an arm in the ranking.
type Place struct {
	*render.Arm
	Number int
	Reason string
}

// Ranks is the ranking of a report with several variants: its head, and the rest.
type Ranks struct{ Top, Rest []Place }

// Ranks is nil unless there are arms to choose among.
func (r *Report) Ranks() *Ranks {
	if len(r.Ranking) < 2 || r.Fault != "" {
		return nil
	}
	var places []Place
	for i, arm := range r.Ranked()[:len(r.Ranking)] {
		// The badge and the name stand for the start of the headline.
		_, reason, _ := strings.Cut(arm.Comparison.Headline, arm.Name)
		_, reason, _ = strings.Cut(reason, ": ")
		places = append(places, Place{arm, i + 1, phrase.Capital(reason)})
	}
	top := first(places, shownPlaces)
	return &Ranks{top, places[len(top):]}
}

// Outlooks lists the arms that more evidence may decide, the most promising first.
func (r *Report) Outlooks() []*render.Arm {
	return slices.DeleteFunc(r.Ranked(), func(arm *render.Arm) bool {
		return arm.Comparison.Outlook == nil || arm.Comparison.Decision != report.DecisionWait
	})
}

// Plan says what other designs would take, while an arm is undecided.
func (r *Report) Plan() string {
	for _, arm := range r.Outlooks() {
		if plan := arm.Comparison.Outlook.Plan; plan != nil {
			return plan.Text
		}
	}
	return ""
}

// Bill says that the report is a shadow's, and what its copies cost.
func (r *Report) Bill() string {
	if at := slices.IndexFunc(r.Notes, func(n report.Note) bool { return n.Code == "shadow" }); at >= 0 {
		return r.Notes[at].Text
	}
	return ""
}

// Remarks leaves out the note that Bill shows.
func (r *Report) Remarks() []string {
	return slices.DeleteFunc(r.Layout.Remarks(), func(text string) bool { return text == r.Bill() })
}

func first[T any](all []T, most int) []T { return all[:min(len(all), most)] }
