package callfile

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// fill sets the plan's call from a row, but for its ending and tags.
func (p *plan) fill(cells []string) error {
	p.call, p.endedAt, p.firstTokenAt = arms.Call{}, time.Time{}, time.Time{}
	for i := range p.steps {
		s := &p.steps[i]
		if s.index >= len(cells) || cells[s.index] == "" {
			continue
		}
		if err := s.run(cells); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func (p *plan) decode(r *row) (err error) {
	if err := p.fill(r.cells); err != nil {
		return err
	}
	c := &p.call
	if c.Arm == "" && p.terms["arm"] != nil && p.terms["total"] != nil && !timed(c) {
		return fmt.Errorf("the row has no arm and no time: if it is not a call, add --where '%s!='", p.terms["arm"][0].name)
	}
	if c.Ending, err = p.endingOf(r); err != nil {
		return err
	}
	if p.export {
		return nil
	}
	if c.Ending == arms.OK {
		c.Ending = cutShort(c)
	}
	c.Source = cmp.Or(c.Source, arms.FromFile)
	p.complete(c)
	if c.Ending == arms.OK && !timed(c) {
		return p.untimed()
	}
	return nil
}

func timed(c *arms.Call) bool {
	return c.TTFT.Known || c.FirstAnswer.Known || c.Total.Known || c.E2E.Known
}

// survey learns from the finished calls among the first rows what the others would have had.
func (p *plan) survey() {
	var finished, withToken, withTotal int
	for i := range p.sample {
		if r := &p.sample[i]; r.err == nil && p.keeps(r.cells) && p.decode(r) == nil && p.call.Ending == arms.OK {
			finished++
			if p.call.TTFT.Known {
				withToken++
			}
			if p.call.Total.Known {
				withTotal++
			}
		}
	}
	p.streams, p.hasTotals = finished > 0 && withToken == finished && p.terms["streamed"] == nil, withTotal > 0
}

// cutShort finds the failures that only a call's own fields show.
func cutShort(c *arms.Call) arms.Ending {
	switch {
	case c.Deadline != "" || strings.EqualFold(c.FinishReason, "timeout"):
		return arms.Timeout
	case strings.EqualFold(c.FinishReason, "error"):
		return arms.Error
	case strings.EqualFold(c.FinishReason, "abort"):
		return arms.Abandoned
	}
	return arms.OK
}

// complete drops the stand-ins that logs write for what they did not measure,
// and works out the times that follow from others.
func (p *plan) complete(c *arms.Call) {
	if c.TTFT.Value == 0 {
		c.TTFT.Known = false
	}
	if c.Ending != arms.OK {
		for _, ms := range []*arms.Maybe[float64]{&c.TTFT, &c.FirstAnswer, &c.ITL, &c.Stall, &c.Total, &c.E2E} {
			if ms.Value <= 0 {
				*ms = arms.Maybe[float64]{}
			}
		}
		for _, tokens := range []*arms.Maybe[int64]{&c.InputTokens, &c.OutputTokens} {
			if tokens.Value < 0 {
				*tokens = arms.Maybe[int64]{}
			}
		}
	}
	if !c.StartedAt.IsZero() && !p.endedAt.IsZero() {
		c.Total = c.Total.Or(arms.Milliseconds(p.endedAt.Sub(c.StartedAt)))
	}
	// LiteLLM writes the end as the first token of a call that was not streamed.
	if !c.StartedAt.IsZero() && !p.firstTokenAt.IsZero() && !p.firstTokenAt.Equal(p.endedAt) {
		c.TTFT = c.TTFT.Or(arms.Milliseconds(p.firstTokenAt.Sub(c.StartedAt)))
	}
	if c.Ending == arms.Timeout && c.Deadline == "" {
		c.Total = c.Total.Or(c.Timeout)
	}
	c.Streamed = c.Streamed || c.TTFT.Known || p.streams && c.Ending == arms.Timeout
	if streaming := c.Total.Value - c.TTFT.Value; !p.own && c.Ending == arms.OK && c.TTFT.Known && streaming > 0 && c.OutputTokens.Value > 1 {
		c.ITL = c.ITL.Or(arms.Some(streaming / float64(c.OutputTokens.Value-1)))
	}
}

func (p *plan) untimed() error {
	for _, field := range []string{"total", "ttft"} {
		if terms := p.terms[field]; terms != nil {
			return fmt.Errorf("the call has no time, and nothing says that it failed: if such calls timed out, add --ending 'timeout:%s='", terms[0].name)
		}
	}
	return errors.New("the call has no time, and nothing says that it failed (see --ending)")
}
