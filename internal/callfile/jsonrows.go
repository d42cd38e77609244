package callfile

import (
	"context"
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
	record  record
	row     row
	take    func(*row) error
}

// A keyTree holds the column of each key of an object.
type keyTree struct {
	column   int
	prefix   string
	children map[string]*keyTree // nil unless the key is one of the containers
}

func (s *source) jsonRows(passages iter.Seq2[passage, error]) func(context.Context, func(*row) error) error {
	return func(_ context.Context, take func(*row) error) error {
		f := &flattener{source: s, keys: keyTree{children: map[string]*keyTree{}}, take: take}
		for p, err := range passages {
			if err == nil && !isRemark(p.text) {
				err = f.read(p)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (f *flattener) read(p passage) error {
	object, err := parseRecord(strings.TrimSuffix(p.text, ","))
	if err != nil {
		return f.take(&row{place: place{line: p.number}, err: err})
	}
	if f.records == 0 {
		f.unpack, f.tool.name = unpackerOf(object)
	}
	if f.unpack == nil {
		return f.emit(record{json: object}, p.number)
	}
	line, counted := p.number, 0
	for r, err := range f.unpack(object) {
		if err != nil {
			return atLine(p.number, err)
		}
		if r.json.Index < counted {
			line, counted = p.number, 0
		}
		line, counted = line+strings.Count(object.Raw[counted:r.json.Index], "\n"), r.json.Index
		if err := f.emit(r, line); err != nil {
			return err
		}
	}
	return nil
}

func (f *flattener) emit(r record, line int) error {
	if f.records++; f.records == 1 {
		f.tool = toolOf(f.tool.name, r.json)
	}
	if f.record = r; f.tool.amend != nil {
		f.tool.amend(&f.record)
	}
	if f.record.leftOut != "" {
		f.leftOut[f.record.leftOut]++
		return nil
	}
	clear(f.row.cells)
	f.row.line, f.row.part, f.row.ending = line, f.record.part, f.record.ending
	if f.format == "JSON" || f.unpack != nil {
		f.row.record = f.records
	}
	if f.flatten(r.json, &f.keys); len(f.columns) > maxColumns {
		return atLine(line, fmt.Errorf("the records have more different keys than the limit of %d", maxColumns))
	}
	f.row.bytes = len(r.json.Raw) + len(f.columns)*stringBytes
	return f.take(&f.row)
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
