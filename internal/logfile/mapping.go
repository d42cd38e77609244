package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/internal/callfile"
)

// A mapping says which columns give which fields. It is made from the first rows,
// and made anew when JSON brings a key that matters.
type mapping struct {
	source *source
	header *header
	flags  *flags
	style  *style

	terms   map[string][]term // by field
	signals []signal
	filters []filter
	tags    tagger
	missing []string // what flags name and the file lacks
}

// A term is a column, or one of several that add up to a time.
type term struct {
	column
	scale float64 // the milliseconds in its unit; 0 if the cells must bring their own
}

// A style is how a file writes numbers and dates.
type style struct {
	numbers numbers
	moments moments
}

func newStyle(o *Options, s *source) *style {
	st := &style{numbers: numbers{mark: map[string]byte{"point": '.', "comma": ','}[o.Decimal], pointIsUsual: s.separator == 0 || s.separator == ','}}
	if dateLayouts[o.Dates] != nil {
		st.moments.order = o.Dates
	}
	return st
}

func newMapping(s *source, f *flags, st *style) (*mapping, error) {
	m := &mapping{source: s, header: s.header, flags: f, style: st, terms: map[string][]term{}}
	// Columns that flags name are taken first, so that no other field claims them.
	for _, byFlag := range []bool{true, false} {
		for _, field := range fieldNames {
			if f.names(field) != byFlag || field == "ending" {
				continue
			}
			terms, err := m.choose(field)
			if err != nil {
				return nil, err
			}
			if len(terms) > 1 && !slices.Contains(timeFields, field) && !strings.HasSuffix(field, "_tokens") {
				return nil, fmt.Errorf("--column %s: only times and tokens can be sums", field)
			}
			if terms != nil {
				m.terms[field] = terms
			}
		}
	}
	m.learnStyle()
	m.chooseSignals()
	return m, nil
}

// choose finds a field's columns: by a flag, by the tool that wrote the file, or by their names.
func (m *mapping) choose(field string) ([]term, error) {
	specs, byTool := m.source.tool.columns[field]
	switch {
	case m.flags.names(field):
		return m.parseTerms(m.flags.columns[field], func(name string) (column, bool) { return m.require(name, "--column "+field) }), nil
	case byTool || m.source.tool.name != "" && m.source.separator == 0: // a tool's table may have been given more columns
		return m.firstFound(specs), nil
	case m.source.export || m.source.own && usualNames[field] == "":
		return m.firstFound(field), nil
	}
	found := m.usualColumns(field)
	switch {
	case found == nil:
		return m.firstFound(usualPaths[field]), nil
	case len(found) > 1 && found[0].name == found[1].name:
		return nil, fmt.Errorf("two columns are named %q: rename one", found[0].name)
	}
	return m.parseTerms(found[0].name, m.header.find), nil
}

// usualColumns returns those that have one of a field's usual names, best first.
func (m *mapping) usualColumns(field string) (found []column) {
	for _, c := range m.header.columns {
		if c.usual.field == field && m.suits(field, c) {
			found = append(found, c)
		}
	}
	slices.SortStableFunc(found, func(a, b column) int {
		return slices.Compare([]int{a.usual.tier, a.usual.rank}, []int{b.usual.tier, b.usual.rank})
	})
	return found
}

// require is find for a name that a flag gave. An empty name asks for no column.
func (m *mapping) require(name, flag string) (column, bool) {
	c, ok := m.header.find(name)
	if !ok && name != "" {
		m.missing = append(m.missing, fmt.Sprintf("%s names %.60q", flag, name))
	}
	return c, ok && name != ""
}

// find also knows the columns that the file's tool works out.
func (m *mapping) find(name string) (column, bool) {
	if derive := m.source.tool.derived[name]; derive != nil {
		return column{name: strings.ReplaceAll(name, "~", " "), index: -1, derive: func(cells []string) string { return derive(m.header.lookup(cells)) }}, true
	}
	return m.header.find(name)
}

// firstFound takes alternatives that are separated by spaces.
func (m *mapping) firstFound(specs string) []term {
	for spec := range strings.FieldsSeq(specs) {
		if terms := m.parseTerms(spec, m.find); terms != nil {
			return terms
		}
	}
	return nil
}

// parseTerms reads "a+b:s". A unit at the end also covers the terms that name none.
func (m *mapping) parseTerms(spec string, find func(name string) (column, bool)) (terms []term) {
	whole, lastScale := cutUnit(spec)
	parts := strings.Split(spec, "+")
	if slices.ContainsFunc(m.header.columns, func(c column) bool { return c.name == whole }) {
		parts = []string{spec}
	}
	for _, part := range parts {
		name, scale := cutUnit(part)
		c, ok := find(name)
		if !ok {
			return nil
		}
		_, inName := splitUnit(c.name)
		terms = append(terms, term{c, cmp.Or(scale, inName, lastScale)})
	}
	return terms
}

// suits reports whether a column with a field's usual name holds that kind of value.
func (m *mapping) suits(field string, c column) bool {
	first := m.header.firstValue(c)
	number, isNumber := momentNumber(first)
	switch {
	case m.isLookalike(field, c):
		return false
	case first == "":
		return true
	case isMoment(field):
		return number >= earliestUnixSeconds || !isNumber && len(first) >= len("1/2/06") && strings.ContainsAny(first, "-/. T") && first[2] != ':'
	case field == "tags":
		return strings.HasPrefix(first, "{") || m.source.own
	case field == "streamed":
		_, ok := callfile.ParseTruth(first)
		return ok
	case field == "status":
		return !slices.ContainsFunc(m.header.values(c), func(cell string) bool { code, _ := bareNumber(cell); return code == 0 })
	case field == "score" || field == "timeout":
		return isNumber || m.source.own
	}
	// Such as "latency": {"ttft": …}, or "user": {"id": …, "email": …}.
	return !strings.HasPrefix(first, "[") && (!strings.HasPrefix(first, "{") || slices.Contains(timeFields, field) && strings.Contains(first, `"value"`))
}

var startWords = regexp.MustCompile(`(?i)start|launch|created`)

// isLookalike spots a usual name that here means something else.
func (m *mapping) isLookalike(field string, c column) bool {
	for other, terms := range m.terms {
		if other != field && len(terms) == 1 && terms[0].name == c.name { // part of a sum is still free
			return true
		}
	}
	switch key := squash(leaf(c.name)); {
	case field == "total" && strings.Contains(c.key, "usage"): // tokens, or the provider's own clock
		return true
	case key == "total": // of tokens or money, if a better name is at hand
		return slices.ContainsFunc(m.header.columns, func(other column) bool { return other.name != c.name && other.usual.field == field })
	case key == "turn": // a message's place in its conversation
		_, isNumber := momentNumber(m.header.firstValue(c))
		return isNumber && !m.source.own
	case key == "unit": // of measurement
		return timeUnits[m.header.firstValue(c)] != 0
	case field == "ended_at" || field == "first_token_at": // a bare timestamp may be when the row was written
		started := m.terms["started_at"]
		return started == nil || !m.flags.names("started_at") && !startWords.MatchString(started[0].name)
	}
	return false
}

// chooseArm lets the model stand in for a missing arm, unless there are several files to be the arms.
func (m *mapping) chooseArm(armIsFile, onlyFile bool) {
	if armIsFile {
		delete(m.terms, "arm")
	} else if model := m.terms["model"]; model != nil && m.terms["arm"] == nil && !m.flags.names("arm") && onlyFile && m.source.tool.name != "vLLM" {
		m.terms["arm"] = model
	}
}

// learnStyle looks through the first rows for the decimal mark and the order of dates.
func (m *mapping) learnStyle() {
	for _, field := range fieldNames { // times come before counts, which are weaker evidence
		isCount := strings.HasSuffix(field, "_tokens")
		for _, t := range m.terms[field] {
			for _, cell := range m.header.values(t.column) {
				if isMoment(field) {
					m.style.moments.observe(cell)
				} else if isCount || field == "score" || slices.Contains(timeFields, field) {
					m.style.numbers.observe(cell, isCount)
				}
			}
		}
	}
}

// reads reports whether a field or an ending takes anything from the column.
func (m *mapping) reads(c column) bool {
	for _, terms := range m.terms {
		if slices.ContainsFunc(terms, func(t term) bool { return t.index == c.index }) {
			return true
		}
	}
	return slices.ContainsFunc(m.signals, func(s signal) bool { return s.column.index == c.index })
}

var summaryWords = regexp.MustCompile(`(?i)median|average|\b(mean|avg|p\d\d)\b`)

// checkColumns reports a column that is needed and was not found. While more may
// come, one that marks failures can wait: JSON may have it on failed calls only.
func (m *mapping) checkColumns(moreColumns bool) error {
	missing := slices.IndexFunc(m.missing, func(fault string) bool { return !moreColumns || !strings.HasPrefix(fault, "--ending") })
	timed := m.terms["started_at"] != nil && (m.terms["ended_at"] != nil || m.terms["first_token_at"] != nil)
	for field := range m.terms {
		timed = timed || isTiming(field)
	}
	columns := m.header.columns
	switch {
	case missing >= 0 && moreColumns:
		return fmt.Errorf("%s, and the first %d records have no such key. Their keys are %s", m.missing[missing], len(m.header.sample), list(columns))
	case missing >= 0:
		return fmt.Errorf("%s, and there is no such column. The columns are %s", m.missing[missing], list(columns))
	case timed || m.source.tool.name != "" && m.header.sample == nil:
		return nil
	case summaryWords.MatchString(strings.Join(words(list(columns)), " ")):
		return errors.New("this is a summary, and a comparison needs a row for each call. The columns are " + list(columns))
	case slices.ContainsFunc(columns, func(c column) bool { _, isNumber := bareNumber(c.name); return isNumber }):
		return errors.New("there is no header: add a first line that names the columns, such as total_ms")
	}
	return errors.New("no column is named like a latency: if each row is one call, name its time, as in --column total=NAME:ms. The columns are " + list(columns))
}
