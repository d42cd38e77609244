package proxy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// choose gives the call an entry in each experiment that matches it. A call that
// may share a turn with others also gets one where it does not match, to be timed.
func (r *proxyRequest) choose(request *dialect.Request) error {
	var (
		mayShareTurn = r.labels.turn != "" || request.UsesTools()
		previews     = r.previews()
		matcher      = request.Matcher(r.labels.tags)
	)
	for _, e := range r.app.Experiments {
		matches := matcher(e.Match)
		if !matches && (!mayShareTurn || e.Shadow) {
			continue
		}
		preview := armFor(e, r.labels.preview, !previews)
		arm, err := r.armOf(e, preview)
		chosen := entry{Choice: arms.Choice{Experiment: e, Arm: arm}, preview: previews}
		chosen.counted = !request.Queued && (preview != "" || e.Counts(r.turn.assignBy))
		switch {
		case !matches && (err != nil || !chosen.counted):
			continue
		case !matches:
			chosen.Flags = arms.Unmatched
		case err != nil && (preview != "" || r.app.IsAlone()):
			r.entries = nil
			return err
		case err != nil: // the app may not know of this experiment yet
			r.proxy.warn("a call got the control and is not counted", "experiment", e.Name, "reason", err.Error())
			chosen.Arm, chosen.counted = e.Control(), false
		}
		r.entries = append(r.entries, chosen)
	}
	return nil
}

// previews reports whether the call asks to try an arm in any of the app's experiments.
func (r *proxyRequest) previews() bool {
	return slices.ContainsFunc(r.app.Experiments, func(e *arms.Experiment) bool { return armFor(e, r.labels.preview, false) != "" })
}

func (r *proxyRequest) armOf(e *arms.Experiment, preview string) (*arms.Arm, error) {
	header, named := previewHeader, ""
	if preview == "" {
		header = armHeader
	}
	if alone := r.app.IsAlone(); alone || e.Assignment == arms.External {
		named = armFor(e, r.labels.arm, alone)
	}
	arm, err := e.Choose(r.turn.assignBy, named, preview)
	if fault, ok := errors.AsType[*arms.FieldError](err); ok {
		return nil, fmt.Errorf("%s: %s", header, fault.Problem)
	}
	return arm, err
}

// armFor returns what a header like "b" or "one=a, two=b" names for an experiment.
// A bare name is meant for those that have such an arm, unless it can be for no other.
func armFor(e *arms.Experiment, header string, noOther bool) string {
	if e.Arm(header) != nil || noOther && !strings.Contains(header, "=") {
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
