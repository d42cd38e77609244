package gate

import (
	"reflect"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// candidate is an arm under judgement. What the report lacks is left zero.
type candidate struct {
	report       *report.Report
	arm, control *report.ArmSummary
	comparison   *report.Comparison
	// ownUnfinishedLimit is true when a rule says how many unfinished calls are too many.
	ownUnfinishedLimit bool
}

// candidates returns the named arms, or else all but control. A control that is
// alone is judged itself, which suits absolute rules.
func candidates(r *report.Report, rules []arms.Rule, names []string) []candidate {
	if len(names) == 0 {
		for i := range r.Arms {
			if r.Arms[i].Name != r.Control {
				names = append(names, r.Arms[i].Name)
			}
		}
	}
	if len(names) == 0 {
		names = []string{r.Control}
	}
	ownLimit := slices.ContainsFunc(rules, func(rule arms.Rule) bool { return rule.Subject == arms.UnfinishedShare })
	all := make([]candidate, len(names))
	for i, name := range names {
		all[i] = candidate{r, r.Arm(name), r.Arm(r.Control), r.Comparison(name), ownLimit}
	}
	return all
}

func (c *candidate) isControl() bool { return c.arm.Name == c.control.Name }

// implied returns the report's limits on harm, which keep an arm from passing a narrow
// gate while it is worse elsewhere. A given rule replaces the one on its own measure.
// A wider limit on typical moves every percentile, so it carries over to its metric.
func (c *candidate) implied(given []arms.Rule) (rules []arms.Rule) {
	if c.isControl() {
		return nil
	}
	for _, rule := range c.report.Limits(c.comparison) {
		replaced := false
		for _, own := range given {
			switch {
			case own.Subject != rule.Subject || !c.sameMetric(own.Measure.Metric, rule.Measure.Metric):
			case own.Measure.Statistic == rule.Measure.Statistic:
				replaced = true
			case own.Measure.Statistic == arms.Typical && rule.Bound == arms.Ratio:
				rule.Limit = max(rule.Limit, own.Limit)
			}
		}
		if !replaced {
			rules = append(rules, rule)
		}
	}
	return rules
}

// sameMetric takes TTFT and the first answer as one when no call reasoned first.
func (c *candidate) sameMetric(a, b arms.Metric) bool {
	if a == arms.TTFT && b == arms.FirstAnswer || a == arms.FirstAnswer && b == arms.TTFT {
		return reflect.DeepEqual(c.arm.Metrics[a], c.arm.Metrics[b])
	}
	return a == b
}
