package gate

import (
	"fmt"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/stats"
)

// roundsToPass is how often each prompt must have run for typical to pass.
const roundsToPass = 2

// judgeAll holds the arm to the rules, and to the implied ones that they leave open.
func (c *candidate) judgeAll(rules []arms.Rule) (findings []Finding) {
	for _, rule := range rules {
		findings = append(findings, c.judge(rule, false))
	}
	for _, rule := range c.implied(rules) {
		findings = append(findings, c.judge(rule, true))
	}
	return findings
}

// held keeps an arm from passing while the report makes it wait. A rule on what is missing takes the place of that.
func (c *candidate) held(rules []arms.Rule) []Finding {
	hold := c.comparison.Hold
	if hold == nil || slices.ContainsFunc(rules, func(rule arms.Rule) bool { return rule.On() == hold.Rule.On() && hold.Cause == report.HoldMissing }) {
		return nil
	}
	text := fmt.Sprintf("%s cannot pass yet: %s. %s", c.arm.Name, hold.Text, hold.Advice)
	return []Finding{{Arm: c.arm.Name, Rule: hold.Rule, Implied: true, Outcome: NoData, Text: text, held: true}}
}

func (c *candidate) judge(rule arms.Rule, implied bool) Finding {
	f := Finding{Arm: c.arm.Name, Rule: rule, Implied: implied, Interval: c.report.Measured(c.arm.Name, rule), noun: c.report.Noun()}
	if rule.Subject == arms.UnfinishedShare { // the one rule that is about calls whatever the report is per
		f.noun = "call"
	}
	switch lack, harm := c.lack(rule), c.report.Breach(f.Arm, rule); {
	case harm != nil && !harm.InTail:
		f.Outcome, f.Text = Fail, c.sentence(&f, "breaks")
	case lack != "":
		f.Outcome, f.Text = NoData, fmt.Sprintf("%s cannot be judged: %s.", rule, lack)
	case rule.KeptBy(f.Low, f.High):
		f.Outcome, f.Text = Pass, c.sentence(&f, "keeps")
	default:
		f.Outcome, f.Text = Undecided, c.sentence(&f, "is undecided on")
		f.Text += " " + c.forecast(&f)
	}
	if rule.Measure.Statistic == arms.Typical && !c.comparison.Incomparable && (f.Outcome == Pass || f.Outcome == Undecided) {
		c.judgeTail(&f)
	}
	// Calls may be missing from the tail, or the arms were timed by different clocks.
	if c.comparison.Withheld != "" && (f.Outcome == Pass || f.Outcome == Undecided) {
		f.Outcome, f.MoreCalls, f.Text = NoData, 0, fmt.Sprintf("%s cannot be judged for %s: %s.", rule, f.Arm, c.comparison.Withheld)
	}
	return f
}

func percentile(arm *report.ArmSummary, rule arms.Rule) report.Percentile {
	return arm.Metrics[rule.Measure.Metric][rule.Measure.Statistic]
}

// sides returns the arms whose calls the rule reads.
func (c *candidate) sides(rule arms.Rule) []*report.ArmSummary {
	if rule.Bound == arms.Absolute {
		return []*report.ArmSummary{c.arm}
	}
	return []*report.ArmSummary{c.arm, c.control}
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
		case rule.Subject == "" && arm.Metrics[rule.Measure.Metric] == nil:
			return fmt.Sprintf("no call of %s has %s", arm.Name, rule.Measure.Metric)
		case rule.Subject == arms.MeanScore && arm.Profile.Score == nil:
			return "no call of " + arm.Name + " has a score"
		case rule.Subject == arms.MeanCost && arm.Profile.Cost == nil:
			return arm.Name + " has no price, or its calls no token counts"
		case rule.Subject == arms.CutOffShare && arm.CutOff == nil:
			return "no call of " + arm.Name + " has a finish reason"
		}
	}
	switch {
	case rule.Bound != arms.Absolute && c.isControl():
		return "there is no arm to compare with " + c.control.Name
	case rule.Measure.Statistic == arms.Typical && c.comparison.Pairing == nil:
		return "typical needs the same prompts or units in both arms"
	case rule.Measure.Statistic == arms.Typical && c.report.Measured(c.arm.Name, rule).Value == nil:
		return fmt.Sprintf("no unit has %s in both arms", rule.Measure.Metric)
	case rule.Subject != "" && c.report.Measured(c.arm.Name, rule).Value == nil:
		return fmt.Sprintf("the report cannot compare %s in those terms", phrase.RuleLabel(rule))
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
		f.Text = fmt.Sprintf("%s is undecided on %s in the tail: %s. %s", f.Arm, f.Rule, counts, f.needs("about"))
	case pairing.Rounds < roundsToPass:
		f.Outcome, f.MoreCalls = Undecided, roundsToPass*pairing.Units-pairing.Pairs
		f.Text = fmt.Sprintf("%s is undecided on %s until each prompt has run twice. %s", f.Arm, f.Rule, f.needs("at least"))
	}
}
