package tally

import "github.com/tailgate-ab/tailgate/arms"

// kind says what a call's value means for a metric.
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

// reading is what one call says about one metric.
type reading struct {
	arms.Maybe[float64]
	kind kind
}

// read applies a metric's censoring to a call. Arms, timelines and pairs all go through it.
func read(c *arms.Call, metric *arms.MetricSpec) reading {
	own, rule := metric.Of(c), metric.Censoring
	switch {
	case c.Ending == arms.OK:
		if rule == arms.UntilFirstAnswer && !own.Known && c.TTFT.Known && !c.FirstAnswer.Known && watched(c) {
			// The model reasoned until its token cap, and the user saw nothing.
			return reading{c.Total, censoredAt}
		}
		return reading{own, finishedAt}
	case rule == arms.FinishedOnly:
		return reading{}
	case rule == arms.UntilEnd, rule == arms.UntilShown:
		return readEnd(c, rule, own)
	case own.Known || rule == arms.Uncensored || !cutShort(c):
		return reading{own, reachedAt}
	default:
		return readWait(c, rule)
	}
}

// readEnd reads an unfinished call for a metric that lasts to its end or beyond.
func readEnd(c *arms.Call, rule arms.Censoring, own arms.Maybe[float64]) reading {
	switch {
	case !cutShort(c):
		return reading{}
	case rule == arms.UntilEnd:
		own = leastTotal(c)
	case c.Total.Known:
		own.Value += ranFor(c) - c.Total.Value
	}
	return reading{own, cutKind(c)}
}

// readWait reads a call that was cut short with no time for its first token or answer.
func readWait(c *arms.Call, rule arms.Censoring) reading {
	came := c.FirstAnswer.Known || rule == arms.UntilFirstToken && c.TTFT.Known
	// An app reports the first token with the call's end, so until then it may well have come.
	unreported := c.Ending == arms.Running && !watched(c)
	if came || unreported || watched(c) && !c.Streamed {
		return reading{}
	}
	r := reading{timeRun(c), cutKind(c)}
	// Of another's calls, only a stream is sure to have had a first token timed.
	if r.kind == censoredAt && !watched(c) && (rule == arms.UntilFirstAnswer || !c.Streamed) {
		r.kind = presumedAt
	}
	return r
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

// leastTotal returns what the total time of a call that was cut short exceeds.
func leastTotal(c *arms.Call) arms.Maybe[float64] {
	return arms.Maybe[float64]{Value: ranFor(c), Known: c.Total.Known || c.Ending == arms.Timeout}
}

// ranFor is leastTotal's value.
func ranFor(c *arms.Call) float64 {
	if cutKind(c) == hungAt {
		return max(c.Total.Value, c.Timeout.Value)
	}
	return c.Total.Or(c.Timeout).Value
}

// Presumed counts the calls that were cut short, and may or may not have had the metric.
func (a *Arm) Presumed(metric arms.Metric) int64 { return a.readingsOf(metric)[presumedAt].calls }

// CutShortAfter counts the calls that were cut short, or are running, past that value of the metric.
func (a *Arm) CutShortAfter(metric arms.Metric, value float64) (calls int64) {
	for _, b := range a.readingsOf(metric)[censoredAt].filledBins() {
		if valueOf(b.largest) > value {
			calls += b.calls
		}
	}
	return calls
}
