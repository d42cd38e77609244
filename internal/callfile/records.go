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
		err := badFormat(format)
		switch format {
		case "jsonl":
			err = d.readLines(table.Decode(r))
		case "csv":
			err = d.readTable(table.Decode(r))
		}
		if err != nil && !errors.Is(err, io.EOF) {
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
	want, fits := "a number", member.Type == gjson.Number
	switch {
	case member.Type == gjson.Null:
		return nil
	case f.Text != nil || f.Moment != nil:
		want, fits = "a string", member.Type == gjson.String || fits && f.Name == "unit"
	case f.flag != nil:
		want, fits = "true or false", member.IsBool()
	case f.tags != nil || f.stages != nil:
		want, fits = "an object", member.IsObject()
	case fits && !math.IsInf(member.Num, 0): // it is parsed already
		return f.named(f.SetNumber(member.Num))
	}
	if !fits {
		return fmt.Errorf("%s must be %s, not %.40s", f.Name, want, member.Raw)
	}
	return f.setText(table.TextOf(*member))
}

func (f *Field) setText(text string) error {
	if text == "" {
		return nil
	}
	return f.named(f.Set(text))
}

func (f *Field) named(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

func (d *recordDecoder) readTable(r *bufio.Reader) error {
	rows, row := &table.Splitter{Source: r, Separator: ',', Limit: maxRecordBytes}, new(table.Row)
	err := rows.Read(row)
	columns := make([]*Field, 0, len(d.fields))
	for _, name := range row.Cells {
		at := slices.Index(fieldNames, strings.ToLower(name))
		switch {
		case err != nil:
		case at < 0:
			err = table.AtLine(row.Line, unknownField(name))
		case slices.Contains(columns, &d.fields[at]):
			err = table.AtLine(row.Line, fmt.Errorf("the header has %s twice", name))
		default:
			columns = append(columns, &d.fields[at])
		}
	}
	for err == nil {
		if err = rows.Read(row); err == nil {
			d.Record = Record{Line: row.Line}
			if d.Err = decodeCells(columns, row.Cells); !d.yield(&d.Record, nil) {
				return nil
			}
		}
	}
	return err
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
