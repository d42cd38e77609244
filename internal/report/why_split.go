package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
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
	CauseCalls:      "number of calls",
	CauseCallTime:   "time of each call",
	CauseTools:      "the app's tools",
	CauseRetries:    "retries",
}

// cause is a part of a gap before it is worded.
type cause struct {
	name Cause
	stats.PlusMinus
}

// divideGap divides the gap in mean total time. It is empty unless both arms have finished calls.
func (c contrast) divideGap() []cause {
	finished := c.gap(tally.TotalTime)
	if known(finished) == nil {
		return nil
	}
	var causes []cause
	rest := finished
	add := func(name Cause, part stats.Figure, from tally.Quantity) {
		causes = append(causes, cause{name, c.estimate(part, from)})
		rest = rest.Minus(part)
	}
	switch {
	case c.ofTurns():
		c.divideTurn(add)
	case c.streamed() && c.coverage(tally.Written, tally.WritingTime) >= nearlyAll && known(c.gap(tally.Pace)) != nil:
		add(CauseWaiting, c.gap(tally.WaitingTime), tally.WaitingTime)
		add(CauseLength, c.lengthPart, tally.Written)
		add(CauseSpeed, c.gap(tally.WritingTime).Minus(c.lengthPart), tally.Written)
	case c.streamed():
		add(CauseWaiting, c.gap(tally.WaitingTime), tally.WaitingTime)
		add(CauseWriting, c.gap(tally.WritingTime), tally.WritingTime)
	case c.arm.fitsLength() && c.control.fitsLength():
		add(CauseLength, c.fittedLengthPart, tally.OutputLength)
	}
	if len(causes) == 0 || math.Abs(rest.Value()) > 1e-6 {
		add(CauseOther, rest, tally.TotalTime)
	}
	unfinished := stats.Figure(c.arm.unfinishedExcess).Minus(c.control.unfinishedExcess)
	if math.Abs(unfinished.Value()) > c.noticeableTime()/10 {
		add(CauseUnfinished, unfinished, tally.TotalTime)
	}
	return causes
}

// coverage returns the share of calls with one quantity that also have another, in the arm where it is least.
func (c contrast) coverage(some, all tally.Quantity) float64 {
	return min(c.arm.callsWith(some)/c.arm.callsWith(all), c.control.callsWith(some)/c.control.callsWith(all))
}

func (c contrast) streamed() bool { return c.coverage(tally.WaitingTime, tally.TotalTime) >= 0.5 }

func (c contrast) noticeableTime() float64 {
	return noticeable * c.control.mean(tally.TotalTime).Value()
}

// lengthPart prices the extra tokens at the mean of the arms' paces, which
// shares the joint effect of length and speed evenly between them.
func (c contrast) lengthPart(without int) float64 {
	pace := (c.arm.mean(tally.Pace)(without) + c.control.mean(tally.Pace)(without)) / 2
	return c.gap(tally.Written)(without) * pace
}

// fitsLength reports whether calls that were not streamed show what a token costs.
func (s *armData) fitsLength() bool {
	return s.Detail.Length.X.All().Base >= nearlyAll*s.callsWith(tally.TotalTime) && s.Detail.Length.Slope(stats.NoGroup) > 0
}

func (c contrast) fittedLengthPart(without int) float64 {
	arm, control := &c.arm.Detail.Length, &c.control.Detail.Length
	return meanOf(arm.X).Minus(meanOf(control.X))(without) * meanSlope(arm, control)(without)
}

// unfinishedExcess is what unfinished calls add to the mean total time. A call
// that was cut early is no quick one, so they count as no less than the mean.
func (s *armData) unfinishedExcess(without int) float64 {
	finished := s.Detail.Of(tally.TotalTime).Without(without)
	excess, calls := 0.0, finished.Base
	for _, q := range []tally.Quantity{tally.TimedOutTime, tally.CutShortTime} {
		cut := s.Detail.Of(q).Without(without)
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
		split.Gap += c.Value
		split.Parts = append(split.Parts, Part{Cause: c.name, Label: causeLabels[c.name], Value: c.Value, Low: finite(c.Low()), High: finite(c.High())})
	}
	return split
}

// shownCauses returns the named causes that the calls show, the largest first.
func (c contrast) shownCauses() []cause {
	shown := slices.DeleteFunc(slices.Clone(c.causes), func(part cause) bool { return part.name == CauseOther || !part.Shown(c.noticeableTime()) })
	slices.SortStableFunc(shown, func(a, b cause) int { return cmp.Compare(math.Abs(b.Value), math.Abs(a.Value)) })
	return shown
}

func (c contrast) splitFinding() *Finding {
	f := c.means(TopicSplit, tally.TotalTime)
	for _, part := range c.shownCauses() {
		f.Differs, f.Names = true, append(f.Names, string(part.name))
	}
	if !f.Differs {
		return nil
	}
	return f
}
