package callfile

import (
	"fmt"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

// A flattener turns JSON objects into rows, with a column for each key.
type flattener struct {
	*source
	keys    keyTree
	unpack  unpacker // nil when each object is one record
	records int
	row     row
}

// A keyTree holds the column of each key of an object.
type keyTree struct {
	column   int
	prefix   string
	children map[string]*keyTree // nil unless the key is one of the containers
}

func (s *source) jsonRows(passages iter.Seq2[passage, error]) iter.Seq2[*row, error] {
	f := &flattener{source: s, keys: keyTree{children: map[string]*keyTree{}}}
	return func(yield func(*row, error) bool) {
		for p, err := range passages {
			if err != nil {
				yield(nil, err)
				return
			}
			if !isRemark(p.text) && !f.read(p, yield) {
				return
			}
		}
	}
}

func (f *flattener) read(p passage, yield func(*row, error) bool) bool {
	object, err := parseRecord(strings.TrimSuffix(p.text, ","))
	if err != nil {
		return yield(&row{place: place{line: p.number}, err: err}, nil)
	}
	if f.records == 0 {
		f.unpack = unpackerOf(object)
	}
	if f.unpack == nil {
		return f.emit(&record{json: object}, p.number, yield)
	}
	line, counted := p.number, 0
	for r, err := range f.unpack(object) {
		if err != nil {
			yield(nil, atLine(p.number, err))
			return false
		}
		if r.json.Index < counted {
			line, counted = p.number, 0
		}
		line, counted = line+strings.Count(p.text[counted:r.json.Index], "\n"), r.json.Index
		if !f.emit(&r, line, yield) {
			return false
		}
	}
	return true
}

func (f *flattener) emit(r *record, line int, yield func(*row, error) bool) bool {
	if f.records++; f.records == 1 {
		f.tool = toolOf(r.json)
	}
	if f.tool.amend != nil {
		f.tool.amend(r)
	}
	if r.leftOut != "" {
		f.leftOut[r.leftOut]++
		return true
	}
	clear(f.row.cells)
	f.row.line, f.row.part, f.row.ending = line, r.part, r.ending
	if f.format == "JSON" || f.unpack != nil {
		f.row.record = f.records
	}
	if f.flatten(r.json, &f.keys); len(f.columns) > maxColumns {
		yield(nil, atLine(line, fmt.Errorf("the records have more different keys than the limit of %d", maxColumns)))
		return false
	}
	return yield(&f.row, nil)
}

func (f *flattener) flatten(object gjson.Result, tree *keyTree) {
	object.ForEach(func(key, member gjson.Result) bool {
		child := tree.children[key.Str]
		if child == nil {
			child = f.addColumn(tree, strings.Clone(key.Str))
		}
		f.row.cells[child.column] = textOf(member)
		if child.children != nil && member.IsObject() {
			f.flatten(member, child)
		}
		return len(f.columns) <= maxColumns
	})
}

func (f *flattener) addColumn(tree *keyTree, key string) *keyTree {
	child := &keyTree{column: len(f.columns), prefix: tree.prefix + key + "."}
	if containers[squash(key)] {
		child.children = map[string]*keyTree{}
	}
	tree.children[key] = child
	f.columns, f.row.cells = append(f.columns, tree.prefix+key), append(f.row.cells, "")
	return child
}
