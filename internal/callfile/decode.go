package callfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/tailgate-ab/tailgate/arms"
)

// A step sets one field of the plan's call from a row.
type step struct {
	name string // of the column
	run  func(cells []string) error
}

func (p *plan) addStep(f field) {
	terms := p.terms[f.name]
	if terms == nil {
		return
	}
	var names []string
	for _, t := range terms {
		if names = append(names, t.name); isTime(f.name) && !strings.HasSuffix(t.name, "("+t.unit+")") {
			names[len(names)-1] += " (" + cmp.Or(t.unit, "unit in each cell") + ")"
		}
	}
	p.describe(f.name, strings.Join(names, " + "))
	if f.name != "tags" {
		p.steps = append(p.steps, step{terms[0].name, p.reader(f, terms)})
	}
}

func (p *plan) reader(f field, terms []term) func(cells []string) error {
	t := &terms[0]
	switch v := f.value.(type) {
	case *amount:
		return p.sumReader(terms, isTime(f.name), (*arms.Maybe[float64])(v))
	case *count:
		return p.countReader(f.name, terms, v)
	case *moment:
		return func(cells []string) (err error) {
			if cell := t.of(cells); !isNull(cell) {
				*(*time.Time)(v), err = p.moments.parse(cell, t.unit)
			}
			return err
		}
	case *label:
		mayBeNull := !p.export && f.name != "arm" // "none" is a fine name for an arm
		return func(cells []string) error {
			if cell := t.of(cells); !mayBeNull || !isNull(cell) {
				*v = label(p.clean(cell))
			}
			return nil
		}
	}
	return func(cells []string) error {
		if cell := t.of(cells); !isNull(cell) {
			return f.set(cell)
		}
		return nil
	}
}

// clean returns a cell's text as it was meant.
func (p *plan) clean(cell string) string {
	if p.own && p.separator != 0 {
		cell = unguard(cell)
	}
	if p.export {
		return cell
	}
	return norm.NFC.String(strings.TrimSpace(cell))
}

// sumReader leaves the sum unknown when any term is.
func (p *plan) sumReader(terms []term, isTime bool, sum *arms.Maybe[float64]) func(cells []string) error {
	scales := make([]float64, len(terms))
	for i, t := range terms {
		scales[i] = timeUnits[t.unit]
	}
	return func(cells []string) error {
		*sum = arms.Maybe[float64]{}
		total := 0.0
		for i := range terms {
			cell := terms[i].of(cells)
			if isNull(cell) {
				return nil
			}
			number, unit, err := p.numbers.parse(cell)
			if err == nil && isTime {
				number, err = toMilliseconds(number, unit, scales[i])
			} else if err == nil && unit != "" && unit != "tokens" {
				err = fmt.Errorf("%.40q is not a number", cell)
			}
			if err != nil {
				return err
			}
			total += number
		}
		*sum = arms.Some(total)
		return nil
	}
}

func toMilliseconds(number float64, ownUnit string, scale float64) (float64, error) {
	if ownUnit != "" {
		if scale = timeUnits[ownUnit]; scale == 0 {
			return 0, fmt.Errorf("%.20q is not a unit of time", ownUnit)
		}
	}
	switch scale {
	case 0:
		return 0, &unsettled{fmt.Sprintf("%g has no unit of time: add --time-unit s or --time-unit ms", number)}
	case 1:
		return number, nil
	}
	return math.Round(number*scale*1e6) / 1e6, nil // without the noise that scaling leaves
}

func (p *plan) countReader(field string, terms []term, v *count) func(cells []string) error {
	var sum arms.Maybe[float64]
	read := p.sumReader(terms, false, &sum)
	// A log's status column may also hold words, which its ending deals with.
	lenient := field == "status" && !p.export
	return func(cells []string) error {
		err := read(cells)
		switch {
		case lenient && (err != nil || sum.Value <= 0):
			return nil
		case sum.Value != math.Trunc(sum.Value) || math.Abs(sum.Value) > 1e15:
			return fmt.Errorf("%g is not a count", sum.Value)
		}
		*v = count{Value: int64(sum.Value), Known: sum.Known}
		return err
	}
}

// fill sets the plan's call from a row, but for its ending and tags.
func (p *plan) fill(cells []string) error {
	p.call, p.endedAt, p.firstTokenAt = arms.Call{}, time.Time{}, time.Time{}
	for i := range p.steps {
		if err := p.steps[i].run(cells); err != nil {
			return fmt.Errorf("%s: %w", p.steps[i].name, err)
		}
	}
	return nil
}

func (p *plan) decode(r *row) (err error) {
	if err := p.fill(r.cells); err != nil {
		return err
	}
	c := &p.call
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
	if c.Ending == arms.OK && !c.TTFT.Known && !c.FirstAnswer.Known && !c.Total.Known && !c.E2E.Known {
		return p.untimed()
	}
	return nil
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
	c.Streamed = c.Streamed || c.TTFT.Known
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
