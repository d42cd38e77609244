package logfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/table"
)

// A tagger makes a row's tags from a cell of JSON and from whole columns.
type tagger struct {
	object    *column
	columns   []column    // named as their tags
	spellings []spellings // of each column
	clean     func(cell string) string
	key       []byte
	seen      table.Memo[map[string]string]
}

// A filter is one --where.
type filter struct {
	column column
	test   condition
}

// chooseTags finds the columns of the tags, the given ones and the usual ones, and of the filters.
func (m *mapping) chooseTags(given []string) {
	m.tags.clean = m.source.clean
	if terms := m.terms["tags"]; terms != nil {
		m.tags.object = &terms[0].column
	}
	for _, name := range given {
		if c, ok := m.findTag(name, "--by or --tag"); ok && !m.inTagObject(c) {
			m.addTag(name, c)
		}
	}
	const longestUsualValue = 40
	for _, c := range m.header.columns {
		name, marked := strings.CutPrefix(c.name, "tags.")
		switch {
		case !marked && !usualTags[c.stem] || m.reads(c) || m.source.tool.name != "" && m.source.separator == 0:
		case slices.ContainsFunc(m.tags.columns, func(other column) bool { return other.index == c.index }):
		case marked:
			m.addTag(name, c)
		case !slices.ContainsFunc(m.header.values(c), func(cell string) bool { return len(cell) > longestUsualValue || cell[0] == '{' }):
			m.addTag(strings.Join(words(leaf(c.name)), "_"), c)
		}
	}
	for _, test := range m.flags.where {
		if c, ok := m.findTag(test.name, "--where"); ok {
			m.filters = append(m.filters, filter{c, test})
		}
	}
}

func (m *mapping) addTag(name string, c column) {
	if !slices.ContainsFunc(m.tags.columns, func(other column) bool { return other.name == name }) {
		c.name = name
		m.tags.columns = append(m.tags.columns, c)
		m.tags.spellings = append(m.tags.spellings, spellings{}.learn(m.header.values(c), m.source.clean))
	}
}

// findTag returns what --where, --by or --tag means: a tag, a column, or the column of a field.
func (m *mapping) findTag(name, flag string) (column, bool) {
	var tag column
	if m.tags.object != nil {
		if tag = m.tags.object.inside(name, gjson.Escape(name)); m.header.firstValue(tag) != "" {
			return tag, true
		}
	}
	for _, spelling := range []string{name, "tags." + name} {
		if c, ok := m.header.find(spelling); ok {
			return c, true
		}
	}
	if terms := m.terms[name]; len(terms) == 1 {
		return terms[0].column, true
	}
	if m.tags.object != nil { // later rows may have it
		return tag, true
	}
	return m.require(name, flag)
}

func (m *mapping) inTagObject(c column) bool {
	return m.tags.object != nil && c.index == m.tags.object.index && c.derive != nil
}

// keeps reports whether the row passes every --where. An export is filtered as
// the server would filter it, to the letter.
func (m *mapping) keeps(cells []string) bool {
	for i := range m.filters {
		f := &m.filters[i]
		cell := f.column.of(cells)
		if m.source.export && f.test.operator == "=" && m.inTagObject(f.column) {
			if cell != f.test.value {
				return false
			}
		} else if !f.test.holds(m.source.clean(cell), &m.style.numbers) {
			return false
		}
	}
	return true
}

// of returns a map that rows with the same tags share.
func (t *tagger) of(cells []string) (map[string]string, error) {
	if t.object == nil && t.columns == nil {
		return nil, nil
	}
	if t.key = t.key[:0]; t.object != nil {
		t.key = append(t.key, t.object.of(cells)...)
	}
	for i := range t.columns {
		t.key = append(append(t.key, 0), t.columns[i].of(cells)...)
	}
	if tags, ok := t.seen[string(t.key)]; ok {
		return tags, nil
	}
	return t.seen.Get(string(t.key), func(string) (map[string]string, error) { return t.build(cells) })
}

func (t *tagger) build(cells []string) (map[string]string, error) {
	tags := map[string]string{}
	if t.object != nil && !isNull(t.object.of(cells)) {
		given, err := callfile.ParseTags(strings.Clone(t.object.of(cells)))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.object.name, err)
		}
		maps.Copy(tags, given)
	}
	for i, c := range t.columns {
		if value := t.clean(c.of(cells)); value != "" {
			tags[c.name] = t.spellings[i].of(strings.Clone(value))
		}
	}
	if len(tags) == 0 {
		return nil, nil
	}
	return tags, arms.CheckTags(tags)
}
