package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
)

// A decoder makes a call of a row, as a mapping says.
type decoder struct {
	mapping *mapping
	steps   []step
	// finished is what the finished calls of the first rows show that the others would have had.
	finished struct{ allStream, haveTotals bool }
	hasTotal bool // as a column

	call                  arms.Call
	endedAt, firstTokenAt time.Time
}

// A step is a field of the decoder's call, and its columns.
type step struct {
	index  int    // of its first column, or -1 if that is derived
	zero   string // a cell that leaves the field as it is
	field  callfile.Field
	terms  []term
	isTime bool
	asItIs bool // it is one column's number, with no sum or change of unit
}

func (d *decoder) fields() []callfile.Field {
	return append(callfile.Fields(&d.call), callfile.Field{Name: "ended_at", Moment: &d.endedAt}, callfile.Field{Name: "first_token_at", Moment: &d.firstTokenAt})
}

func newDecoder(m *mapping) *decoder {
	d := &decoder{mapping: m, hasTotal: m.terms["total"] != nil}
	for _, f := range d.fields() {
		name, isTime := strings.CutSuffix(f.Name, "_ms")
		if terms := m.terms[name]; terms != nil && name != "tags" {
			asItIs := (f.Amount != nil || f.Count != nil) && name != "status" && len(terms) == 1 && (!isTime || terms[0].scale == 1)
			d.steps = append(d.steps, step{terms[0].index, when(f.Empty == "0" || f.Empty == "false", f.Empty), f, terms, isTime, asItIs})
		}
	}
	return d
}

// set reads one field from its first cell, which is not empty.
func (d *decoder) set(s *step, cell string, cells []string) (err error) {
	f, source, style := &s.field, d.mapping.source, d.mapping.style
	if s.asItIs {
		if number, ok := style.numbers.parsePlain(cell); ok {
			return f.SetNumber(number)
		}
	}
	switch {
	case f.Text != nil && source.export:
		*f.Text = source.clean(cell)
	case isNull(cell) && f.Name != "arm": // "none" is a fine name for an arm
	case f.Text != nil:
		if digits, ok := strings.CutSuffix(cell, ".0"); ok && (f.Name == "unit" || f.Name == "id" || f.Name == "turn") && strings.Trim(digits, "0123456789") == "" {
			cell = digits // a data frame writes the id 76 as 76.0
		}
		*f.Text = source.clean(cell)
	case f.Moment != nil:
		*f.Moment, err = style.moments.parse(cell, s.terms[0].scale)
	case f.Amount == nil && f.Count == nil:
		return f.Set(cell)
	default:
		sum, err := style.numbers.sum(s.terms, s.isTime, cells)
		if f.Name == "status" && sum.Value <= 0 && !source.export { // it may also hold words, which the ending deals with
			return nil
		} else if !sum.Known {
			return err
		}
		return f.SetNumber(sum.Value)
	}
	return err
}

// clean returns a cell's text as it was meant.
func (s *source) clean(cell string) string {
	if s.own && s.separator != 0 {
		cell = callfile.Unguard(cell)
	}
	if s.export {
		return cell
	}
	return norm.NFC.String(strings.TrimSpace(cell))
}

// fill sets the call from a row, but for its ending and tags.
func (d *decoder) fill(cells []string) error {
	d.call, d.endedAt, d.firstTokenAt = arms.Call{}, time.Time{}, time.Time{}
	for i := range d.steps {
		s := &d.steps[i]
		if s.index >= 0 && s.index < len(cells) && (cells[s.index] == "" || cells[s.index] == s.zero) {
			continue
		}
		if cell := s.terms[0].of(cells); cell != "" {
			if err := d.set(s, cell, cells); err != nil {
				return fmt.Errorf("%s: %w", s.terms[0].name, err)
			}
		}
	}
	return nil
}

func (d *decoder) decode(r *row) (err error) {
	m, c := d.mapping, &d.call
	if err := d.fill(r.Cells); err != nil {
		return err
	}
	if c.Arm == "" && m.terms["arm"] != nil && d.hasTotal && !timed(c) {
		return fmt.Errorf("the row has no arm and no time: if it is not a call, add --where '%s!='", m.terms["arm"][0].name)
	}
	said, err := m.endingOf(r)
	if c.Ending = cmp.Or(said, arms.OK); err != nil || m.source.export {
		return err
	}
	if c.Deadline != "" && c.Ending == arms.OK {
		said = arms.Timeout
	}
	// Where no column says so, the evidence that a call ended is its total time. A stream
	// that was cut off is often logged without one, and leaving it out would flatter its arm.
	ended := said == arms.OK || c.Total.Known || !d.hasTotal && !d.endedAt.IsZero() || !d.finished.haveTotals || m.source.own && m.source.separator == 0
	c.Ending, _ = arms.Evidence{Failure: said, Ended: ended}.Ending()
	c.Source = cmp.Or(c.Source, arms.FromFile)
	d.complete(c)
	switch {
	case said == "" && !ended && m.source.tool.name == "":
		return unsettled(fmt.Sprintf("%s is empty, and nothing says how the call ended: add --ending 'timeout:%[1]s=', or the same with ok, abandoned, error or lost", m.timeColumn()))
	case c.Ending == arms.OK && !timed(c):
		return fmt.Errorf("the call has no time, and nothing says that it failed: if such calls timed out, add --ending 'timeout:%s='", m.timeColumn())
	}
	return nil
}

// timeColumn names the column that is empty when a call has no end.
func (m *mapping) timeColumn() string {
	return slices.Concat(m.terms["total"], m.terms["ended_at"], m.terms["e2e"], m.terms["first_answer"], m.terms["ttft"], m.terms["first_token_at"], []term{{}})[0].name
}

func timed(c *arms.Call) bool {
	return c.TTFT.Known || c.FirstAnswer.Known || c.Total.Known || c.E2E.Known
}

func backwards(c *arms.Call) bool {
	return c.Total.Known && c.TTFT.Known && c.TTFT.Value > c.Total.Value*1.01+1
}

// survey learns from the finished calls among the first rows.
func (d *decoder) survey() error {
	m, c := d.mapping, &d.call
	var finished, withToken, withTotal, reversed int
	for i := range m.header.sample {
		if r := &m.header.sample[i]; r.Err != nil || !m.keeps(r.Cells) || d.decode(r) != nil || c.Ending != arms.OK {
			continue
		}
		if finished++; c.TTFT.Known {
			withToken++
		}
		if c.Total.Known {
			withTotal++
		}
		if backwards(c) {
			reversed++
		}
	}
	d.finished.allStream, d.finished.haveTotals = finished > 0 && withToken == finished && m.terms["streamed"] == nil, withTotal > 0
	if reversed*2 > withToken && !m.source.export {
		return errors.New("in most calls the first token comes after the end, so a column or its unit is wrong: name them with --column ttft=NAME:UNIT and --column total=NAME:UNIT")
	}
	return nil
}

// complete drops the stand-ins that logs write for what they did not measure,
// and works out the times that follow from others.
func (d *decoder) complete(c *arms.Call) {
	if !c.StartedAt.IsZero() && !d.endedAt.IsZero() {
		c.Total = c.Total.Or(arms.Milliseconds(d.endedAt.Sub(c.StartedAt)))
	}
	// LiteLLM writes the end as the first token of a call that was not streamed.
	if !c.StartedAt.IsZero() && !d.firstTokenAt.IsZero() && !d.firstTokenAt.Equal(d.endedAt) && c.TTFT.Value == 0 {
		c.TTFT = arms.Milliseconds(d.firstTokenAt.Sub(c.StartedAt))
	}
	if arms.AsksForTool(c.FinishReason) {
		c.Flags |= arms.AskedTool
	}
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
	if c.Ending == arms.Timeout && c.Deadline == "" {
		c.Total = c.Total.Or(c.Timeout)
	}
	c.Streamed = c.Streamed || c.TTFT.Known || d.finished.allStream && c.Ending == arms.Timeout
	if streaming := c.Total.Value - c.TTFT.Value; !d.mapping.source.own && c.Ending == arms.OK && c.TTFT.Known && streaming > 0 && c.OutputTokens.Value > 1 {
		c.ITL = c.ITL.Or(arms.Some(streaming / float64(c.OutputTokens.Value-1)))
	}
}
