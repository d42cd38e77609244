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

// describeMismatch says what went wrong, how it bends the result, and what to do next.
func (a *analysis) describeMismatch() {
	srm, m := &a.report.SRM, &a.mismatch
	srm.Onset = m.onsetText(srm.Confined)
	switch srm.Diagnosis {
	case Timeouts:
		srm.Finding, srm.Effect, srm.Advice = m.finishFinding(), m.survivorEffect(srm.Bent), m.timeoutAdvice()
	case Errors:
		srm.Finding = strings.TrimSpace(m.finishFinding() + " " + m.suspect.errorsText())
		srm.Effect = fmt.Sprintf("A failed call says nothing of how long its answer would have taken, and the hardest calls may be the ones that fail. "+
			"So %s's percentiles may be too low, and its upper limits count the extra failures as its slowest calls.", m.suspect.name)
		srm.Advice = fmt.Sprintf("Export %s's failed calls, and look for a rate limit, a prompt past the context window, "+
			"a parameter that its model rejects or an answer that the provider stops. Fix that before comparing speed.", m.suspect.name)
	case UnloggedTimeouts:
		srm.Finding = fmt.Sprintf("%s Its finished calls stop at a ceiling of about %s in %s, so about %s calls probably timed out and were never recorded.",
			m.countFinding(), phrase.Millis(srm.Missing.Ceiling), phrase.MetricLabel(srm.Missing.Metric), phrase.Roughly(srm.Missing.Calls))
		srm.Effect = a.restoredEffect(srm.Missing)
		srm.Advice = "Record each call when it starts: send it through the proxy, or post it to the starts endpoint. Failing that, log calls that time out. Then run the experiment again."
	case Assignment:
		srm.Finding, srm.Advice = a.assignmentFinding()
		srm.Effect = "The arms no longer hold the same kinds of user and call, so a gap between them may come from who is missing and not from the variant."
	}
	for _, name := range srm.Others {
		srm.Finding += " Also, " + a.arm(name).unfinishedText() + "."
	}
}

func (m *mismatch) finishFinding() string {
	return fmt.Sprintf("%s, against %s in %s.", m.suspect.unfinishedText(), phrase.Share(m.against.unfinished.Value), m.against.name)
}

func (s *armData) unfinishedText() string {
	var ways []string
	for _, way := range []struct {
		calls int64
		text  string
	}{{s.calls.Timeout, "timed out"}, {s.calls.Abandoned, "abandoned"}, {s.calls.Error, "failed"}, {s.calls.Lost, "lost"}, {s.stuck, "still running long after the rest"}} {
		if way.calls > 0 {
			ways = append(ways, phrase.Count(way.calls)+" "+way.text)
		}
	}
	return fmt.Sprintf("%s leaves %s of its calls unfinished (%s)", s.name, phrase.Share(s.unfinished.Value), phrase.List(ways))
}

// errorsText names the commonest causes of the arm's errors, if any is known.
func (s *armData) errorsText() string {
	causes := s.summary.Errors[:min(len(s.summary.Errors), 5)]
	if len(causes) == 0 {
		return ""
	}
	text := fmt.Sprintf("%s has %s: %s.", s.name, phrase.Counted(s.calls.Error, "error"), listOf(causes, func(c ErrorCause) string {
		return phrase.Count(c.Calls) + " with " + c.label()
	}))
	if slices.ContainsFunc(causes, func(c ErrorCause) bool { return c.FinishReason != "" }) {
		text += " If a finish reason means success, list it in the provider's ok_finish_reasons."
	}
	return text
}

func (m *mismatch) timeoutAdvice() string {
	timedOut := m.excess(func(s *armData) int64 { return s.calls.Timeout })
	abandoned := m.excess(func(s *armData) int64 { return s.calls.Abandoned })
	lost := m.excess(func(s *armData) int64 { return s.calls.Lost })
	stuck := m.excess(func(s *armData) int64 { return s.stuck })
	switch max(timedOut, abandoned, lost, stuck) {
	case stuck:
		return fmt.Sprintf("%s's calls hang. Check its provider, and set a first-token or idle timeout so that users are not kept waiting.", m.suspect.name)
	case timedOut:
		return fmt.Sprintf("Look at what %s's timed-out calls share, by tag or by prompt length. Cap its output, or raise the timeout to see how slow they really are.", m.suspect.name)
	case abandoned:
		return fmt.Sprintf("Callers give up on %s more often. If they do so at one fixed time it is the app's own timeout; otherwise users are leaving. Treat both as slowness.", m.suspect.name)
	}
	return fmt.Sprintf("%s's lost calls started and no end was reported. Check that the app records calls that time out or throw, and that nothing crashes on this arm.", m.suspect.name)
}

func (m *mismatch) onsetText(c *Confinement) string {
	const change = "It %s at about %s: %s's %s goes from %s to %s."
	switch what := either(m.counts == nil, "unfinished share", "share of calls"); {
	case c == nil:
		return ""
	case !c.Since.IsZero():
		return fmt.Sprintf(change, "begins", phrase.Moment(c.Since), m.suspect.name, what, phrase.Share(c.Outside), phrase.Share(c.Inside))
	case !c.Until.IsZero():
		return fmt.Sprintf(change, "ends", phrase.Moment(c.Until), m.suspect.name, what, phrase.Share(c.Inside), phrase.Share(c.Outside))
	}
	return fmt.Sprintf("It lies where %s is %s: %s has %s of the calls there, and %s elsewhere.", c.Tag, c.Value, m.suspect.name, phrase.Share(c.Inside), phrase.Share(c.Outside))
}

// survivorEffect sets what finished calls alone would claim beside what all calls show.
func (m *mismatch) survivorEffect(measure arms.Measure) string {
	if own, ok := m.suspect.percentile(measure); ok {
		theirs, _ := m.against.percentile(measure)
		return fmt.Sprintf("Finished calls alone would have called %s %s %s at %s: %s against %s. With the unfinished calls counted, it is %s against %s.",
			m.suspect.name, claimText(own.finishedOnly/theirs.finishedOnly), m.against.name, phrase.MeasureLabel(measure),
			phrase.Amount(measure.Metric, own.finishedOnly), phrase.Amount(measure.Metric, theirs.finishedOnly),
			m.suspect.valueText(measure), m.against.valueText(measure))
	}
	if m.suspect.calls.OK == 0 {
		return fmt.Sprintf("No call in %s finished, so finished calls alone would not show it at all.", m.suspect.name)
	}
	return fmt.Sprintf("Finished calls alone would hide this, and flatter %s if the calls it drops are its slowest. "+
		"Here a call that was cut short counts as taking at least as long as it ran, and extra lost calls raise the upper limits.", m.suspect.name)
}

func claimText(ratio float64) string {
	if math.Abs(ratio-1) < 0.005 {
		return "as fast as"
	}
	return phrase.Percent(math.Abs(ratio-1)) + either(ratio < 1, " faster than", " slower than")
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
	if m.counts.Name == "calls" && a.splitEffect() > 1 {
		finding += " The units are in balance, so either calls are missing or its units make fewer."
		advice += " If one request takes several calls, give them the same turn id."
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
