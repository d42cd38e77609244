package callfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
)

// A tagger makes a row's tags from a cell of JSON and from whole columns.
type tagger struct {
	object    *column
	columns   []column    // named as their tags
	spellings []spellings // of each column
	clean     func(cell string) string
	key       []byte
	seen      memo[map[string]string]
}

// A filter is one --where.
type filter struct {
	column
	test condition
}

func (p *plan) bindTags() {
	p.tags.clean = p.clean
	if terms := p.terms["tags"]; terms != nil {
		p.tags.object = &terms[0].column
	}
	for _, name := range p.options.Tags {
		if c, ok := p.findTag(name, "--by or --tag"); ok && !p.inTagObject(c) {
			p.addTag(name, c)
		}
	}
	for _, c := range p.candidates {
		if name, ok := p.usualTag(c); ok {
			p.addTag(name, c.column)
		}
	}
	var names []string
	for _, c := range p.tags.columns {
		names = append(names, c.name)
	}
	if names != nil {
		p.describe("tags", strings.Join(names, ", "))
	}
	for _, test := range p.options.where {
		if c, ok := p.findTag(test.name, "--where"); ok {
			p.filters, p.used[c.index] = append(p.filters, filter{c, test}), true
		}
	}
}

func (p *plan) usualTag(c candidate) (name string, ok bool) {
	if p.used[c.index] || p.tool.name != "" {
		return "", false
	}
	if name, ok = strings.CutPrefix(c.name, "tags."); ok {
		return name, true
	}
	const longestUsualValue = 40
	return strings.Join(words(leaf(c.name)), "_"), usualTags[c.stem] &&
		!slices.ContainsFunc(p.values(c.column), func(cell string) bool { return len(cell) > longestUsualValue || cell[0] == '{' })
}

func (p *plan) addTag(name string, c column) {
	if !slices.ContainsFunc(p.tags.columns, func(other column) bool { return other.name == name }) {
		c.name, p.used[c.index] = name, true
		p.tags.columns = append(p.tags.columns, c)
		p.tags.spellings = append(p.tags.spellings, spellings{}.learn(p.values(c), p.clean))
	}
}

// findTag returns what --where, --by or --tag means: a tag, a column, or the column of a field.
func (p *plan) findTag(name, flag string) (column, bool) {
	var tag column
	if p.tags.object != nil {
		if tag = (column{name: name, index: p.tags.object.index, path: gjson.Escape(name)}); p.firstValue(tag) != "" {
			return tag, true
		}
	}
	for _, spelling := range []string{name, "tags." + name} {
		if c, ok := p.find(spelling); ok {
			return c, true
		}
	}
	if terms := p.terms[name]; len(terms) == 1 {
		return terms[0].column, true
	}
	if p.tags.object != nil { // later rows may have it
		return tag, true
	}
	return p.require(name, flag)
}

func (p *plan) inTagObject(c column) bool {
	return p.tags.object != nil && c.index == p.tags.object.index && c.path != ""
}

// keeps reports whether the row passes every --where. An export is filtered as
// the server would filter it, to the letter.
func (p *plan) keeps(cells []string) bool {
	for i := range p.filters {
		f := &p.filters[i]
		cell := f.of(cells)
		if p.export && f.test.operator == "=" && p.inTagObject(f.column) {
			if cell != f.test.value {
				return false
			}
		} else if !f.test.holds(p.clean(cell), &p.numbers) {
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
	return t.seen.get(string(t.key), func(string) (map[string]string, error) { return t.build(cells) })
}

func (t *tagger) build(cells []string) (map[string]string, error) {
	tags := map[string]string{}
	if t.object != nil && !isNull(t.object.of(cells)) {
		given, err := parseTags(strings.Clone(t.object.of(cells)))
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
