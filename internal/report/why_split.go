package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

const (
	// nearlyAll is the share of calls that must have a fact for it to divide a gap.
	nearlyAll = 0.9
	// noticeable is the share of control's mean time below which a part goes unmentioned.
	noticeable = 0.02
)

var causeLabels = map[Cause]string{
	CauseWaiting:    "waiting for the first token",
	CauseLength:     "output length",
	CauseSpeed:      "token speed",
	CauseWriting:    "writing the answer",
	CauseOther:      "other causes",
	CauseUnfinished: "unfinished calls",
}

// cause is a part of a gap before it is worded.
type cause struct {
	name Cause
	estimate
}

// causes divides the gap in mean total time. It is empty unless both arms have finished calls.
func (c contrast) causes() []cause {
	finished := c.gap(tally.TotalTime)
	if finished.known() == nil {
		return nil
	}
	var causes []cause
	rest := finished
	add := func(name Cause, part figure, from tally.Quantity) {
		causes = append(causes, cause{name, c.estimate(part, from)})
		rest = rest.minus(part)
	}
	switch {
	case c.streamed() && c.coverage(tally.Written, tally.WritingTime) >= nearlyAll && c.gap(tally.Pace).known() != nil:
		add(CauseWaiting, c.gap(tally.WaitingTime), tally.WaitingTime)
		add(CauseLength, c.lengthPart, tally.Written)
		add(CauseSpeed, c.gap(tally.WritingTime).minus(c.lengthPart), tally.Written)
	case c.streamed():
		add(CauseWaiting, c.gap(tally.WaitingTime), tally.WaitingTime)
		add(CauseWriting, c.gap(tally.WritingTime), tally.WritingTime)
	case c.arm.fitsLength() && c.control.fitsLength():
		add(CauseLength, c.fittedLengthPart, tally.OutputLength)
	}
	if len(causes) == 0 || math.Abs(rest.value()) > 1e-6 {
		add(CauseOther, rest, tally.TotalTime)
	}
	unfinished := figure(c.arm.unfinishedExcess).minus(c.control.unfinishedExcess)
	if math.Abs(unfinished.value()) > c.noticeableTime()/10 {
		add(CauseUnfinished, unfinished, tally.TotalTime)
	}
	return causes
}

// coverage returns the share of calls with one quantity that also have another, in the arm where it is least.
func (c contrast) coverage(some, all tally.Quantity) float64 {
	return min(c.arm.calls(some)/c.arm.calls(all), c.control.calls(some)/c.control.calls(all))
}

func (c contrast) streamed() bool { return c.coverage(tally.WaitingTime, tally.TotalTime) >= 0.5 }

func (c contrast) noticeableTime() float64 {
	return noticeable * c.control.mean(tally.TotalTime).value()
}

// lengthPart prices the extra tokens at the mean of the arms' paces, which
// shares the joint effect of length and speed evenly between them.
func (c contrast) lengthPart(without int) float64 {
	pace := (c.arm.mean(tally.Pace)(without) + c.control.mean(tally.Pace)(without)) / 2
	return c.gap(tally.Written)(without) * pace
}

// fitsLength reports whether calls that were not streamed show what a token costs.
func (s side) fitsLength() bool {
	return s.Length.X.All().Base >= nearlyAll*s.calls(tally.TotalTime) && s.Length.Slope(tally.NoGroup) > 0
}

func (c contrast) fittedLengthPart(without int) float64 {
	pace := (c.arm.Length.Slope(without) + c.control.Length.Slope(without)) / 2
	return meanOf(c.arm.Length.X).minus(meanOf(c.control.Length.X))(without) * pace
}

// unfinishedExcess is what unfinished calls add to the mean total time. A call
// that was cut early is no quick one, so they count as no less than the mean.
func (s side) unfinishedExcess(without int) float64 {
	finished := s.Of(tally.TotalTime).Without(without)
	excess, calls := 0.0, finished.Base
	for _, q := range []tally.Quantity{tally.TimedOutTime, tally.CutShortTime} {
		cut := s.Of(q).Without(without)
		excess += max(cut.Sum-cut.Base*finished.Value(), 0)
		calls += cut.Base
	}
	return excess / calls
}

// splitOf returns nil when the causes divide nothing.
func splitOf(causes []cause) *Split {
	if len(causes) < 2 {
		return nil
	}
	split := new(Split)
	for _, c := range causes {
		limits := c.interval()
		split.Gap += c.value
		split.Parts = append(split.Parts, Part{Cause: c.name, Label: causeLabels[c.name], Value: c.value, Low: limits.Low, High: limits.High})
	}
	return split
}

// splitFinding names the causes that the calls show, the largest first.
func (c contrast) splitFinding(causes []cause) string {
	causes = slices.DeleteFunc(slices.Clone(causes), func(part cause) bool { return !part.shown(c.noticeableTime()) })
	slices.SortStableFunc(causes, func(a, b cause) int { return cmp.Compare(math.Abs(b.value), math.Abs(a.value)) })
	var reasons []string
	var unfinished float64
	for _, part := range causes {
		if part.name == CauseUnfinished {
			unfinished = part.value
		} else if part.name != CauseOther {
			reasons = append(reasons, c.reason(part))
		}
	}
	finished := c.estimate(c.gap(tally.TotalTime), tally.TotalTime)
	var text string
	switch {
	case unfinished != 0:
		text = fmt.Sprintf("Counting unfinished calls for as long as they ran, a call takes on average %s in %s than in %s. "+
			"Finished calls alone, which leave out the slowest, take %s", moreOrLess(finished.value+unfinished), c.arm.name, c.control.name, moreOrLess(finished.value))
	case len(reasons) == 0:
		return ""
	case finished.shown(0):
		text = fmt.Sprintf("On average, a finished call takes %s in %s than in %s", moreOrLess(finished.value), c.arm.name, c.control.name)
	default:
		text = fmt.Sprintf("On average, finished calls show no clear gap overall, but in %s", c.arm.name)
		return text + " " + phrase.List(reasons) + "."
	}
	if len(reasons) > 0 {
		text += ": " + phrase.List(reasons)
	}
	return text + "."
}

func (c contrast) reason(part cause) string {
	effect := either(part.value > 0, " adds ", " saves ") + phrase.Millis(math.Abs(part.value))
	switch part.name {
	case CauseLength:
		return either(part.value > 0, "longer", "shorter") + " output (" + c.lengths() + ")" + effect
	case CauseSpeed:
		return either(part.value > 0, "slower", "faster") + " writing (" + c.against(tally.Pace, phrase.Millis, " a token") + ")" + effect
	case CauseWaiting:
		return either(part.value > 0, "a later", "an earlier") + " first token" + effect
	}
	return "the time after the first token" + effect
}

// lengths gives the tokens that the length part prices. In a stream, hidden reasoning is part of the wait.
func (c contrast) lengths() string {
	if c.streamed() {
		return c.against(tally.Written, func(afterFirst float64) string { return phrase.Tokens(afterFirst + 1) }, " tokens")
	}
	return c.against(tally.OutputLength, phrase.Tokens, " tokens")
}

func moreOrLess(ms float64) string {
	return phrase.Millis(math.Abs(ms)) + either(ms > 0, " more", " less")
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
