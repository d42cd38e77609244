package logfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/internal/table"
)

// A column is where a value is found in each row.
type column struct {
	name      string
	index     int
	derive    func(cells []string) string // nil when the value is the cell at index
	key, stem string                      // the squashed name; its last part, without a unit
	usual     usualName
}

func newColumn(name string, index int) column {
	stem, _ := splitUnit(leaf(name))
	return column{name: name, index: index, key: squash(name), stem: strings.Join(stem, ""), usual: usual(name)}
}

func (c *column) of(cells []string) string {
	switch {
	case c.derive != nil:
		return c.derive(cells)
	case c.index >= len(cells):
		return ""
	}
	return cells[c.index]
}

// inside returns the column at a path into the JSON that this one holds.
func (c *column) inside(name, path string) column {
	outer := *c
	return column{name: name, index: c.index, derive: func(cells []string) string { return table.TextOf(gjson.Get(outer.of(cells), path)) }}
}

// A header finds columns by name and by what the file's first rows hold.
type header struct {
	columns []column // JSON adds to them as it meets new keys
	sample  []row
	located table.Memo[*column]
}

func (h *header) add(name string) {
	h.columns, h.located = append(h.columns, newColumn(name, len(h.columns))), nil
}

// locate returns the column that a name means, which may be a path into a cell of JSON, or nil.
func (h *header) locate(name string) *column {
	key := squash(name)
	for _, matches := range []func(column) bool{
		func(c column) bool { return c.name == name },
		func(c column) bool { return key != "" && c.key == key },
		func(c column) bool { return key != "" && c.stem == key },
	} {
		if at := slices.IndexFunc(h.columns, matches); at >= 0 {
			return &h.columns[at]
		}
	}
	path := strings.NewReplacer("[", ".", "]", "").Replace(name)
	for _, c := range slices.Backward(h.columns) { // inner keys come after their containers
		if rest, ok := strings.CutPrefix(path, c.name+"."); ok {
			return new(c.inside(name, rest))
		}
	}
	return nil
}

// find is locate, but a path must lead to a value in the first rows.
func (h *header) find(name string) (column, bool) {
	if c := h.locate(name); c != nil && (c.derive == nil || h.firstValue(*c) != "") {
		return *c, true
	}
	return column{}, false
}

func (h *header) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		key := squash(name)
		return !slices.ContainsFunc(h.columns, func(c column) bool { return c.key == key })
	})
}

// A lookup returns a row's value by name, and "" for any way to write "no value".
type lookup func(name string) string

func (h *header) lookup(cells []string) lookup {
	return func(name string) string {
		c, _ := h.located.Get(name, func(name string) (*column, error) { return h.locate(name), nil })
		if c == nil || isNull(c.of(cells)) {
			return ""
		}
		return c.of(cells)
	}
}

// values returns the column's cells in the first rows, but for the empty ones.
func (h *header) values(c column) (cells []string) {
	for i := range h.sample {
		if cell := c.of(h.sample[i].Cells); !isNull(cell) {
			cells = append(cells, cell)
		}
	}
	return cells
}

func (h *header) firstValue(c column) string {
	if at := slices.IndexFunc(h.sample, func(r row) bool { return !isNull(c.of(r.Cells)) }); at >= 0 {
		return c.of(h.sample[at].Cells)
	}
	return ""
}

// mostly reports whether at least half of the column's first values pass the test.
func (h *header) mostly(c column, test func(cell string) bool) bool {
	cells := h.values(c)
	all := len(cells)
	return len(slices.DeleteFunc(cells, test))*2 <= all
}

// list names columns for a message.
func list(columns []column) string {
	const most = 40
	var names []string
	for _, c := range columns[:min(len(columns), most)] {
		names = append(names, fmt.Sprintf("%.40s", c.name))
	}
	if len(columns) > most {
		names = append(names, fmt.Sprintf("and %d more", len(columns)-most))
	}
	return strings.Join(names, ", ")
}
