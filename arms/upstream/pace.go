package upstream

import (
	"cmp"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// pace holds when a call's tokens came. A time of zero means not yet.
type pace struct {
	first, firstText, firstToolCall, last time.Duration
	stall                                 time.Duration
	chunks                                int
	// all is the time in which tokens streamed, and answering the part without reasoning.
	all, answering streaming
	wasAnswering   bool
}

// streaming sums runs of tokens. The wait for the first token of a run is no part of it.
type streaming struct {
	time time.Duration
	runs int64
}

func (s *streaming) add(gap time.Duration, continues bool) {
	if continues {
		s.time += gap
	} else {
		s.runs++
	}
}

// add notes an event with tokens, and reports whether it moved the first token or answer.
func (p *pace) add(step dialect.Step, at time.Duration) (isNews bool) {
	isFirst, answer := p.chunks == 0, p.firstAnswer()
	if p.chunks++; isFirst {
		p.first, p.last = at, at
	}
	if step.Retracts {
		p.firstText, p.answering, p.wasAnswering = 0, streaming{}, false
	}
	if step.Token == dialect.Text {
		p.firstText = cmp.Or(p.firstText, at)
	}
	if step.Token == dialect.ToolCall {
		p.firstToolCall = cmp.Or(p.firstToolCall, at)
	}
	gap, answering := at-p.last, step.Token > dialect.Reasoning
	if p.all.add(gap, !isFirst && !step.Resumed); answering {
		p.answering.add(gap, p.wasAnswering && !step.Resumed)
	}
	p.stall, p.last, p.wasAnswering = max(p.stall, gap), at, answering
	return isFirst || p.firstAnswer() != answer
}

// firstAnswer takes a call to one of the app's tools for the answer only in a reply with no text.
func (p *pace) firstAnswer() time.Duration { return cmp.Or(p.firstText, p.firstToolCall) }

func (p *pace) fill(c *arms.Call) {
	c.TTFT, c.FirstAnswer = timeOf(p.first), timeOf(p.firstAnswer())
	if p.chunks > 1 {
		c.Stall = arms.Milliseconds(p.stall)
	}
}

func timeOf(at time.Duration) arms.Maybe[float64] {
	if at == 0 {
		return arms.Maybe[float64]{}
	}
	return arms.Milliseconds(at)
}

// itl divides streaming time by the tokens that streamed in it. Work that is not
// streamed, such as hidden reasoning or a search, is left out of both.
func (p *pace) itl(tokens int64, withReasoning bool) arms.Maybe[float64] {
	streamed := p.answering
	if withReasoning {
		streamed = p.all
	}
	if tokens -= streamed.runs; tokens < 1 || streamed.time == 0 {
		return arms.Maybe[float64]{}
	}
	return arms.Milliseconds(streamed.time / time.Duration(tokens))
}
