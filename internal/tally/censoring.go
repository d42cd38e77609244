package tally

import (
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

// The metrics, in the order of arms.Metrics.
const (
	ttftMetric = iota
	answerMetric
	itlMetric
	stallMetric
	totalMetric
	e2eMetric
	outputMetric
	inputMetric
	metricCount
)

// kind says what a call's value means for a metric. The order is stored.
type kind int

const (
	finishedAt kind = iota // the call finished, and this is its value
	reachedAt              // it got this far, and did not finish
	censoredAt             // it would have taken longer than this
	hungAt                 // as censoredAt, and it is taken to outlast every other call
	presumedAt             // as censoredAt, if it is a call that would have had the metric
	revisedAt              // takes back a presumedAt, since a tally cannot subtract
	kindCount
)

// censored reports whether the value is only a lower bound.
func (k kind) censored() bool { return k >= censoredAt }

// readings holds an arm's values of one metric, by kind.
type readings [kindCount]histogram

func (a *Arm) readingsOf(metric arms.Metric) *readings {
	return &a.metrics[slices.Index(arms.Metrics, metric)]
}

// watched reports whether Tailgate timed the call itself, so that a missing
// timing is a token that never came and not a fact left unreported.
func watched(c *arms.Call) bool { return c.Source == arms.FromProxy || c.Source == arms.FromReplay }

// cutShort reports whether the call was stopped, or read, while its answer was
// on the way. An error or a lost call says nothing of how long an answer takes.
func cutShort(c *arms.Call) bool {
	return c.Ending == arms.Timeout || c.Ending == arms.Abandoned || c.Ending == arms.Running
}

// cutKind tells a call that had stopped making progress from one that was merely
// slow. Kaplan-Meier would have the first go on like the calls still running.
//
// Logs seldom say which deadline passed. A timeout is then taken to have hung if
// its stream never began, or if nothing says how long it ran.
func cutKind(c *arms.Call) kind {
	silent := c.Ending == arms.Timeout && c.Deadline == "" && c.Streamed && !c.TTFT.Known && !c.FirstAnswer.Known
	if stalled(c) || silent || untimed(c) {
		return hungAt
	}
	return censoredAt
}

func stalled(c *arms.Call) bool {
	return c.Deadline == arms.FirstTokenDeadline || c.Deadline == arms.IdleDeadline
}

func untimed(c *arms.Call) bool {
	return c.Ending == arms.Timeout && !c.Total.Known && !c.Timeout.Known
}

// timeRun returns how long a call that was cut short had run, if that is known.
func timeRun(c *arms.Call) arms.Maybe[float64] {
	if c.Ending == arms.Timeout && !stalled(c) {
		return c.Total.Or(c.Timeout).Or(arms.Some(0.0))
	}
	return c.Total
}

// callReading is what one call says about one metric.
type callReading struct {
	arms.Maybe[float64]
	kind kind
}

// readCall returns what the call says about each metric.
func readCall(c *arms.Call) (r [metricCount]callReading) {
	reached := reachedAt
	if c.Ending == arms.OK {
		reached = finishedAt
		r[itlMetric].Maybe, r[stallMetric].Maybe = c.ITL, c.Stall
		r[totalMetric].Maybe, r[outputMetric].Maybe = c.Total, tokens(c.OutputTokens)
	}
	r[ttftMetric] = callReading{c.TTFT, reached}
	r[answerMetric] = callReading{c.FirstAnswer, reached}
	r[inputMetric] = callReading{tokens(c.InputTokens), reached}
	r[e2eMetric] = readE2E(c, c.E2E)
	switch {
	case cutShort(c):
		r[totalMetric] = callReading{leastTotal(c), cutKind(c)}
		censorWaits(c, &r[ttftMetric], &r[answerMetric])
	case c.Ending == arms.OK && c.TTFT.Known && !c.FirstAnswer.Known && watched(c):
		// The model reasoned until its token cap, and the user saw nothing.
		r[answerMetric] = callReading{c.Total, censoredAt}
	}
	return r
}

// censorWaits censors the first token and the first answer, where they had not come.
func censorWaits(c *arms.Call, token, answer *callReading) {
	if c.FirstAnswer.Known || watched(c) && !c.Streamed {
		return
	}
	certain := callReading{timeRun(c), cutKind(c)}
	*answer = certain
	if certain.kind == censoredAt && !watched(c) {
		answer.kind = presumedAt
	}
	switch {
	case c.TTFT.Known:
	case c.Streamed:
		*token = certain
	default:
		*token = *answer
	}
}

// leastTotal returns what the total time of a call that was cut short exceeds.
func leastTotal(c *arms.Call) arms.Maybe[float64] {
	return arms.Maybe[float64]{Value: ranFor(c), Known: c.Total.Known || c.Ending == arms.Timeout}
}

func readE2E(c *arms.Call, e2e arms.Maybe[float64]) callReading {
	switch {
	case c.Ending == arms.OK:
		return callReading{e2e, finishedAt}
	case !cutShort(c):
		return callReading{}
	case c.Total.Known:
		e2e.Value += ranFor(c) - c.Total.Value
	}
	return callReading{e2e, cutKind(c)}
}

func (a *Arm) addMetrics(group int, c *arms.Call) {
	all := readCall(c)
	for metric := range all {
		a.note(metric, group, all[metric])
	}
	// The app may yet report an end-to-end time. Until then the total is its floor.
	if cutShort(c) {
		a.note(e2eMetric, group, callReading{leastTotal(c), presumedAt})
		a.reviseE2E(group, c, c.E2E)
	}
}

// reviseE2E leaves the same tally whether the time came with the call or after it.
func (a *Arm) reviseE2E(group int, c *arms.Call, e2e arms.Maybe[float64]) {
	if e2e.Known && cutShort(c) {
		a.note(e2eMetric, group, callReading{leastTotal(c), revisedAt})
	}
}

func (a *Arm) note(metric, group int, r callReading) {
	if r.Known {
		a.metrics[metric][r.kind].add(ticksOf(r.Value), group)
	}
}

func tokens(count arms.Maybe[int64]) arms.Maybe[float64] {
	return arms.Maybe[float64]{Value: float64(count.Value), Known: count.Known}
}
