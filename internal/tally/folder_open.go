package tally

import (
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// TurnWindow is how many other calls of turns may come between two calls of one.
const TurnWindow = 50_000

// openCalls holds the calls whose turns may yet gain others. To bound its memory, it
// gives up the turns that none of the last TurnWindow calls belongs to.
type openCalls struct {
	calls []*arms.Call // in the order that they came
	kept  int          // by the last release

	released  map[uint64]span // when another call would have joined, by turn key
	scattered bool
}

func (o *openCalls) add(c *arms.Call, gap time.Duration, fold func([]*arms.Call)) {
	if s, ok := o.released[arms.TurnKey(c.Turn, c.Unit, c.Phase)]; ok {
		_, end := c.Ends()
		o.scattered = o.scattered || end.UnixMicro() >= s.first && c.StartedAt.UnixMicro() <= s.last
	}
	if o.calls = append(o.calls, new(c.Clone())); len(o.calls) >= 2*max(TurnWindow, o.kept) {
		o.release(gap, fold)
	}
}

func (o *openCalls) release(gap time.Duration, fold func([]*arms.Call)) {
	keep := make(map[*arms.Call]bool, TurnWindow)
	for _, c := range o.calls[len(o.calls)-TurnWindow:] {
		keep[c] = true
	}
	for _, turn := range arms.Join(slices.Clone(o.calls), gap) {
		open := len(turn) < arms.MaxTurnCalls && slices.ContainsFunc(turn, func(c *arms.Call) bool { return keep[c] })
		for _, c := range turn {
			if open {
				keep[c] = true
			} else {
				delete(keep, c)
			}
		}
		if !open {
			fold(turn)
			o.remember(turn, gap)
		}
	}
	o.calls = slices.DeleteFunc(o.calls, func(c *arms.Call) bool { return !keep[c] })
	o.kept = len(o.calls)
}

func (o *openCalls) remember(turn []*arms.Call, gap time.Duration) {
	first, last := turn[0], turn[len(turn)-1]
	if first.Turn == "" || len(turn) == arms.MaxTurnCalls || last.StartedAt.Add(gap).Sub(first.StartedAt) > arms.MaxTurnTime {
		return
	}
	if o.released == nil {
		o.released = map[uint64]span{}
	}
	_, end := last.Ends()
	o.released[arms.TurnKey(first.Turn, first.Unit, first.Phase)] = span{first.StartedAt.Add(-gap).UnixMicro(), end.Add(gap).UnixMicro()}
}
