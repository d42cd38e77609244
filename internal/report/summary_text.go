package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// summary gives the verdicts, after whatever a reader must know to weigh them.
func (a *analysis) summary() string {
	srm := &a.report.SRM
	calls := a.total(func(s *armData) int64 { return s.Calls })
	switch {
	case calls == 0:
		return either(a.Filter.WholePhase(), "No calls yet.", "No call passes this filter.")
	case srm.Diagnosis == UnloggedTimeouts:
		return fmt.Sprintf("These results cannot be trusted: %s is missing its slowest calls, which seem to have timed out unrecorded.", srm.Arm)
	case srm.Diagnosis == Assignment:
		return fmt.Sprintf("These results cannot be trusted: %s has fewer %s than its weight calls for.", srm.Arm, a.mismatch.counts.Name)
	}
	var sentences []string
	if better := a.mismatch.beatsControl; better != nil {
		sentences = append(sentences, fmt.Sprintf("%s is failing: it leaves %s of its calls unfinished, against %s in %s.",
			a.controlText(), phrase.Share(a.control().unfinished.Value), phrase.Share(better.unfinished.Value), better.name))
	}
	sentences = append(sentences, a.verdictsText(), a.report.totalText(), a.report.typicalText())
	if slices.ContainsFunc(a.arms, a.apart) {
		sentences = append(sentences, "The arms barely overlap in time, so this was no randomised comparison.")
	}
	return strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), " ")
}

// totalText gives the change in total time that a verdict on the first token would leave unsaid.
func (r *Report) totalText() string {
	if r.Primary.Metric != arms.TTFT && r.Primary.Metric != arms.FirstAnswer {
		return ""
	}
	total := arms.Measure{Metric: arms.Total, Statistic: r.Primary.Statistic}
	var changes []string
	for i := range r.Comparisons {
		c := &r.Comparisons[i]
		gap := c.Metrics[total.Metric][total.Statistic]
		if gap.Verdict == c.Verdict || gap.Verdict != Slower && (gap.Verdict != Faster || c.Failing) {
			continue
		}
		change := either(gap.Verdict == Faster, "lower", "higher")
		if gap.Ratio != nil {
			change = phrase.Percent(math.Abs(*gap.Ratio-1)) + " " + change
		}
		changes = append(changes, change+" in "+c.Arm)
	}
	if len(changes) == 0 {
		return ""
	}
	return fmt.Sprintf("%s is %s.", phrase.Capital(phrase.MeasureLabel(total)), phrase.List(changes))
}

func (a *analysis) controlText() string {
	name := a.control().name
	return either(name == "control", "The control", "The control, "+name+",")
}

var verdictPhrases = []struct {
	verdict Verdict
	text    string
}{{Faster, "faster"}, {Slower, "slower"}, {Failing, "failing"}, {Same, "the same"}, {Undecided, "undecided"}}

func (a *analysis) verdictsText() string {
	var compared []int
	for i, s := range a.arms[1:] {
		if s.Calls > 0 || s.share > 0 {
			compared = append(compared, i)
		}
	}
	switch {
	case len(compared) == 0:
		return fmt.Sprintf("Only %s has calls, so there is nothing to compare.", a.control().name)
	case a.control().Calls == 0:
		return fmt.Sprintf("%s has no calls, so there is nothing to compare with.", a.controlText())
	case len(compared) == 1:
		return a.verdictText(&a.report.Comparisons[compared[0]], a.arms[compared[0]+1])
	}
	var parts []string
	for _, group := range verdictPhrases {
		var names []string
		for _, i := range compared {
			if c := &a.report.Comparisons[i]; c.Verdict == group.verdict {
				names = append(names, c.Arm+a.changeAside(c))
			}
		}
		if len(names) > 0 {
			parts = append(parts, phrase.List(names)+either(len(names) == 1, " is ", " are ")+a.report.inTermsOfPrimary(group.text))
		}
	}
	return fmt.Sprintf("Against %s on %s, %s.", a.control().name, phrase.MeasureLabel(a.report.Primary), strings.Join(parts, "; "))
}

// inTermsOfPrimary words a verdict for a primary measure that may count tokens.
func (r *Report) inTermsOfPrimary(verdict string) string {
	if r.Primary.Metric.IsTime() {
		return verdict
	}
	return strings.NewReplacer("faster", "shorter", "slower", "longer").Replace(verdict)
}

func (a *analysis) changeAside(c *Comparison) string {
	if gap, _ := a.primaryGap(c); gap.Ratio != nil && (c.Verdict == Faster || c.Verdict == Slower) {
		return " (" + phrase.Change(*gap.Ratio) + ")"
	}
	return ""
}

func (a *analysis) verdictText(c *Comparison, s *armData) string {
	control := a.control()
	unfinished := fmt.Sprintf("leaves %s of its calls unfinished, against %s", phrase.Share(s.unfinished.Value), phrase.Share(control.unfinished.Value))
	gap, measured := a.primaryGap(c)
	switch {
	case s.Calls == 0:
		return fmt.Sprintf("%s has no calls, so there is nothing to compare.", s.name)
	case c.Verdict == Failing:
		return fmt.Sprintf("%s is failing: it %s in %s.", s.name, unfinished, control.name)
	case c.Verdict == Undecided && c.Withheld != "":
		return fmt.Sprintf("There is no verdict on %s: %s.", s.name, c.Withheld)
	case !measured:
		return fmt.Sprintf("There is no verdict on %s: it and %s do not both have %s.", s.name, control.name, phrase.MeasureLabel(a.report.Primary))
	case c.Verdict == Undecided:
		return fmt.Sprintf("There is not enough evidence to tell %s from %s: %s.", s.name, control.name, a.gapText(gap, s))
	case c.Verdict == Same:
		return fmt.Sprintf("%s is the same as %s, to within %s: %s.", s.name, control.name, a.report.Margin, a.gapText(gap, s))
	}
	text := fmt.Sprintf("%s is %s than %s: %s.", s.name, a.report.inTermsOfPrimary(string(c.Verdict)), control.name, a.gapText(gap, s))
	if c.Failing {
		text += " It also " + unfinished + "."
	}
	return text
}

// gapText writes "total time p95 is 1.2 s against 1.6 s (-30% to -19%)".
func (a *analysis) gapText(gap Gap, s *armData) string {
	primary := a.report.Primary
	text := phrase.MeasureLabel(primary) + " is "
	if primary.Statistic == arms.Typical {
		text += phrase.Optional(gap.Ratio, phrase.Change)
	} else {
		text += s.valueText(primary) + " against " + a.control().valueText(primary)
	}
	if gap.Low == nil && gap.High == nil {
		return text
	}
	return text + " (" + phrase.Range(gap.Low, gap.High, phrase.Change) + ")"
}

// typicalText adds to the summary what the pairs show, which is often more than
// the primary percentile can. It is empty when they give no interval.
func (r *Report) typicalText() string {
	var changes []string
	for i := range r.Comparisons {
		c := &r.Comparisons[i]
		if gap := c.Metrics[r.Primary.Metric][arms.Typical]; gap.Low != nil && r.Primary.Statistic != arms.Typical {
			changes = append(changes, fmt.Sprintf("%s (%s) in %s", phrase.Optional(gap.Ratio, phrase.Change), phrase.Range(gap.Low, gap.High, phrase.Change), c.Arm))
		}
	}
	if len(changes) == 0 {
		return ""
	}
	return fmt.Sprintf("Pair by pair, the typical change in %s is %s.", phrase.MetricLabel(r.Primary.Metric), phrase.List(changes))
}
