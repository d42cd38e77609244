package report

import (
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// ofTurns reports whether enough of a turn lies beyond one call to explain a gap.
// An app of plain calls with a rare retry is better served by the split of a call.
func (c contrast) ofTurns() bool {
	for _, s := range []*armData{c.arm, c.control} {
		beyond := s.mean(tally.TotalTime).Value() - s.timeOfEach(stats.NoGroup)
		if s.Arm != s.calls && beyond >= c.noticeableTime() {
			return true
		}
	}
	return false
}

// perCall returns the contrast of single calls, for what a sum over a turn would misstate.
func (c contrast) perCall() contrast {
	if c.arm.Arm == c.arm.calls && c.control.Arm == c.control.calls {
		return c
	}
	arm, control := *c.arm, *c.control
	arm.Arm, control.Arm = arm.calls, control.calls
	c.arm, c.control, c.noun = &arm, &control, "call"
	c.causes = c.divideGap()
	return c
}

// timeOfEach is the mean time of a finished turn's calls that did not fail.
func (s *armData) timeOfEach(without int) float64 {
	return s.mean(tally.CallTime)(without) / s.mean(tally.Rounds)(without)
}

// roundsPart prices the extra calls at the mean of the arms' times for one, which
// shares the joint effect of their number and their time evenly between the two.
func (c contrast) roundsPart(without int) float64 {
	return c.gap(tally.Rounds)(without) * (c.arm.timeOfEach(without) + c.control.timeOfEach(without)) / 2
}

func (c contrast) divideTurn(add func(Cause, stats.Figure, tally.Quantity)) {
	addIfAny := func(name Cause, q tally.Quantity) {
		if c.arm.mean(q).Value()+c.control.mean(q).Value() > 0 {
			add(name, c.gap(q), q)
		}
	}
	add(CauseCalls, c.roundsPart, tally.Rounds)
	add(CauseCallTime, c.gap(tally.CallTime).Minus(c.roundsPart), tally.CallTime)
	addIfAny(CauseTools, tally.ToolTime)
	addIfAny(CauseRetries, tally.RetryTime)
}

func (c contrast) turnCauseText(part cause, effect string) string {
	more := part.Value > 0
	switch part.name {
	case CauseCalls:
		return "making " + either(more, "more", "fewer") + " calls (" + c.against(tally.Rounds, phrase.Number, " a turn") + ")" + effect
	case CauseCallTime:
		return either(more, "more", "less") + " time in each call (" + phrase.Millis(c.arm.timeOfEach(stats.NoGroup)) +
			" against " + phrase.Millis(c.control.timeOfEach(stats.NoGroup)) + ")" + effect
	case CauseTools:
		return either(more, "more", "less") + " time in the app's tools" + effect
	}
	return either(more, "more", "less") + " time in retries" + effect
}
