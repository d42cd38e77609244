package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// summarise writes what to do, and then what a reader must know to weigh it. It
// reads only the report's own fields, so it can say nothing that they do not.
func (r *Report) summarise() {
	for i := range r.Comparisons {
		c := &r.Comparisons[i]
		c.Headline = r.headlineOf(c)
	}
	sentences := slices.DeleteFunc(r.sentences(), func(s string) bool { return s == "" })
	r.Headline, r.Summary = sentences[0], strings.Join(sentences, " ")
}

func (r *Report) sentences() []string {
	switch {
	case r.Fault != "":
		return []string{r.faultText()}
	case !slices.ContainsFunc(r.Arms, func(arm ArmSummary) bool { return arm.Calls > 0 }):
		return []string{either(r.Filter.WholePhase(), "No calls yet.", "No call passes this filter.")}
	case len(r.Ranking) == 0:
		return []string{fmt.Sprintf("Only %s has calls, so there is nothing to compare.", r.Control)}
	case r.Arms[0].Calls == 0:
		return []string{fmt.Sprintf("Wait: %s has no calls, so there is nothing to compare with.", r.Control)}
	}
	best, rest := r.Comparison(r.Ranking[0]), r.Ranking[1:]
	sentences := append([]string{best.Headline}, r.evidenceText(best)...)
	if len(rest) > 0 {
		if lead := r.noWinnerText(best); lead != "" {
			sentences, rest = []string{lead}, r.Ranking
		}
		sentences = append(sentences, r.othersText(rest)...)
	}
	apart := slices.ContainsFunc(r.Notes, func(n Note) bool { return n.Code == "no_overlap" })
	return append(sentences, r.controlFailingText(), r.segmentsText(best),
		either(apart, "The arms barely overlap in time, so this was no randomised comparison.", ""))
}

func (r *Report) faultText() string {
	switch {
	case r.Fault == FaultStale:
		return "Do not act on this report: no call has been stored" + either(r.DataAsOf.IsZero(), " lately", " since "+phrase.Moment(r.DataAsOf)) +
			either(r.StaleCause == "", ".", ", because "+r.StaleCause+".")
	case r.Fault == FaultErrors:
		return "Fix the errors first: " + r.errorsText() + "."
	case r.SRM.Diagnosis == UnloggedTimeouts:
		return fmt.Sprintf("Fix the logging first, as these results cannot be trusted: %s is missing its slowest calls, which seem to have timed out unrecorded.", r.SRM.Arm)
	}
	check := r.SRM.Checks[slices.IndexFunc(r.SRM.Checks, func(c Check) bool { return c.Mismatch })]
	return fmt.Sprintf("Fix the split first, as these results cannot be trusted: %s has fewer %s than its weight calls for.", r.SRM.Arm, check.Name)
}

// errorsText is for errors in every arm, and names their commonest cause.
func (r *Report) errorsText() string {
	var errors, ended int64
	var commonest ErrorCause
	counts := map[ErrorCause]int64{}
	for _, arm := range r.Arms {
		errors, ended = errors+arm.Endings.Error, ended+arm.Calls-arm.Running
		for _, cause := range arm.Errors {
			kind := ErrorCause{Status: cause.Status, FinishReason: cause.FinishReason}
			if counts[kind] += cause.Calls; counts[kind] > counts[commonest] {
				commonest = kind
			}
		}
	}
	text := phrase.Share(float64(errors)/float64(ended)) + " of calls fail, and no arm is spared"
	if commonest == (ErrorCause{}) {
		return text
	}
	return text + "; the commonest cause is " + commonest.label()
}

func (c ErrorCause) label() string {
	return either(c.Status > 0, "status "+strconv.Itoa(c.Status), fmt.Sprintf("the finish reason %q", c.FinishReason))
}

// evidenceText backs an arm's headline with its figures, and says what was not measured.
func (r *Report) evidenceText(c *Comparison) []string {
	if r.Arm(c.Arm).Calls == 0 {
		return nil
	}
	spells, earlier := r.waitingText(c)
	sentences := []string{r.gapText(c), spells, earlier, r.typicalText(c), r.gainInTotalText(c)}
	if c.Decision == DecisionWait && c.Hold != nil {
		sentences = append(sentences, c.Hold.Advice)
	}
	if c.Decision != DecisionReject {
		sentences = append(sentences, r.costText(c))
	}
	if c.Decision != DecisionReject && c.Decision != DecisionWait {
		sentences = append(sentences, r.qualityText(c))
	}
	return sentences
}

// gapText writes "Total time p95 is 1.2 s against 1.6 s (-30% to -19%)."
func (r *Report) gapText(c *Comparison) string {
	gap := r.primaryGap(c)
	text := phrase.Optional(gap.Ratio, phrase.Change)
	switch {
	case gap.Verdict == "", c.Verdict == Failing: // whose times leave out what failed
		return ""
	case r.Primary.Statistic != arms.Typical:
		text = r.primaryOf(c.Arm).text(r.Primary.Metric) + " against " + r.primaryOf(r.Control).text(r.Primary.Metric)
	}
	if gap.Low != nil || gap.High != nil {
		text += " (" + phrase.Range(gap.Low, gap.High, phrase.Change) + ")"
	}
	return phrase.Capital(phrase.MeasureLabel(r.Primary)) + " is " + text + "."
}

func (p Percentile) text(metric arms.Metric) string {
	return either(p.Value == nil, "more than ", "") + phrase.Optional(cmp.Or(p.Value, p.MoreThan), phrase.AmountOf(metric))
}

// typicalText adds what the pairs show, which is often more than the primary percentile can.
func (r *Report) typicalText(c *Comparison) string {
	gap := c.Metrics[r.Primary.Metric][arms.Typical]
	if gap.Low == nil || r.Primary.Statistic == arms.Typical {
		return ""
	}
	return fmt.Sprintf("Pair by pair, the typical change in %s is %s (%s).",
		phrase.MetricLabel(r.Primary.Metric), phrase.Optional(gap.Ratio, phrase.Change), phrase.Range(gap.Low, gap.High, phrase.Change))
}

// gainInTotalText gives the gain that a verdict on the first token would leave unsaid.
func (r *Report) gainInTotalText(c *Comparison) string {
	total := arms.Measure{Metric: arms.Total, Statistic: r.Primary.Statistic}
	gap := c.Metrics[total.Metric][total.Statistic]
	if r.Primary.Metric != arms.TTFT && r.Primary.Metric != arms.FirstAnswer || gap.Verdict != Faster || c.Verdict == Faster || c.Failing {
		return ""
	}
	return phrase.Capital(changeText(total, Interval{gap.Ratio, gap.Low, gap.High})) + "."
}

// costText tells the cost, unless the headline has.
func (r *Report) costText(c *Comparison) string {
	switch {
	case c.Cost == nil || strings.Contains(c.Headline, "it costs"):
		return ""
	case c.Cost.Low != nil && (*c.Cost.Low > 1.001 || *c.Cost.High < 0.999):
		return phrase.Capital(costChange(*c.Cost.Value)) + "."
	}
	return "Its cost is not shown to differ (" + phrase.Change(*c.Cost.Value) + ")."
}

func (r *Report) qualityText(c *Comparison) string {
	score := c.Why.Score
	switch {
	case score == nil:
		return "Quality was not measured" + either(r.Arm(c.Arm).Profile.Score == nil && r.Arms[0].Profile.Score == nil, ".", " in both arms.")
	case score.Verdict == ScoreLower: // the headline has it
		return ""
	case score.Low == nil:
		return "Too few calls have a score to compare quality."
	}
	return fmt.Sprintf("Its score is %s against %s (%s).", phrase.Number(r.Arm(c.Arm).Profile.Score.Mean), phrase.Number(r.Arms[0].Profile.Score.Mean),
		phrase.Range(score.Low, score.High, phrase.Signed(phrase.Number)))
}

// noWinnerText leads a summary of many arms, none of which stands out.
func (r *Report) noWinnerText(best *Comparison) string {
	switch {
	case best.Decision == DecisionReject:
		return fmt.Sprintf("Keep %s: every other arm is worse.", r.Control)
	case best.Decision == DecisionEither && !best.Ruled && !r.ControlFails():
		return fmt.Sprintf("Keep %s, or choose on other grounds: no arm is faster by more than %s.", r.Control, r.Margin)
	case best.Decision == DecisionWait && best.Verdict != Faster && !best.Ruled:
		return fmt.Sprintf("Wait: no arm is yet shown to be a gain on %s.", r.Control)
	}
	return ""
}

// othersText names the arms that do harm, worst first, and counts the rest.
func (r *Report) othersText(names []string) (sentences []string) {
	const mostNamed = 5
	with := map[Decision][]string{}
	for _, name := range slices.Backward(names) {
		decision := r.Comparison(name).Decision
		with[decision] = append(with[decision], name)
	}
	named := func(names []string) string {
		texts := make([]string, len(names))
		for i, name := range names {
			texts[i] = name + either(i < mostNamed, " ("+r.briefly(r.Comparison(name))+")", "")
		}
		return phrase.List(texts)
	}
	if names := with[DecisionReject]; names != nil {
		sentences = append(sentences, "Reject "+named(names)+".")
	}
	if names := with[DecisionTradeOff]; names != nil {
		sentences = append(sentences, "A gain comes with a harm in "+named(names)+".")
	}
	var counts []string
	for _, group := range []struct {
		decision  Decision
		one, many string
	}{
		{DecisionShip, "could also ship", "could also ship"},
		{DecisionEither, "does as well as " + r.Control, "do as well as " + r.Control},
		{DecisionWait, "must wait for evidence", "must wait for evidence"},
	} {
		switch names := with[group.decision]; {
		case len(names) == 1:
			counts = append(counts, names[0]+" "+group.one)
		case len(names) > 1:
			counts = append(counts, phrase.Counted(int64(len(names)), "arm")+" "+group.many)
		}
	}
	if counts != nil {
		sentences = append(sentences, either(sentences == nil && len(names) == len(r.Ranking), "So far, ", "Of the rest, ")+phrase.List(counts)+".")
	}
	return sentences
}

// ControlFails reports whether the control is among the arms that a mismatch is blamed on.
func (r *Report) ControlFails() bool {
	return r.SRM.Arm == r.Control || slices.Contains(r.SRM.Others, r.Control)
}

func (r *Report) controlFailingText() string {
	if !r.ControlFails() {
		return ""
	}
	share := func(arm ArmSummary) float64 { return *cmp.Or(arm.Unfinished.Value, new(1.0)) }
	better := slices.MinFunc(r.Arms, func(x, y ArmSummary) int { return cmp.Compare(share(x), share(y)) })
	return fmt.Sprintf("%s is failing: it leaves %s of its calls unfinished, against %s in %s.",
		either(r.Control == "control", "The control", "The control, "+r.Control+","), phrase.Share(share(r.Arms[0])), phrase.Share(share(better)), better.Name)
}

// segmentsText warns of the segments in which an arm that does well overall does not.
func (r *Report) segmentsText(c *Comparison) string {
	if r.Breakdown == nil || c.Ruled || c.Decision != DecisionShip && c.Decision != DecisionEither {
		return ""
	}
	values := r.Breakdown.valuesWhere(func(s *Segment) bool {
		decision := s.Report.Comparison(c.Arm).Decision
		return decision == DecisionReject || decision == DecisionTradeOff
	})
	return either(values == "", "", fmt.Sprintf("But %s does harm where %s is %s.", c.Arm, r.Breakdown.Tag, values))
}

// inTermsOfPrimary words a verdict for a primary measure that may count tokens.
func (r *Report) inTermsOfPrimary(verdict string) string {
	if r.Primary.Metric.IsTime() {
		return verdict
	}
	return strings.NewReplacer("faster", "shorter", "slower", "longer").Replace(verdict)
}
