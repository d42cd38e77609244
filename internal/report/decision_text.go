package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// Decisions lists the decisions in the order in which they are tried.
var Decisions = []Decision{DecisionBroken, DecisionReject, DecisionTradeOff, DecisionShip, DecisionEither, DecisionWait}

var meanings = map[Decision]string{
	DecisionBroken:   "The data cannot be trusted: calls are missing or out of date, or every arm is failing. Fix that first.",
	DecisionReject:   "The arm is slower than control, or does harm and is not shown to be faster. Keep control.",
	DecisionTradeOff: "The arm is faster, but something else is worse. Someone must weigh the two.",
	DecisionShip:     "The arm is faster, and no harm is shown.",
	DecisionEither:   "The arm is as fast as control, and no harm is shown. Choose on other grounds, such as cost.",
	DecisionWait:     "There is not enough evidence yet. This is no sign that the arms are alike.",
}

// Meaning says what the decision means, in plain sentences.
func (d Decision) Meaning() string { return meanings[d] }

// Label is the decision as people read it.
func (d Decision) Label() string { return strings.ReplaceAll(string(d), "_", "-") }

// headlineOf says in one sentence what to do with an arm, and why.
func (r *Report) headlineOf(c *Comparison) string {
	primary := r.effectText(c.Arm, r.WithinMargin(r.Primary), r.Measured(c.Arm, r.WithinMargin(r.Primary)))
	switch c.Decision {
	case DecisionBroken:
		return r.faultText()
	case DecisionReject:
		reasons := r.harmClauses(c.Arm, c.Harms)
		if c.Verdict == Slower && !c.Ruled && !slices.ContainsFunc(c.Harms, func(h Harm) bool { return h.Rule.Measure.Metric == r.Primary.Metric }) {
			reasons = slices.Insert(reasons, 0, primary)
		}
		if cache := c.ColdCache; cache != nil {
			return fmt.Sprintf("Reject %s as it runs now: %s, but its colder prompt cache %s the gap, so ramp it up or warm its cache and measure again.",
				c.Arm, clauses(reasons), either(cache.Explained == nil, "may explain", "explains"))
		}
		return fmt.Sprintf("Reject %s: %s.", c.Arm, clauses(reasons))
	case DecisionTradeOff:
		return fmt.Sprintf("Weigh the trade-off in %s: %s, but %s.", c.Arm, primary, clauses(r.harmClauses(c.Arm, c.Harms)))
	case DecisionShip:
		return fmt.Sprintf("Ship %s: %s, %s.", c.Arm, primary, r.reservations(c))
	case DecisionEither:
		alike := fmt.Sprintf("its %s is within %s of %s's", phrase.MeasureLabel(r.Primary), r.Margin, r.Control)
		return fmt.Sprintf("Ship %s or %s %s: %s, %s.", c.Arm, either(r.ControlFails(), "fix", "keep"), r.Control,
			either(c.Verdict == Same, alike, "it keeps the gate's rules"), r.reservations(c))
	}
	return fmt.Sprintf("Wait on %s: %s.", c.Arm, r.waitReason(c, primary))
}

func (r *Report) waitReason(c *Comparison, primary string) string {
	switch gain := either(c.Verdict == Faster || c.Verdict == Slower, primary+", but ", ""); {
	case r.Arm(c.Arm).Calls == 0:
		return "it has no calls"
	case c.Hold != nil:
		return gain + c.Hold.Text
	case c.Withheld != "":
		return gain + c.Withheld
	case c.Ruled:
		return gain + "it is not yet shown to keep or to break the gate's rules"
	case r.primaryGap(c).Verdict == "":
		return fmt.Sprintf("it and %s do not both have %s", r.Control, phrase.MeasureLabel(r.Primary))
	}
	return "there is not enough evidence to tell it from " + r.Control
}

// notablyMoreCalls is the ratio of calls a turn past which a gain per call may be none per turn.
const notablyMoreCalls = 1.05

// reservations ends the headline of an arm that does no harm. It owns up to what
// is worse within a limit, or allowed, so that no table can gainsay it.
func (r *Report) reservations(c *Comparison) string {
	lesser := slices.Clone(c.Allowed)
	for _, rule := range append(r.Limits(c), arms.Rule{Subject: arms.MeanCost, Bound: arms.Ratio}) {
		trivial := c.Metrics[rule.Measure.Metric][rule.Measure.Statistic].Verdict == Same
		if h := r.Breach(c.Arm, noChange(rule)); h != nil && !trivial && rule.Bound != arms.Absolute {
			lesser = append(lesser, *h)
		}
	}
	if own, base := r.Arm(c.Arm).Profile.callsPerTurn(), r.Arms[0].Profile.callsPerTurn(); r.Per == arms.PerCall && own > notablyMoreCalls*base {
		perCall := fmt.Sprintf("that is per call, and it makes %s calls a turn (%s in %s)", phrase.Number(own), phrase.Number(base), r.Control)
		return "though " + clauses(append([]string{perCall}, r.harmClauses(c.Arm, lesser)...))
	}
	if len(lesser) == 0 {
		return "and nothing else is shown to be worse"
	}
	return "though " + clauses(r.harmClauses(c.Arm, lesser)) + either(len(c.Allowed) > 0, ", within the limits given", "")
}

// harmClauses words the first harm to each metric or subject.
func (r *Report) harmClauses(arm string, harms []Harm) (texts []string) {
	told := map[string]bool{}
	for _, h := range harms {
		about := string(h.Rule.Subject) + string(h.Rule.Measure.Metric)
		if !told[about] && (h.Rule.Measure.Metric != arms.E2E || !told[string(arms.Total)]) { // which is part of it
			told[about] = true
			texts = append(texts, r.harmClause(arm, &h))
		}
	}
	return texts
}

func clauses(texts []string) string {
	if len(texts) == 2 {
		return texts[0] + ", and " + texts[1]
	}
	return phrase.List(texts)
}

func (r *Report) harmClause(arm string, h *Harm) string {
	switch {
	case h.Where != "":
		return fmt.Sprintf("it breaks %s where %s", h.Rule, h.Where)
	case h.InTail:
		return "some prompts take it several times as long in " + phrase.MetricLabel(h.Rule.Measure.Metric)
	case h.Rule.Bound == arms.Absolute, h.Rule.Subject != arms.MeanScore && !noChange(h.Rule).BrokenBy(h.Low, h.High) && h.Limit != 0:
		return "it breaks " + h.Rule.String() // which is no loss against control
	}
	return r.effectText(arm, h.Rule, h.Interval)
}

func (r *Report) harmText(arm string, h *Harm) string {
	text := phrase.Capital(r.harmClause(arm, h))
	return text + either(strings.Contains(text, h.Rule.String()), ".", ", which breaks "+h.Rule.String()+".")
}

// effectText says how the figure that a rule limits differs from control's, as a user would feel it.
func (r *Report) effectText(name string, rule arms.Rule, measured Interval) string {
	arm, control := r.Arm(name), r.Arm(r.Control)
	shares := func(format string, own, theirs *Interval) string {
		return fmt.Sprintf(format+" (%s in %s)", phrase.Optional(own.Value, phrase.Share), phrase.Optional(theirs.Value, phrase.Share), r.Control)
	}
	switch rule.Subject {
	case arms.UnfinishedShare:
		return shares("it leaves %s of its calls unfinished", &arm.Unfinished, &control.Unfinished)
	case arms.CutOffShare:
		return shares("%s of its answers are cut off", arm.CutOff, control.CutOff)
	case arms.UnansweredShare:
		return shares("%s of its turns end without an answer", arm.Unanswered, control.Unanswered)
	case arms.MeanScore:
		return fmt.Sprintf("it scores %s (%s in %s)", phrase.Number(arm.Profile.Score.Mean), phrase.Number(control.Profile.Score.Mean), r.Control)
	case arms.MeanCost:
		return costChange(*measured.Value)
	}
	rule.Bound = arms.Ratio
	return changeText(rule.Measure, r.Measured(name, rule))
}

func costChange(ratio float64) string {
	return "it costs " + phrase.Percent(math.Abs(ratio-1)) + either(ratio > 1, " more", " less")
}

// feltAs gives a metric's words for before an amount, and for less and more of it.
var feltAs = map[arms.Metric][3]string{
	arms.TTFT:         {"its first words come", "sooner", "later"},
	arms.FirstAnswer:  {"its first words come", "sooner", "later"},
	arms.Total:        {"its answers finish", "sooner", "later"},
	arms.E2E:          {"its end-to-end wait is", "shorter", "longer"},
	arms.OutputTokens: {"its answers are", "shorter", "longer"},
	arms.InputTokens:  {"its prompts are", "shorter", "longer"},
}

// changeText writes "its first words come 43% sooner at p95".
func changeText(measure arms.Measure, ratio Interval) string {
	words := cmp.Or(feltAs[measure.Metric], [3]string{"its " + phrase.MetricLabel(measure.Metric) + " is", "shorter", "longer"})
	size := *cmp.Or(ratio.Value, ratio.Low, ratio.High, new(1.0))
	at := cmp.Or(map[arms.Statistic]string{arms.P50: "at the median", arms.Typical: "on a typical prompt"}[measure.Statistic], "at "+string(measure.Statistic))
	return fmt.Sprintf("%s %s%s %s %s", words[0], either(ratio.Value == nil, "at least ", ""), phrase.Percent(math.Abs(size-1)), either(size < 1, words[1], words[2]), at)
}

// briefly gives an arm's first harm, or else its gap, for a list of many: "total time p50 +62%".
func (r *Report) briefly(c *Comparison) string {
	h := Harm{Rule: r.WithinMargin(r.Primary), Interval: r.Measured(c.Arm, r.WithinMargin(r.Primary))}
	if len(c.Harms) > 0 {
		h = c.Harms[0]
	}
	if h.InTail || h.Where != "" || h.Value == nil && h.Low == nil {
		return r.harmClause(c.Arm, &h)
	}
	return phrase.RuleLabel(h.Rule) + either(h.Value == nil, " over ", " ") + phrase.ForRule(h.Rule)(*cmp.Or(h.Value, h.Low)) +
		either(c.ColdCache == nil, "", ", with a colder cache: ramp it up or warm it")
}
