package upstream

import (
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// pace holds when a call's tokens came. A time of zero means not yet.
type pace struct {
	first, firstAnswer, last time.Duration
	stall                    time.Duration
	chunks                   int
	reasoned                 bool
}

// add notes an event with tokens, and reports whether it was a first of either kind.
func (p *pace) add(token dialect.Token, at time.Duration) (isFirst bool) {
	if p.chunks++; p.first == 0 {
		p.first, p.last, isFirst = at, at, true
	}
	if token == dialect.Answer && p.firstAnswer == 0 {
		p.firstAnswer, isFirst = at, true
	}
	p.stall, p.last = max(p.stall, at-p.last), at
	p.reasoned = p.reasoned || token == dialect.Reasoning
	return isFirst
}

func (p *pace) fill(c *arms.Call) {
	if p.first > 0 {
		c.TTFT = arms.Milliseconds(p.first)
	}
	if p.firstAnswer > 0 {
		c.FirstAnswer = arms.Milliseconds(p.firstAnswer)
	}
	if p.chunks > 1 {
		c.Stall = arms.Milliseconds(p.stall)
	}
}

// itl divides streaming time by the tokens that streamed in it, after the first.
// Only Chat servers stream reasoning as it is billed. Where it is hidden or
// summarised, its tokens and its time are both left out.
func (p *pace) itl(c *arms.Call, d dialect.Dialect, choices int) arms.Maybe[float64] {
	from, tokens := p.first, c.OutputTokens.Value
	if c.ReasoningTokens.Value > 0 && (!p.reasoned || d != dialect.Chat) {
		from, tokens = p.firstAnswer, tokens-c.ReasoningTokens.Value
	}
	if tokens /= int64(choices); tokens < 2 || from == 0 || p.last == from {
		return arms.Maybe[float64]{}
	}
	return arms.Milliseconds((p.last - from) / time.Duration(tokens-1))
}
