package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// Label is the outcome as people read it.
func (o Outcome) Label() string {
	if o == NoData {
		return "cannot judge" // there may be calls, but none that the rule can use
	}
	return string(o)
}

// figure words what was measured, in the rule's unit: "+12% (+5% to +20%)".
func (f *Finding) figure() string {
	format := phrase.ForRule(f.Rule)
	limits := phrase.Range(f.Low, f.High, format)
	switch {
	case f.Value == nil:
		return limits
	case limits == phrase.Absent:
		return format(*f.Value) + " (no interval yet)"
	}
	return fmt.Sprintf("%s (%s)", format(*f.Value), limits)
}

func (f *Finding) name() string {
	name := f.Rule.String()
	if f.Where != "" {
		name += " where " + f.Where
	}
	if f.Implied {
		name += " (implied)"
	}
	return name
}

func (c *candidate) sentence(f *Finding, verb string) string {
	text := fmt.Sprintf("%s %s %s", f.Arm, verb, f.Rule)
	if f.Rule.Bound != arms.Absolute {
		text += " against " + c.control.Name
	}
	if figure := f.figure(); figure != phrase.Absent {
		text += ": " + figure
	}
	return text + "."
}

func (r *Result) summarise() string {
	var sentences []string
	deciding := slices.DeleteFunc(r.counted(), func(f Finding) bool { return f.Outcome != r.Outcome })
	switch {
	case r.Outcome == Untrustworthy:
		sentences = append(sentences, "The data cannot be trusted, so no rule counts.", r.fault)
	case len(deciding) == 0:
	case r.Outcome == Pass:
		sentences = append(sentences, "Every rule is shown to hold.")
	default:
		furthest := slices.MaxFunc(deciding, func(a, b Finding) int { return cmp.Compare(a.MoreCalls, b.MoreCalls) })
		sentences = append(sentences, furthest.Text)
	}
	if r.Outcome == Undecided && r.UndecidedPasses {
		sentences = append(sentences, "No rule is shown to be broken, and undecided counts as a pass.")
	}
	if len(r.Unchanged) > 0 {
		sentences = append(sentences, phrase.List(r.Unchanged)+" did not change, and cost no calls.")
	}
	return strings.TrimSpace(strings.Join(sentences, " "))
}
