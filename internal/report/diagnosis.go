package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// describeMismatch says what went wrong, how it bends the result, and what to do next.
func (a *analysis) describeMismatch() {
	srm, m := &a.report.SRM, &a.mismatch
	switch srm.Diagnosis {
	case Timeouts:
		srm.Finding, srm.Effect, srm.Advice = m.finishFinding(), a.survivorEffect(), m.timeoutAdvice()
	case Errors:
		srm.Finding = m.finishFinding()
		srm.Effect = fmt.Sprintf("A failed call says nothing of how long its answer would have taken, and the hardest calls may be the ones that fail. "+
			"So %s's percentiles may be too low, and its upper limits count the extra failures as its slowest calls.", m.suspect.name)
		srm.Advice = fmt.Sprintf("Export the calls and read the status of %s's errors: look for a rate limit, a prompt past the context window, "+
			"or a parameter that its model rejects. Fix that before comparing speed.", m.suspect.name)
	case UnloggedTimeouts:
		srm.Missing = a.missing()
		srm.Finding = fmt.Sprintf("%s Its finished calls stop at a ceiling of about %s in %s, so about %s calls probably timed out and were never recorded.",
			m.countFinding(), phrase.Millis(m.ceiling.value), phrase.MetricLabel(m.ceiling.metric), phrase.Roughly(srm.Missing.Calls))
		srm.Effect = a.restoredEffect(srm.Missing)
		srm.Advice = "Record each call when it starts: send it through the proxy, or post it to the starts endpoint. Failing that, log calls that time out. Then run the experiment again."
	case Assignment:
		srm.Finding, srm.Advice = a.assignmentFinding()
		srm.Effect = "The arms no longer hold the same kinds of user and call, so a gap between them may come from who is missing and not from the variant."
	}
}

func (m *mismatch) finishFinding() string {
	s := m.suspect
	var ways []string
	for _, way := range []struct {
		calls int64
		text  string
	}{{s.Timeout, "timed out"}, {s.Abandoned, "abandoned"}, {s.Error, "failed"}, {s.Lost, "lost"}} {
		if way.calls > 0 {
			ways = append(ways, phrase.Count(way.calls)+" "+way.text)
		}
	}
	return fmt.Sprintf("%s leaves %s of its calls unfinished (%s), against %s in %s.",
		s.name, phrase.Share(s.unfinished.Value), phrase.List(ways), phrase.Share(m.against.unfinished.Value), m.against.name)
}

func (m *mismatch) timeoutAdvice() string {
	timedOut := m.excess(func(s *armData) int64 { return s.Timeout })
	abandoned := m.excess(func(s *armData) int64 { return s.Abandoned })
	lost := m.excess(func(s *armData) int64 { return s.Lost })
	switch max(timedOut, abandoned, lost) {
	case timedOut:
		return fmt.Sprintf("Look at what %s's timed-out calls share, by tag or by prompt length. Cap its output, or raise the timeout to see how slow they really are.", m.suspect.name)
	case abandoned:
		return fmt.Sprintf("Callers give up on %s more often. If they do so at one fixed time it is the app's own timeout; otherwise users are leaving. Treat both as slowness.", m.suspect.name)
	}
	return fmt.Sprintf("%s's lost calls started and no end was reported. Check that the app records calls that time out or throw, and that nothing crashes on this arm.", m.suspect.name)
}

// survivorEffect sets what finished calls alone would claim beside what all calls
// show, on the measure that they bend the most.
func (a *analysis) survivorEffect() string {
	m := &a.mismatch
	measures := []arms.Measure{a.report.Primary, {Metric: arms.Total, Statistic: arms.P95}}
	slices.SortStableFunc(measures, func(x, y arms.Measure) int { return cmp.Compare(m.suspect.bend(y), m.suspect.bend(x)) })
	for _, measure := range append(measures, arms.Measure{Metric: arms.Total, Statistic: arms.P99}) {
		own, _ := m.suspect.percentile(measure)
		theirs, ok := m.against.percentile(measure)
		claim := ratioOf(own.finishedOnly, theirs.finishedOnly)
		if !ok || claim == nil || !(m.suspect.bend(measure) > 1.02) {
			continue
		}
		return fmt.Sprintf("Finished calls alone would have called %s %s %s at %s: %s against %s. With the unfinished calls counted, it is %s against %s.",
			m.suspect.name, claimText(*claim), m.against.name, phrase.MeasureLabel(measure),
			phrase.Amount(measure.Metric, own.finishedOnly), phrase.Amount(measure.Metric, theirs.finishedOnly),
			m.suspect.valueText(measure), m.against.valueText(measure))
	}
	if m.suspect.OK == 0 {
		return fmt.Sprintf("No call in %s finished, so finished calls alone would not show it at all.", m.suspect.name)
	}
	return fmt.Sprintf("Finished calls alone would hide this, and flatter %s if the calls it drops are its slowest. "+
		"Here a call that was cut short counts as taking at least as long as it ran, and extra lost calls raise the upper limits.", m.suspect.name)
}

// bend returns a percentile over its finished-only value, or NaN if there is none.
func (s *armData) bend(measure arms.Measure) float64 {
	p, _ := s.percentile(measure)
	return p.Value / p.finishedOnly
}

func claimText(ratio float64) string {
	if math.Abs(ratio-1) < 0.005 {
		return "as fast as"
	}
	return phrase.Percent(math.Abs(ratio-1)) + either(ratio < 1, " faster than", " slower than")
}

func (s *armData) percentile(measure arms.Measure) (percentile, bool) {
	if m := s.metrics[measure.Metric]; m != nil {
		p, ok := m.percentiles[measure.Statistic]
		return p, ok
	}
	return percentile{}, false
}

// valueText writes a percentile that the arm has.
func (s *armData) valueText(measure arms.Measure) string {
	m := s.metrics[measure.Metric]
	return amountText(measure.Metric, m.percentiles[measure.Statistic].Value, m.Longest())
}

func amountText(metric arms.Metric, value, longest float64) string {
	if math.IsInf(value, 1) {
		return "more than " + phrase.Amount(metric, longest)
	}
	return phrase.Amount(metric, value)
}

func (c *Check) arm(name string) CheckedArm {
	return c.Arms[slices.IndexFunc(c.Arms, func(arm CheckedArm) bool { return arm.Arm == name })]
}

func (m *mismatch) countFinding() string {
	arm := m.counts.arm(m.suspect.name)
	return fmt.Sprintf("%s has %s of the %s, where the weights give it %s.", arm.Arm, phrase.Share(arm.Observed), m.counts.Name, phrase.Share(arm.Expected))
}

func (a *analysis) assignmentFinding() (finding, advice string) {
	m := &a.mismatch
	finding = m.countFinding()
	advice = "Check that the weights are the ones in force, that the app assigns and logs every arm alike, and that nothing falls back to another arm."
	switch {
	case m.suspect.Calls == 0:
		return finding + " None of its calls arrived.", advice
	case a.noneMissing():
		return finding + " Every call was noted at its start, so the fault lies before that, in how units reach the arms.", advice
	}
	return finding + " Its tail shows no ceiling, which points to a fault in assignment or logging, or to calls that hang at random.",
		advice + " Recording calls at their start, through the proxy or the starts endpoint, tells these apart."
}

func (a *analysis) restoredEffect(missing *Missing) string {
	var changes []string
	for _, statistic := range []arms.Statistic{arms.P50, arms.P95} {
		p := missing.Restored[statistic]
		restored := amountText(missing.Metric, *cmp.Or(p.Value, new(math.Inf(1))), missing.Ceiling)
		changes = append(changes, fmt.Sprintf("%s is %s, not %s", statistic, restored, phrase.Optional(p.FinishedOnly, phrase.Millis)))
	}
	return fmt.Sprintf("With its slowest calls gone, %s looks faster than it is. With them put back, its %s %s, and its %s.",
		a.mismatch.suspect.name, phrase.MetricLabel(missing.Metric), changes[0], changes[1])
}
