package view

import (
	"slices"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Need is how much an experiment needs someone.
type Need int

// The needs, least first.
const (
	NoNeed     Need = iota
	Warned          // its report has a warning
	Decided         // there is a choice to act on
	InTrouble       // users get a worse arm, or the data cannot be trusted
	Guardrails      // one has paused it
)

// Overview is what the list keeps of a report.
type Overview struct {
	Need     Need
	Badges   []Badge
	Headline string
	Warnings []string
	Calls    int64
	LastCall time.Time
}

// OverviewOf sums an experiment up. The report is nil if it could not be read.
func OverviewOf(e *arms.Experiment, r *Report) Overview {
	o := Overview{Need: Warned, Headline: "Its report could not be read."}
	if r != nil {
		o = r.overview()
	}
	if e.Reason != "" {
		o.Need, o.Warnings = Guardrails, slices.Insert(o.Warnings, 0, strings.TrimPrefix(e.Reason, o.Headline+" "))
	} else if e.State != arms.StateRunning { // someone has seen to it
		o.Need = NoNeed
	}
	return o
}

func (r *Report) overview() Overview {
	o := Overview{Headline: r.Headline, Warnings: r.Warnings(), Calls: r.CallCount(), LastCall: r.LastCall}
	if o.Calls > 0 || r.Fault != "" {
		o.Badges = []Badge{r.Lead()}
	}
	var rejected int64
	var stuck bool
	for _, c := range r.Comparisons {
		if c.Decision == report.DecisionReject {
			rejected++
		}
		if c.Outlook != nil && (c.Outlook.Obstacle == "unfinished" || c.Outlook.Obstacle == "missing") && c.Decision == report.DecisionWait && !stuck {
			stuck, o.Warnings = true, append(o.Warnings, c.Outlook.Text)
		}
	}
	if rejected > 0 && r.Decision != report.DecisionReject {
		o.Badges = append(o.Badges, Badge{"bad", "cross", "Reject " + phrase.Counted(rejected, "arm")})
	}
	faulty := r.Fault != "" || r.Mismatch()
	if faulty {
		o.Badges = append(o.Badges, r.Trust())
	}
	switch {
	case faulty, rejected > 0 && !r.Shadow:
		o.Need = InTrouble
	case r.Decision != report.DecisionWait:
		o.Need = Decided
	case stuck, slices.ContainsFunc(r.Notes, func(n report.Note) bool { return n.Warning && n.Code != "shared_queue" }): // which most shadows have
		o.Need = Warned
	}
	return o
}
