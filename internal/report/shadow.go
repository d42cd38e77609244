package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Copies says what a shadow sent, and what it did not.
type Copies struct {
	Sent int64 `json:"sent"`
	// Limit is the shadow_limit, plus what was sent in the earlier phases that are pooled.
	Limit int64 `json:"limit"`
	// Cost is null unless every arm that was sent a copy has a price.
	Cost         *float64 `json:"cost"`
	InputTokens  int64    `json:"input_tokens"` // of the copies that finished
	OutputTokens int64    `json:"output_tokens"`
	// Unsafe and Skipped count users' calls that were not copied, and are not compared:
	// they could have acted at the provider, or there was no room.
	Unsafe  int64 `json:"unsafe"`
	Skipped int64 `json:"skipped"`
}

// describeShadow adds a shadow's bill and its notes.
func (a *analysis) describeShadow() {
	if !a.report.Shadow {
		return
	}
	control, cost := a.control(), 0.0
	limit := int64(a.Experiment.MaxCopies())
	c := &Copies{Sent: a.copiesSent(), Unsafe: control.CopyUnsafe, Skipped: control.CopySkipped}
	c.Limit = limit + c.Sent - a.latestPhase().copiesSent()
	for _, s := range a.arms[1:] {
		c.InputTokens += int64(s.Detail.Of(tally.InputLength).All().Sum)
		c.OutputTokens += int64(s.Detail.Of(tally.OutputLength).All().Sum)
		if billed := s.Calls - s.Error; billed > 0 { // one that was cut short is billed too, for tokens that it never reports
			cost += float64(billed) * s.cost().Value()
		}
	}
	c.Cost, a.report.Copies = finite(cost), c
	a.noteIf(true, Note{Code: "shadow", Count: c.Sent})
	a.noteIf(c.Sent+int64(len(a.arms)-1) > c.Limit, Note{Code: "shadow_limit", Count: limit, Warning: true})
	a.warnOf("copy_unsafe", "", c.Unsafe)
	a.warnOf("copy_skipped", "", c.Skipped)
	shared := a.Experiment.CopiesBesideUsers()
	a.noteIf(len(shared) > 0, Note{Code: "shared_queue", Names: shared, Warning: true})
}

func (a *analysis) copiesSent() int64 {
	return a.total(func(s *armData) int64 { return s.Calls }) - a.control().Calls
}

// hungUpAfter returns the share of an arm's finished copies whose users then hung up on control.
// Those count against both arms: nobody can hang up on a copy alone, so it would seem to finish more often.
func (a *analysis) hungUpAfter(s *armData) float64 {
	if !a.report.Shadow || s.calls.OK == 0 {
		return 0
	}
	return min(float64(max(a.control().calls.Abandoned-s.calls.Abandoned, 0))/float64(s.calls.OK), 1)
}

// noteNoMatch is for a live phase that has had no call at all, not for a filter that keeps none.
func (a *analysis) noteNoMatch() {
	empty := a.total(func(s *armData) int64 { return s.calls.Calls + s.calls.Unchangeable }) == 0
	a.noteIf(empty && a.Look == Live && a.Filter.WholePhase() && !a.Experiment.Match.IsZero(), Note{Code: "no_match", Warning: true})
}

func (a *analysis) shadowText(n *Note) string {
	calls := phrase.Counted(n.Count, "call")
	switch n.Code {
	case "shadow":
		c := a.report.Copies
		bill := fmt.Sprintf("used %s input and %s output tokens. Give the arms a price to see the cost.", phrase.Count(c.InputTokens), phrase.Count(c.OutputTokens))
		if c.Cost != nil {
			bill = "cost about " + phrase.Money(*c.Cost) + "."
		}
		return fmt.Sprintf("This is a shadow: every user got %s, and each call is compared with its own copy. The copies, %s of at most %s, %s",
			a.report.Control, phrase.Count(c.Sent), phrase.Count(c.Limit), bill)
	case "shadow_limit":
		return "The phase has reached its shadow_limit of " + phrase.Count(n.Count) + ", so no more calls are copied or counted. Raise it to go on."
	case "copy_unsafe":
		return "The report leaves out " + calls + " that could have acted or kept state at the provider if copied, as with hosted tools or previous_response_id. " +
			"The server's log names the part of the request."
	case "copy_skipped":
		return "The report leaves out " + calls + " whose copies were not sent, because too many were in flight or a server had only just started. " +
			"It may say too little of the busiest moments. Lower traffic to copy fewer."
	case "shared_queue":
		return "Copies for " + phrase.List(n.Names) + " go to the provider that serves the users. Where they share its queue, cache or rate limit, " +
			"they can slow users' calls and blur the gap. Keep traffic low, or give the arm a provider of its own."
	case "no_match":
		e := a.Experiment
		return fmt.Sprintf("No call to /x/%s has met the match%s: %s.", e.AppName(), either(e.Coverage() < 1, " and been in the traffic", ""), matchText(e.Match))
	}
	return n.Code
}

func matchText(m arms.Match) string {
	var parts []string
	if m.Model != "" {
		parts = append(parts, fmt.Sprintf("the model %q", m.Model))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Tags)) {
		parts = append(parts, fmt.Sprintf("the tag %q", name+"="+m.Tags[name]))
	}
	if m.Prompt != "" {
		parts = append(parts, fmt.Sprintf("%.80q in the system prompt", m.Prompt))
	}
	return phrase.List(parts)
}
