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
	arm, control report.ArmSummary
	comparison   report.Comparison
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
	ownLimit := slices.ContainsFunc(rules, func(rule arms.Rule) bool { return rule.Unfinished })
	all := make([]candidate, len(names))
	for i, name := range names {
		all[i] = candidate{report: r, arm: armNamed(r, name), control: armNamed(r, r.Control), ownUnfinishedLimit: ownLimit}
		if at := slices.IndexFunc(r.Comparisons, func(c report.Comparison) bool { return c.Arm == name }); at >= 0 {
			all[i].comparison = r.Comparisons[at]
		}
	}
	return all
}

func armNamed(r *report.Report, name string) report.ArmSummary {
	if at := slices.IndexFunc(r.Arms, func(arm report.ArmSummary) bool { return arm.Name == name }); at >= 0 {
		return r.Arms[at]
	}
	return report.ArmSummary{Name: name}
}

func (c *candidate) isControl() bool { return c.arm.Name == c.control.Name }

func withinMargin(r *report.Report, metric arms.Metric, statistic arms.Statistic) arms.Rule {
	return arms.Rule{Measure: arms.Measure{Metric: metric, Statistic: statistic}, Bound: arms.Ratio, Limit: 1 + float64(r.Margin)}
}

// implied returns the rules that keep an arm from passing a narrow gate while it
// is worse in a way that any user would feel.
func (c *candidate) implied(given []arms.Rule) []arms.Rule {
	if c.isControl() {
		return nil
	}
	var rules []arms.Rule
	if !c.ownUnfinishedLimit {
		rules = append(rules, arms.Rule{Unfinished: true, Bound: arms.Difference})
	}
	if rule, open := c.primaryRule(given); open {
		rules = append(rules, rule)
	}
	if slices.ContainsFunc(given, func(rule arms.Rule) bool { return rule.Measure.Metric == arms.Total }) {
		return rules
	}
	for _, statistic := range []arms.Statistic{arms.Typical, arms.P50, c.report.Primary.Statistic} {
		_, measured := c.comparison.Metrics[arms.Total][statistic]
		if rule := withinMargin(c.report, arms.Total, statistic); measured && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// primaryRule holds the primary percentile to the margin, unless a rule has a
// limit for it. A wider limit on typical moves every percentile, so it carries over.
func (c *candidate) primaryRule(given []arms.Rule) (rule arms.Rule, open bool) {
	primary := c.report.Primary
	rule = withinMargin(c.report, primary.Metric, primary.Statistic)
	for _, own := range given {
		switch {
		case !c.sameMetric(own.Measure.Metric, primary.Metric):
		case own.Measure.Statistic == primary.Statistic:
			return rule, false
		case own.Measure.Statistic == arms.Typical:
			rule.Limit = max(rule.Limit, own.Limit)
		}
	}
	return rule, true
}

// sameMetric takes TTFT and the first answer as one when no call reasoned first.
func (c *candidate) sameMetric(a, b arms.Metric) bool {
	if a == arms.TTFT && b == arms.FirstAnswer || a == arms.FirstAnswer && b == arms.TTFT {
		return reflect.DeepEqual(c.arm.Metrics[a], c.arm.Metrics[b])
	}
	return a == b
}
