package logfile

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/internal/table"
)

// A flattener turns JSON objects into rows. Each key is a column, as is each key of
// the usual containers, and any key at any depth that may say how the call ended.
type flattener struct {
	source           *source
	keys             map[string]jsonKey // by path
	signals          table.Memo[bool]
	unpack           unpacker // nil when each object is one record
	objects, records int
	row              row
	take             func(*row) error
}

type jsonKey struct {
	index     int
	container bool
}

func (s *source) jsonRows(passages iter.Seq2[table.Passage, error]) func(context.Context, func(*row) error) error {
	return func(_ context.Context, take func(*row) error) error {
		f := &flattener{source: s, keys: map[string]jsonKey{}, take: take}
		for p, err := range passages {
			if err == nil && !table.IsRemark(p.Text) {
				err = f.read(p)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (f *flattener) read(p table.Passage) error {
	object, err := table.ParseObject(strings.TrimSuffix(p.Text, ","))
	if err != nil {
		return f.take(&row{Row: table.Row{Line: p.Line, Err: err}})
	}
	if f.objects++; f.objects == 1 {
		f.unpack, f.source.tool.name, err = unpackerOf(object)
	}
	if err == nil && f.unpack == nil {
		return f.emit(record{json: object}, p.Line)
	}
	var records []record
	if err == nil {
		records, err = f.unpack(object, f.objects)
	}
	if err != nil {
		return table.AtLine(p.Line, err)
	}
	line, counted := p.Line, 0
	for _, r := range records {
		if r.json.Index < counted {
			line, counted = p.Line, 0
		}
		line, counted = line+strings.Count(object.Raw[counted:r.json.Index], "\n"), r.json.Index
		if err := f.emit(r, line); err != nil {
			return err
		}
	}
	return nil
}

func (f *flattener) emit(r record, line int) error {
	clear(f.row.Cells)
	f.records, f.row.Line, f.row.fromDocument = f.records+1, line, r.fromDocument
	if f.source.format == "JSON" || f.unpack != nil {
		f.row.record = f.records
	}
	if f.flatten(r.json, "", true); len(f.keys) > table.MaxColumns {
		return table.AtLine(line, fmt.Errorf("the records have more different keys than the limit of %d", table.MaxColumns))
	}
	f.row.Bytes = len(r.json.Raw)
	return f.take(&f.row)
}

func (f *flattener) flatten(object gjson.Result, prefix string, everyKey bool) {
	object.ForEach(func(name, member gjson.Result) bool {
		var key jsonKey
		if everyKey || f.isSignal(prefix+name.Str) {
			key = f.key(prefix, name.Str)
			f.row.Cells[key.index] = table.TextOf(member)
		}
		if member.IsObject() && !f.isSignal(prefix+name.Str) {
			f.flatten(member, prefix+name.Str+".", key.container)
		}
		return len(f.keys) <= table.MaxColumns
	})
}

func (f *flattener) isSignal(path string) bool {
	is, _ := f.signals.Get(path, func(path string) (bool, error) { read, _ := meaningOf(path); return read != nil, nil })
	return is
}

func (f *flattener) key(prefix, name string) jsonKey {
	key, ok := f.keys[prefix+name]
	if !ok {
		path := strings.Clone(prefix + name)
		key = jsonKey{len(f.keys), containers[squash(name)]}
		f.keys[path], f.row.Cells = key, append(f.row.Cells, "")
		f.source.header.add(path)
	}
	return key
}
