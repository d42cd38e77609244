package callfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// A plan says how one file's rows become calls.
type plan struct {
	*source
	*header
	options   *options
	onlyFile  bool
	armIsFile bool // the user named the file's arm
	// own: the file uses Tailgate's field names. export: it has them all, so its
	// rows are taken exactly as they are.
	own, export bool
	// streams: every finished call has a first token. hasTotals: some have a total time.
	streams, hasTotals bool

	numbers numbers
	moments moments
	binding
}

// A binding is the part of a plan that is made again when JSON brings a new key.
type binding struct {
	call                  arms.Call
	endedAt, firstTokenAt time.Time

	terms    map[string][]term // by field
	steps    []step
	signals  []signal
	filters  []filter
	tags     tagger
	used     map[int]bool
	reading  [][2]string // field, and how it is read
	cautions []string
}

// A term is a column, or one of several that add up to a time.
type term struct {
	column
	unit string // empty if the cells must bring their own
}

func newPlan(s *source, sample []row, o *options) *plan {
	p := &plan{source: s, header: &header{sample: sample}, options: o}
	p.extend(s.columns)
	has := func(name string) bool {
		return slices.ContainsFunc(p.candidates, func(c candidate) bool { return c.key == squash(name) })
	}
	p.own = has("arm") && slices.ContainsFunc([]string{"ttft_ms", "first_answer_ms", "total_ms", "e2e_ms"}, has)
	p.export = !slices.ContainsFunc(fieldNames, func(name string) bool { return !has(name) })
	p.numbers = numbers{mark: map[string]byte{"point": '.', "comma": ','}[o.Decimal], pointIsUsual: s.separator == 0 || s.separator == ','}
	if dateLayouts[o.Dates] != nil {
		p.moments.order = o.Dates
	}
	return p
}

func (p *plan) bind() error {
	p.binding, p.missing = binding{terms: map[string][]term{}, used: map[int]bool{}}, nil
	fields := append(fieldsOf(&p.call), field{"ended_at", (*moment)(&p.endedAt)}, field{"first_token_at", (*moment)(&p.firstTokenAt)})
	for i := range fields {
		fields[i].name = strings.TrimSuffix(fields[i].name, "_ms")
	}
	// Columns that flags name are taken first, so that no other field claims them.
	for _, byFlag := range []bool{true, false} {
		for _, f := range fields {
			if _, given := p.options.columns[f.name]; given == byFlag && f.name != "ending" {
				if err := p.choose(f.name); err != nil {
					return err
				}
			}
		}
	}
	p.chooseArm()
	if err := p.checkUnits(); err != nil {
		return err
	}
	p.learnStyle(fields)
	for _, f := range fields {
		p.addStep(f)
	}
	p.bindSignals()
	p.bindTags()
	return nil
}

var unitNames = map[float64]string{1e-6: "ns", 1e-3: "us", 1: "ms", 1e3: "s", 60e3: "minutes"}

// checkUnits gives each time its unit. A lesser time that has none is left unread.
func (p *plan) checkUnits() error {
	var names, flags []string
	for _, field := range []string{"ttft", "first_answer", "itl", "stall", "total", "e2e", "timeout"} {
		for i := range p.terms[field] {
			t := &p.terms[field][i]
			if p.settleUnit(t) {
				continue
			}
			if _, given := p.options.columns[field]; !given && !isTiming(field) {
				delete(p.terms, field)
				delete(p.used, t.index)
				break
			}
			if !slices.Contains(names, t.name) {
				names = append(names, t.name)
			}
			if len(p.terms[field]) == 1 {
				flags = append(flags, fmt.Sprintf(" --column '%s=%s:s'", field, t.name))
			}
		}
	}
	if names == nil {
		return nil
	}
	return fmt.Errorf("the unit of time is not given for %s: add --time-unit s or --time-unit ms, or one unit a column, like%s",
		strings.Join(names, " and "), strings.Join(append(flags, " --column 'total=a+b:s'")[:max(len(flags), 1)], ""))
}

func (p *plan) settleUnit(t *term) bool {
	if _, scale := splitUnit(t.name); t.unit == "" {
		t.unit = unitNames[scale]
	}
	if t.unit == "" {
		t.unit = p.options.TimeUnit
	}
	first := p.firstValue(t.column)
	_, inCell := splitQuantity(first)
	return timeUnits[t.unit] != 0 || timeUnits[inCell] != 0 || first == ""
}

// learnStyle looks through the first rows for the decimal mark and the order of dates.
func (p *plan) learnStyle(fields []field) {
	for _, f := range fields { // times come before counts, which are weaker evidence
		for _, t := range p.terms[f.name] {
			for _, cell := range p.values(t.column) {
				switch f.value.(type) {
				case *moment:
					p.moments.observe(cell)
				case *amount:
					p.numbers.observe(cell, false)
				case *count:
					p.numbers.observe(cell, true)
				}
			}
		}
	}
}

// checkColumns reports a column that is needed and was not found. While more may
// come, one that marks failures can wait: JSON may have it on failed calls only.
func (p *plan) checkColumns(moreColumns bool) error {
	missing := slices.IndexFunc(p.missing, func(fault string) bool { return !moreColumns || !strings.HasPrefix(fault, "--ending") })
	timed := p.terms["started_at"] != nil && (p.terms["ended_at"] != nil || p.terms["first_token_at"] != nil)
	for field := range p.terms {
		timed = timed || isTiming(field)
	}
	switch {
	case missing >= 0 && moreColumns:
		return fmt.Errorf("%s, and the first %d records have no such key. Their keys are %s", p.missing[missing], len(p.sample), list(p.candidates))
	case missing >= 0:
		return fmt.Errorf("%s, and there is no such column. The columns are %s", p.missing[missing], list(p.candidates))
	case !timed:
		return errors.New("no column is named like a latency: name one, as in --column total=NAME:ms. The columns are " + list(p.candidates))
	}
	return nil
}

func (p *plan) describe(field, how string) { p.reading = append(p.reading, [2]string{field, how}) }
