package callfile

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/tailgate-ab/tailgate/arms"
)

// A step sets one field of the plan's call from a row.
type step struct {
	column // the first that it reads
	run    func(cells []string) error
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
		p.steps = append(p.steps, step{terms[0].column, p.reader(f, terms)})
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
		return p.labelReader(f.name, t, v)
	}
	return func(cells []string) error {
		if cell := t.of(cells); !isNull(cell) {
			return f.set(cell)
		}
		return nil
	}
}

func (p *plan) labelReader(field string, t *term, v *label) func(cells []string) error {
	mayBeNull := !p.export && field != "arm" // "none" is a fine name for an arm
	isID := !p.export && (field == "unit" || field == "id")
	return func(cells []string) error {
		if cell := t.of(cells); !mayBeNull || !isNull(cell) {
			*v = label(p.clean(cell))
		}
		if isID { // a data frame writes the id 76 as 76.0
			if digits, ok := strings.CutSuffix(string(*v), ".0"); ok && strings.Trim(digits, "0123456789") == "" {
				*v = label(digits)
			}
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
		case lenient && sum.Value <= 0: // as it is after any error
			return nil
		case sum.Value != math.Trunc(sum.Value) || math.Abs(sum.Value) > 1e15:
			return fmt.Errorf("%g is not a count", sum.Value)
		}
		*v = count{Value: int64(sum.Value), Known: sum.Known}
		return err
	}
}
