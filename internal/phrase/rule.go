package phrase

import (
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// RuleLabel names what a rule limits, inside a sentence.
func RuleLabel(rule arms.Rule) string {
	if rule.Subject == "" {
		return MeasureLabel(rule.Measure)
	}
	return strings.ReplaceAll(string(rule.Subject), "_", " ")
}

// ForRule returns the format of figures in the terms of a rule's limit.
func ForRule(rule arms.Rule) func(float64) string {
	switch {
	case rule.Subject.IsShare() && rule.Bound == arms.Absolute:
		return Share
	case rule.Subject.IsShare():
		return Points
	case rule.Bound == arms.Ratio:
		return Change
	case rule.Subject == arms.MeanScore:
		return Signed(Number)
	case rule.Bound == arms.Difference:
		return Signed(AmountOf(rule.Measure.Metric))
	}
	return AmountOf(rule.Measure.Metric)
}
