package callfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A column is where a value is found in each row.
type column struct {
	name  string
	index int
	path  string // into the JSON that the cell holds
}

func (c *column) of(cells []string) string {
	switch {
	case c.index >= len(cells):
		return ""
	case c.path != "":
		return textOf(gjson.Get(cells[c.index], c.path))
	}
	return cells[c.index]
}

// A header finds columns by name and by what the file's first rows hold.
type header struct {
	candidates []candidate
	sample     []row
	missing    []string // what flags name and the file lacks
}

type candidate struct {
	column
	key, stem string // the squashed name; its last part, without a unit
}

// extend takes in the columns that it has not seen yet, and returns them.
func (h *header) extend(names []string) []candidate {
	known := len(h.candidates)
	for i := known; i < len(names); i++ {
		stem, _ := splitUnit(leaf(names[i]))
		h.candidates = append(h.candidates, candidate{column{name: names[i], index: i}, squash(names[i]), stem})
	}
	return h.candidates[known:]
}

// find returns the column that a name means, which may be a path into a cell of JSON.
func (h *header) find(name string) (column, bool) {
	key := squash(name)
	for _, matches := range []func(candidate) bool{
		func(c candidate) bool { return c.name == name },
		func(c candidate) bool { return key != "" && c.key == key },
		func(c candidate) bool { return key != "" && c.stem == key },
	} {
		if at := slices.IndexFunc(h.candidates, matches); at >= 0 {
			return h.candidates[at].column, true
		}
	}
	path := strings.NewReplacer("[", ".", "]", "").Replace(name)
	for _, c := range slices.Backward(h.candidates) { // inner keys come after their containers
		if rest, ok := strings.CutPrefix(path, c.name+"."); ok {
			if nested := (column{name: name, index: c.index, path: rest}); h.firstValue(nested) != "" {
				return nested, true
			}
		}
	}
	return column{}, false
}

// require is find for a name that a flag gave. An empty name asks for no column.
func (h *header) require(name, flag string) (column, bool) {
	c, ok := h.find(name)
	if !ok && name != "" {
		h.missing = append(h.missing, fmt.Sprintf("%s names %.60q", flag, name))
	}
	return c, ok && name != ""
}

// findUsual returns the column with the best of a field's usual names.
func (h *header) findUsual(field string, suits func(column) bool) (found column, ok bool, err error) {
	for name := range strings.FieldsSeq(usualNames[field]) {
		stem := squash(name)
		for _, c := range h.candidates {
			switch {
			case c.stem != stem || !suits(c.column):
			case !ok:
				found, ok = c.column, true
			case c.name == found.name:
				return found, false, fmt.Errorf("two columns are named %q: rename one", c.name)
			}
		}
		if ok {
			break
		}
	}
	return found, ok, nil
}

// values returns the column's cells in the first rows, but for the empty ones.
func (h *header) values(c column) (cells []string) {
	for i := range h.sample {
		if cell := c.of(h.sample[i].cells); !isNull(cell) {
			cells = append(cells, cell)
		}
	}
	return cells
}

func (h *header) firstValue(c column) string {
	for i := range h.sample {
		if cell := c.of(h.sample[i].cells); !isNull(cell) {
			return cell
		}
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
func list(columns []candidate) string {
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
