package tally

import (
	"fmt"
	"math"
	"slices"
)

// format starts whatever is stored. It changes only with the bins, the group hash
// or the bytes of an existing kind of value: a new field needs no new format.
const format = 2

// A record lists its fields once, and that list is all it takes to merge it,
// store it and read it back.
type record interface{ fields() []field }

// A field is stored under its name, which therefore never changes.
type field struct {
	name string
	value
}

// A value is anything that adds up. An empty one encodes as zeros alone.
type value interface {
	merge(other value) // other has the same type
	encode(b []byte) []byte
	decode(in *decoder) // into an empty value
}

func mergeFields(into, from record) {
	others := from.fields()
	for i, f := range into.fields() {
		f.merge(others[i].value)
	}
}

// encodeFields writes each field's name and then its value in each of the rows,
// which are records of one type. It leaves out a field that is empty in all of
// them, and ends with an empty name.
func encodeFields(b []byte, rows ...[]field) []byte {
	for i, f := range rows[0] {
		before := len(b)
		b = appendName(b, f.name)
		values := len(b)
		for _, row := range rows {
			b = row[i].encode(b)
		}
		if !slices.ContainsFunc(b[values:], func(c byte) bool { return c != 0 }) {
			b = b[:before]
		}
	}
	return appendName(b, "")
}

// fields reads what encodeFields wrote, in whatever order.
func (in *decoder) fields(rows ...[]field) {
	for name := in.name(); name != ""; name = in.name() {
		in.field(name, rows...)
	}
}

// field refuses a name that it does not know, since to skip the field would be
// to lose it when the tally is next stored.
func (in *decoder) field(name string, rows ...[]field) {
	i := slices.IndexFunc(rows[0], func(f field) bool { return f.name == name })
	if i < 0 {
		in.stop(fmt.Errorf("the stored tally has a field %.40q, which this version of Tailgate does not know", name))
		return
	}
	for _, row := range rows {
		row[i].decode(in)
	}
}

// unmarshal reads all of data, with the function for the format that it is in.
func unmarshal(data []byte, format1, current func(*decoder)) error {
	in := &decoder{rest: data}
	switch found := in.count(math.MaxInt8); found {
	case 1:
		format1(in)
	case format:
		current(in)
	default:
		in.stop(fmt.Errorf("the stored tally has format %d, and this version of Tailgate reads formats 1 to %d", found, format))
	}
	if len(in.rest) > 0 {
		in.damaged()
	}
	return in.err
}

// section is a record as the value of a field.
type section struct{ record }

func (s section) merge(other value)      { mergeFields(s, other.(section)) }
func (s section) encode(b []byte) []byte { return encodeFields(b, s.fields()) }
func (s section) decode(in *decoder)     { in.fields(s.fields()) }
