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

// choose finds a field's columns: by a flag, by the tool that wrote the file, or by their names.
func (p *plan) choose(field string) error {
	var terms []term
	switch spec, given := p.options.columns[field]; {
	case given:
		terms = p.parseTerms(spec, func(name string) (column, bool) { return p.require(name, "--column "+field) })
	case p.tool.name != "":
		for spec := range strings.FieldsSeq(p.tool.columns[field]) {
			if terms = p.parseTerms(spec, p.find); terms != nil {
				break
			}
		}
	case slices.Contains(ownFields, field):
		if c, ok := p.find(field); ok && p.own {
			terms = []term{{column: c}}
		}
	default:
		c, ok, err := p.findUsual(field, func(c column) bool { return p.suits(field, c) })
		if !ok {
			return err
		}
		terms = []term{{column: c}}
	}
	if len(terms) > 1 && !isTime(field) && !strings.HasSuffix(field, "_tokens") {
		return fmt.Errorf("--column %s: only times and tokens can be sums", field)
	}
	for i := range terms {
		p.used[terms[i].index] = true
	}
	if terms != nil {
		p.terms[field] = terms
	}
	return nil
}

// parseTerms reads "a+b:s". A unit at the end also covers the terms that name none.
func (p *plan) parseTerms(spec string, find func(name string) (column, bool)) (terms []term) {
	whole, lastUnit := cutUnit(spec)
	if slices.Contains(p.columns, whole) {
		c, _ := find(whole)
		return []term{{c, lastUnit}}
	}
	parts := strings.Split(spec, "+")
	for _, part := range parts {
		name, unit := cutUnit(part)
		c, ok := find(name)
		if !ok {
			return nil
		}
		if _, scale := splitUnit(c.name); unit == "" && scale == 0 {
			unit = lastUnit
		}
		terms = append(terms, term{c, unit})
	}
	return terms
}

// suits reports whether a column with a field's usual name holds that kind of value.
func (p *plan) suits(field string, c column) bool {
	first := p.firstValue(c)
	number, isNumber := bareNumber(first)
	switch {
	case p.used[c.index] || p.export && !slices.Contains(fieldNames, strings.ToLower(c.name)):
		return false
	case first == "" || p.export:
		return true
	case isMoment(field) && isNumber && number < earliestUnixSeconds:
		if field == "started_at" {
			p.cautions = append(p.cautions, fmt.Sprintf("%s is not a Unix time; if it counts a spreadsheet's days, add --column 'started_at=%[1]s:days'", c.name))
		}
		return false
	case isMoment(field):
		return isNumber || len(first) >= len("1/2/06") && strings.ContainsAny(first, "-/. ") && first[2] != ':'
	case field == "tags":
		return strings.HasPrefix(first, "{") || p.own
	case field == "streamed":
		_, ok := parseTruth(first)
		return ok
	case field == "status":
		return !slices.ContainsFunc(p.values(c), func(cell string) bool { code, _ := bareNumber(cell); return code == 0 })
	case field == "score" || field == "timeout":
		return isNumber || p.own
	}
	// Such as "latency": {"ttft": …}, or "user": {"id": …, "email": …}.
	return !strings.HasPrefix(first, "[") && (!strings.HasPrefix(first, "{") || isTime(field) && strings.Contains(first, `"value"`))
}

// chooseArm lets the model stand in for a missing arm, unless it is one model in one of several files.
func (p *plan) chooseArm() {
	_, given := p.options.columns["arm"]
	model := p.terms["model"]
	switch {
	case p.armIsFile:
		delete(p.terms, "arm")
	case given || p.terms["arm"] != nil || model == nil || p.tool.name == "vLLM":
	case p.onlyFile || len(slices.Compact(p.values(model[0].column))) > 1:
		p.terms["arm"] = model
	}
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

// checkColumns reports a column that is needed and was not found.
func (p *plan) checkColumns() error {
	timed := p.terms["started_at"] != nil && (p.terms["ended_at"] != nil || p.terms["first_token_at"] != nil)
	for field := range p.terms {
		timed = timed || isTiming(field)
	}
	switch {
	case p.missing != nil:
		return errors.New(p.missing[0] + ", and there is no such column. The columns are " + list(p.candidates))
	case !timed:
		return errors.New("no column is named like a latency: name one, as in --column total=NAME:ms. The columns are " + list(p.candidates))
	}
	return nil
}

func (p *plan) describe(field, how string) { p.reading = append(p.reading, [2]string{field, how}) }
