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

func (s *subject) judge(rule arms.Rule, implied bool) Finding {
	f := Finding{Arm: s.arm.Name, Rule: rule, Implied: implied, Interval: s.measured(rule)}
	switch lack := s.lack(rule); {
	case f.Low != nil && *f.Low > rule.Limit, implied && rule.Unfinished && s.comparison.Failing:
		f.Outcome, f.Text = Fail, s.sentence(&f, "breaks")
	case lack != "":
		f.Outcome, f.Text = NoData, fmt.Sprintf("%s cannot be judged: %s.", rule, lack)
	case f.High != nil && *f.High <= rule.Limit:
		f.Outcome, f.Text = Pass, s.sentence(&f, "keeps")
	default:
		f.Outcome, f.Text = Undecided, s.sentence(&f, "is undecided on")
		f.Text += " " + s.forecast(&f)
	}
	if rule.Measure.Statistic == arms.Typical && (f.Outcome == Pass || f.Outcome == Undecided) {
		s.judgeTail(&f)
	}
	if s.withholds(&f) {
		f.Outcome, f.MoreCalls, f.Text = NoData, 0, fmt.Sprintf("%s cannot be judged for %s: %s.", rule, f.Arm, s.comparison.Withheld)
	}
	return f
}

// withholds reports whether the report has a reason not to believe the finding:
// calls may be missing from the tail, or the arms were timed by different clocks.
func (s *subject) withholds(f *Finding) bool {
	if f.Outcome == Fail {
		return s.comparison.Incomparable && f.Rule.Bound != arms.Absolute && f.Rule.Measure.Metric.IsTime() && !f.Rule.Unfinished
	}
	return s.comparison.Withheld != "" && f.Outcome != NoData
}

// measured returns the figure that the rule limits.
func (s *subject) measured(rule arms.Rule) report.Interval {
	gap := s.comparison.Metrics[rule.Measure.Metric][rule.Measure.Statistic]
	switch {
	case rule.Unfinished && rule.Bound == arms.Absolute:
		return s.arm.Unfinished
	case rule.Unfinished:
		return s.comparison.Unfinished
	case rule.Bound == arms.Absolute:
		return percentile(&s.arm, rule).Interval
	case rule.Bound == arms.Difference:
		return gap.Difference
	}
	return report.Interval{Value: gap.Ratio, Low: gap.Low, High: gap.High}
}

func percentile(arm *report.Arm, rule arms.Rule) report.Percentile {
	return arm.Metrics[rule.Measure.Metric][rule.Measure.Statistic]
}

// sides returns the arms whose calls the rule reads.
func (s *subject) sides(rule arms.Rule) []*report.Arm {
	if rule.Bound == arms.Absolute {
		return []*report.Arm{&s.arm}
	}
	return []*report.Arm{&s.arm, &s.control}
}

// lack says why there is nothing to hold the rule to, or returns "".
func (s *subject) lack(rule arms.Rule) string {
	if s.report.Control == "" {
		return "there are no calls"
	}
	for _, arm := range s.sides(rule) {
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
	case rule.Bound != arms.Absolute && s.isControl():
		return "there is no arm to compare with " + s.control.Name
	case rule.Measure.Statistic == arms.Typical && s.comparison.Pairing == nil:
		return "typical needs the same prompts or units in both arms"
	case rule.Measure.Statistic == arms.Typical && s.measured(rule).Value == nil:
		return fmt.Sprintf("no unit has %s in both arms", rule.Measure.Metric)
	}
	return ""
}

// judgeTail overrules a typical ratio, which is blind to a few very slow calls.
func (s *subject) judgeTail(f *Finding) {
	pairing := s.comparison.Pairing
	blowUps, how := pairing.BlowUps[f.Rule.Measure.Metric], "did not finish or took"
	if s.ownUnfinishedLimit || f.Implied {
		blowUps, how = pairing.FinishedBlowUps[f.Rule.Measure.Metric], "took"
	}
	counts := fmt.Sprintf("in %s of %s it %s over %g times as long as %s, and the reverse in %s",
		phrase.Count(blowUps.Arm), phrase.Counted(blowUps.Pairs, "pair"), how, stats.BlowUpFactor, s.control.Name, phrase.Count(blowUps.Control))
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
