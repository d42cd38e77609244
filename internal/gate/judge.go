package gate

import (
	"fmt"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/stats"
)

// roundsToPass is how often each prompt must have run for typical to pass.
const roundsToPass = 2

func (c *candidate) judge(rule arms.Rule, implied bool) Finding {
	f := Finding{Arm: c.arm.Name, Rule: rule, Implied: implied, Interval: c.measured(rule)}
	switch lack := c.lack(rule); {
	case f.Low != nil && *f.Low > rule.Limit, implied && rule.Unfinished && c.comparison.Failing:
		f.Outcome, f.Text = Fail, c.sentence(&f, "breaks")
	case lack != "":
		f.Outcome, f.Text = NoData, fmt.Sprintf("%s cannot be judged: %s.", rule, lack)
	case f.High != nil && *f.High <= rule.Limit:
		f.Outcome, f.Text = Pass, c.sentence(&f, "keeps")
	default:
		f.Outcome, f.Text = Undecided, c.sentence(&f, "is undecided on")
		f.Text += " " + c.forecast(&f)
	}
	if rule.Measure.Statistic == arms.Typical && (f.Outcome == Pass || f.Outcome == Undecided) {
		c.judgeTail(&f)
	}
	if c.withholds(&f) {
		f.Outcome, f.MoreCalls, f.Text = NoData, 0, fmt.Sprintf("%s cannot be judged for %s: %s.", rule, f.Arm, c.comparison.Withheld)
	}
	return f
}

// withholds reports whether the report has a reason not to believe the finding:
// calls may be missing from the tail, or the arms were timed by different clocks.
func (c *candidate) withholds(f *Finding) bool {
	if f.Outcome == Fail {
		return c.comparison.Incomparable && f.Rule.Bound != arms.Absolute && f.Rule.Measure.Metric.IsTime() && !f.Rule.Unfinished
	}
	return c.comparison.Withheld != "" && f.Outcome != NoData
}

// measured returns the figure that the rule limits.
func (c *candidate) measured(rule arms.Rule) report.Interval {
	gap := c.comparison.Metrics[rule.Measure.Metric][rule.Measure.Statistic]
	switch {
	case rule.Unfinished && rule.Bound == arms.Absolute:
		return c.arm.Unfinished
	case rule.Unfinished:
		return c.comparison.Unfinished
	case rule.Bound == arms.Absolute:
		return percentile(&c.arm, rule).Interval
	case rule.Bound == arms.Difference:
		return gap.Difference
	}
	return report.Interval{Value: gap.Ratio, Low: gap.Low, High: gap.High}
}

func percentile(arm *report.ArmSummary, rule arms.Rule) report.Percentile {
	return arm.Metrics[rule.Measure.Metric][rule.Measure.Statistic]
}

// sides returns the arms whose calls the rule reads.
func (c *candidate) sides(rule arms.Rule) []*report.ArmSummary {
	if rule.Bound == arms.Absolute {
		return []*report.ArmSummary{&c.arm}
	}
	return []*report.ArmSummary{&c.arm, &c.control}
}

// lack says why there is nothing to hold the rule to, or returns "".
func (c *candidate) lack(rule arms.Rule) string {
	if c.report.Control == "" {
		return "there are no calls"
	}
	for _, arm := range c.sides(rule) {
		switch {
		case arm.Calls == 0:
			return arm.Name + " has no calls"
		case arm.Endings.OK == 0:
			return "no call of " + arm.Name + " finished"
		case !rule.Unfinished && arm.Metrics[rule.Measure.Metric] == nil:
			return fmt.Sprintf("no call of %s has %s", arm.Name, rule.Measure.Metric)
		}
	}
	switch {
	case rule.Bound != arms.Absolute && c.isControl():
		return "there is no arm to compare with " + c.control.Name
	case rule.Measure.Statistic == arms.Typical && c.comparison.Pairing == nil:
		return "typical needs the same prompts or units in both arms"
	case rule.Measure.Statistic == arms.Typical && c.measured(rule).Value == nil:
		return fmt.Sprintf("no unit has %s in both arms", rule.Measure.Metric)
	}
	return ""
}

// judgeTail overrules a typical ratio, which is blind to a few very slow calls.
func (c *candidate) judgeTail(f *Finding) {
	pairing := c.comparison.Pairing
	blowUps, how := pairing.BlowUps[f.Rule.Measure.Metric], "did not finish or took"
	if c.ownUnfinishedLimit || f.Implied {
		blowUps, how = pairing.FinishedBlowUps[f.Rule.Measure.Metric], "took"
	}
	counts := fmt.Sprintf("in %s of %s it %s over %g times as long as %s, and the reverse in %s",
		phrase.Count(blowUps.Arm), phrase.Counted(blowUps.Pairs, "pair"), how, stats.BlowUpFactor, c.control.Name, phrase.Count(blowUps.Control))
	f.leaning = blowUps.Verdict != report.Same || *f.Value > f.Rule.Limit
	switch {
	case blowUps.Verdict == report.Slower:
		f.Outcome, f.MoreCalls, f.inTail = Fail, 0, true
		f.Text = fmt.Sprintf("%s breaks %s in the tail: %s.", f.Arm, f.Rule, counts)
	case f.Outcome != Pass:
	case blowUps.Verdict != report.Same:
		f.Outcome, f.MoreCalls, f.inTail = Undecided, pairing.Pairs, true
		f.Text = fmt.Sprintf("%s is undecided on %s in the tail: %s. %s", f.Arm, f.Rule, counts, needs("about", f.MoreCalls))
	case pairing.Rounds < roundsToPass:
		f.Outcome, f.MoreCalls = Undecided, roundsToPass*pairing.Units-pairing.Pairs
		f.Text = fmt.Sprintf("%s is undecided on %s until each prompt has run twice. %s", f.Arm, f.Rule, needs("at least", f.MoreCalls))
	}
}
