package callfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/table"
)

// maxRecordBytes is over ten times the largest call that can be stored.
const maxRecordBytes = 1 << 20

// Record is one row of Tailgate's own format.
type Record struct {
	Line int
	// Call may be copied and kept. Its Tags may be shared with other calls, and
	// must not be changed.
	Call arms.Call
	Err  error // why this row is bad
}

// Records reads calls in Tailgate's own "jsonl" or "csv", with no defaults filled
// in and no check of their values. The Record is reused. A bad row is a Record
// with Err set; an error from the iterator itself is its last item.
func Records(r io.Reader, format string) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		d := &recordDecoder{yield: yield}
		d.fields = Fields(&d.Call)
		err := checkFormat(format)
		switch format {
		case "jsonl":
			err = d.readLines(table.Decode(r))
		case "csv":
			err = d.readTable(table.Decode(r))
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

type recordDecoder struct {
	Record
	fields []Field
	yield  func(*Record, error) bool
}

func (d *recordDecoder) readLines(r *bufio.Reader) error {
	for line, err := range table.Lines(r, maxRecordBytes) {
		if err != nil {
			return err
		}
		d.Record = Record{Line: line.Line}
		if d.Err = d.decodeObject(line.Text); !d.yield(&d.Record, nil) {
			break
		}
	}
	return nil
}

func (d *recordDecoder) decodeObject(text string) error {
	object, err := table.ParseObject(text)
	if err != nil {
		return err
	}
	next := 0
	object.ForEach(func(key, member gjson.Result) bool {
		// Keys mostly come in the order of an export, so the search goes on from the last.
		at := slices.Index(fieldNames[next:], key.Str)
		if at >= 0 {
			at += next
		} else if at = slices.Index(fieldNames, key.Str); at < 0 {
			err = unknownField(key.Str)
			return false
		}
		next = at + 1
		err = d.fields[at].setJSON(&member)
		return err == nil
	})
	return err
}

func unknownField(name string) error {
	return fmt.Errorf("%.40q is not a field of a call: the fields are %s", name, strings.Join(fieldNames, ", "))
}

func (f *Field) setJSON(member *gjson.Result) error {
	if member.Type == gjson.Null {
		return nil
	}
	want, fits := "a number", member.Type == gjson.Number
	switch f.Value.(type) {
	case *Label, *Moment:
		want, fits = "a string", member.Type == gjson.String || fits && f.Name == "unit"
	case *flag:
		want, fits = "true or false", member.IsBool()
	case *tagSet, *stageSet:
		want, fits = "an object", member.IsObject()
	}
	if !fits {
		return fmt.Errorf("%s must be %s, not %.40s", f.Name, want, member.Raw)
	}
	if ms, ok := f.Value.(*Amount); ok && !math.IsInf(member.Num, 0) { // it is parsed already
		*ms = Amount(arms.Some(member.Num))
		return nil
	}
	return f.setText(table.TextOf(*member))
}

func (f *Field) setText(text string) error {
	if text == "" {
		return nil
	}
	if err := f.Set(text); err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

func (d *recordDecoder) readTable(r io.Reader) error {
	rows := table.NewSplitter(r, ',', maxRecordBytes)
	var columns []*Field
	for row := new(table.Row); ; {
		switch err := rows.Read(row); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case columns == nil:
			if columns, err = d.bindHeader(row.Cells); err != nil {
				return table.AtLine(row.Line, err)
			}
			continue
		}
		d.Record = Record{Line: row.Line}
		if d.Err = decodeCells(columns, row.Cells); !d.yield(&d.Record, nil) {
			return nil
		}
	}
}

func (d *recordDecoder) bindHeader(names []string) ([]*Field, error) {
	columns := make([]*Field, 0, len(d.fields))
	for _, name := range names {
		at := slices.Index(fieldNames, strings.ToLower(name))
		if at < 0 {
			return nil, unknownField(name)
		}
		if slices.Contains(columns, &d.fields[at]) {
			return nil, fmt.Errorf("the header has %s twice", name)
		}
		columns = append(columns, &d.fields[at])
	}
	return columns, nil
}

func decodeCells(columns []*Field, cells []string) error {
	if len(cells) != len(columns) {
		return fmt.Errorf("the row has %d cells, and the header %d", len(cells), len(columns))
	}
	for i, column := range columns {
		if err := column.setText(Unguard(cells[i])); err != nil {
			return err
		}
	}
	return nil
}
