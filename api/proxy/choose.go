package proxy

import (
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// choose gives the call an entry in each experiment that matches it. A call that
// may share a turn with others also gets one where it does not match, to be timed.
func (r *proxyRequest) choose(request *dialect.Request) {
	var (
		mayShareTurn = r.labels.turn != "" || request.UsesTools()
		previews     = r.previews()
		matcher      = request.Matcher(r.labels.tags)
	)
	if r.labels.preview != "" && !previews {
		r.labels.unread |= arms.UnreadArm
	}
	r.entries = make([]entry, 0, len(r.app.Experiments))
	for _, e := range r.app.Experiments {
		matches := matcher(e.Match)
		if !matches && (!mayShareTurn || e.Shadow) {
			continue
		}
		preview := e.Arm(armFor(e, r.labels.preview))
		chosen := entry{Choice: arms.Choice{Experiment: e, Arm: preview}, preview: previews}
		if preview == nil {
			chosen.Choice = r.assign(e)
		}
		chosen.counted = !request.Queued && (preview != nil || e.Counts(r.turn.assignBy))
		if !matches {
			if !chosen.counted || chosen.Flags&arms.Unchangeable != 0 {
				continue
			}
			chosen.Flags = arms.Unmatched
		}
		r.entries = append(r.entries, chosen)
	}
}

// previews reports whether the call asks to try an arm in any of the app's experiments.
func (r *proxyRequest) previews() bool {
	return slices.ContainsFunc(r.app.Experiments, func(e *arms.Experiment) bool { return e.Arm(armFor(e, r.labels.preview)) != nil })
}

// assign gives the control to a call whose app was to name an arm and did not. That call is left out.
func (r *proxyRequest) assign(e *arms.Experiment) arms.Choice {
	switch named := e.Arm(armFor(e, r.labels.arm)); {
	case e.Assignment != arms.External || e.FixedArm() != nil:
		choice := arms.Choice{Experiment: e, Arm: e.Assign(r.turn.assignBy)}
		if r.labels.arm != "" && r.app.IsAlone() {
			choice.Flags = arms.UnreadArm
		}
		return choice
	case named == nil:
		return arms.Choice{Experiment: e, Arm: e.Control(), Flags: arms.Unchangeable | arms.UnreadArm}
	default:
		return arms.Choice{Experiment: e, Arm: named}
	}
}

// armFor returns what a header like "b" or "one=a, two=b" names for an experiment.
// A bare name is meant for those that have such an arm.
func armFor(e *arms.Experiment, header string) string {
	if e.Arm(header) != nil {
		return header
	}
	for rest := header; rest != ""; _, rest, _ = strings.Cut(rest, ",") {
		value, named := strings.CutPrefix(strings.TrimSpace(rest), e.Name)
		value, paired := strings.CutPrefix(strings.TrimSpace(value), "=")
		if !named || !paired {
			continue
		}
		// An arm's name may hold a comma, so the longest that fits is meant.
		for strings.Contains(value, ",") && e.Arm(strings.TrimSpace(value)) == nil {
			value = value[:strings.LastIndex(value, ",")]
		}
		return strings.TrimSpace(value)
	}
	return ""
}

// servedArms returns the value of Tailgate-Arm: a bare name where it can only be
// of the experiment that the app knows, and else a pair for each experiment.
func (r *proxyRequest) servedArms() string {
	served := r.choices()
	if len(served) == 1 && (len(r.app.Experiments) == 1 || served[0].Experiment.Name == r.app.Name) {
		return served[0].Arm.Name
	}
	pairs := make([]string, len(served))
	for i, choice := range served {
		pairs[i] = choice.Experiment.Name + "=" + choice.Arm.Name
	}
	return strings.Join(pairs, ", ")
}
