package store

import (
	"cmp"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// callState is all that is known under one call id. Its methods are the rules for
// records that come twice, late or out of order. They change no row in place.
type callState struct {
	stored, latest *row // nil if there is none
	removed        bool // by retention

	waiting        *arms.Outcome // facts that came before the call ended
	waitingChanged bool
}

// start takes a call that is running, unless it is known to have ended.
func (s *callState) start(c *arms.Call) {
	switch {
	case s.removed:
	case s.latest == nil:
		s.latest = &row{Call: *c}
		s.latest.Ending = arms.Running
		s.latest.Timeout = c.Timeout.Or(arms.Milliseconds(time.Duration(arms.DefaultTimeout)))
		if c.StartedAt.IsZero() {
			s.latest.StartedAt = time.Now()
		}
	case s.latest.Ending == arms.Running:
		if next := *s.latest; advance(&next.Call, c) {
			s.latest = &next
		}
	}
}

// advance gives an unfinished call what another look at it saw, and reports any change.
func advance(c, other *arms.Call) bool {
	before := [...]arms.Maybe[float64]{c.TTFT, c.FirstAnswer, c.Total}
	c.TTFT, c.FirstAnswer = c.TTFT.Or(other.TTFT), c.FirstAnswer.Or(other.FirstAnswer)
	if !c.Total.Known || other.Total.Value > c.Total.Value {
		c.Total = other.Total
	}
	return before != [...]arms.Maybe[float64]{c.TTFT, c.FirstAnswer, c.Total}
}

// end takes a call's record, if it is the first or replaces a lost one.
func (s *callState) end(c *arms.Call, batch int64) {
	start := s.latest
	if s.removed || start != nil && (start.final() || start.provisional && c.Ending == arms.Lost) {
		return
	}
	next := &row{Call: *c, batch: batch, provisional: c.Ending == arms.Lost}
	earlier := s.waiting
	if start != nil {
		inherit(&next.Call, &start.Call)
		if start.provisional {
			earlier = start.history.outcomesAfter(0)
		}
	}
	if earlier != nil {
		removeFacts(&next.Call, earlier)
		next = next.amended(earlier, batch)
	}
	s.latest = next
	if s.waiting != nil {
		s.waiting, s.waitingChanged = nil, true
	}
}

func inherit(c, start *arms.Call) {
	c.Phase, c.Noted, c.Preview = start.Phase, true, c.Preview || start.Preview
	c.Unit, c.Timeout, c.Tags = cmp.Or(c.Unit, start.Unit), c.Timeout.Or(start.Timeout), overlay(start.Tags, c.Tags)
	c.Flags |= start.Flags & arms.Unmatched
	c.Turn, c.RequestBytes = cmp.Or(c.Turn, start.Turn), c.RequestBytes.Or(start.RequestBytes)
	if c.StartedAt.IsZero() {
		c.StartedAt = start.StartedAt
	}
	if c.Ending == arms.Lost {
		advance(c, start)
	}
}

// addOutcome takes an outcome.
func (s *callState) addOutcome(outcome *arms.Outcome, batch int64) {
	switch {
	case s.removed:
	case s.latest != nil && s.latest.Ending != arms.Running:
		s.latest = s.latest.amended(outcome, batch)
	default:
		s.waiting = cmp.Or(s.waiting, &arms.Outcome{})
		_, changed := addFacts(s.waiting, outcome)
		s.waitingChanged = s.waitingChanged || changed
	}
}
