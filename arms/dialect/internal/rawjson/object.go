package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// maxMembers keeps an index from taking far more memory than its object.
const maxMembers = 10_000

// Object indexes the members of an object, and collects edits to it.
type Object struct {
	// Proto makes snake_case and lowerCamelCase names alike, as they are in
	// the JSON form of protocol buffers.
	Proto bool

	data    []byte
	members []member
	splices []splice // in order of position
}

type member struct {
	name   []byte
	before []byte // the quoted name, the colon and the space around them
	value  Span
	edited []byte // in place of value
	after  []byte // space
}

type splice struct {
	Span
	text []byte
}

// Read indexes the object that is the scanner's document. If visit is not nil it
// is called at each value, and may take it.
func (o *Object) Read(s *Scanner, visit func(name []byte)) error {
	if s.Peek() != '{' {
		s.Skip()
		s.Fail(errors.New("is not a JSON object"))
		return s.Finish()
	}
	o.data, o.members = s.data, make([]member, 0, 6)
	from := s.pos + 1
	for name := range s.Members {
		start := s.pos
		if visit != nil {
			visit(name)
		}
		if s.pos == start {
			s.Skip()
		}
		if len(o.members) == maxMembers {
			s.Fail(fmt.Errorf("has more than %d fields", maxMembers))
		}
		end := s.pos
		if s.Peek(); s.err == nil {
			o.members = append(o.members, member{name: name, before: s.data[from:start], value: Span{start, end}, after: s.data[end:s.pos]})
		}
		from = s.pos + 1
	}
	return s.Finish()
}

// Clone returns a copy that can be edited apart from o.
func (o *Object) Clone() Object {
	const room = 2 // for the members that an edit usually adds
	members := append(make([]member, 0, len(o.members)+room), o.members...)
	return Object{Proto: o.Proto, data: o.data, members: members, splices: slices.Clone(o.splices)}
}

// Span returns where a member's value lay before any edit. Of two members with
// one name the last counts, as it does for most readers.
func (o *Object) Span(name string) Span {
	if m := o.find(name); m != nil {
		return m.value
	}
	return Span{}
}

// Get returns a member's value, or nil. It does not show splices.
func (o *Object) Get(name string) []byte {
	switch m := o.find(name); {
	case m == nil:
		return nil
	case m.edited != nil:
		return m.edited
	default:
		return m.value.In(o.data)
	}
}

// All ranges over every member's name and value, repeated names too. It does not show splices.
func (o *Object) All(yield func(name, value []byte) bool) {
	for i := range o.members {
		m := &o.members[i]
		value := m.edited
		if value == nil {
			value = m.value.In(o.data)
		}
		if !yield(m.name, value) {
			return
		}
	}
}

func (o *Object) find(name string) *member {
	for i := len(o.members) - 1; i >= 0; i-- {
		if m := &o.members[i]; o.same(m.name, name) {
			return m
		}
	}
	return nil
}

func (o *Object) same(a []byte, b string) bool {
	if string(a) == b || !o.Proto {
		return string(a) == b
	}
	var left, right [64]byte
	return bytes.Equal(appendCamel(left[:0], a), appendCamel(right[:0], b))
}

func appendCamel[T string | []byte](dst []byte, name T) []byte {
	for i := 0; i < len(name); i++ {
		c := name[i]
		if c == '_' && i+1 < len(name) && name[i+1]-'a' < 26 {
			i++
			c = name[i] - 'a' + 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

// Set gives a member a new value in its old place, or adds it at the end.
func (o *Object) Set(name string, value []byte) {
	if m := o.find(name); m != nil {
		m.edited = value
		return
	}
	o.members = append(o.members, member{name: []byte(name), before: append(Quote(name), ':'), edited: value})
}

// Delete removes every member of that name.
func (o *Object) Delete(name string) {
	o.members = slices.DeleteFunc(o.members, func(m member) bool { return o.same(m.name, name) })
}

// Merge applies one member of a merge patch (RFC 7396): null removes it, an
// object is merged into it, and any other value replaces it.
func (o *Object) Merge(name string, patch []byte) {
	var changes Object
	if patch = bytes.TrimSpace(patch); IsNull(patch) {
		o.Delete(name)
	} else if patch[0] != '{' || !changes.readValid(patch) {
		o.Set(name, patch)
	} else {
		target := Object{Proto: o.Proto}
		if !target.readValid(o.Get(name)) {
			target.members = nil
		}
		for _, change := range changes.members {
			target.Merge(string(change.name), change.value.In(patch))
		}
		o.Set(name, target.AppendTo(nil))
	}
}

func (o *Object) readValid(value []byte) bool {
	s := Within(value, Span{0, len(value)})
	return o.Read(&s, nil) == nil
}

// Splice replaces bytes inside a member's value. Splices must not overlap; those
// at one position keep their order.
func (o *Object) Splice(span Span, text []byte) {
	i := len(o.splices)
	for i > 0 && o.splices[i-1].Start > span.Start {
		i--
	}
	o.splices = slices.Insert(o.splices, i, splice{span, text})
}

// Size returns a length that the edited object does not exceed.
func (o *Object) Size() int {
	size := len(o.data)
	for i := range o.members {
		if m := &o.members[i]; m.edited != nil {
			size += len(m.before) + len(m.edited) + len(",")
		}
	}
	for _, s := range o.splices {
		size += len(s.text)
	}
	return size
}

// AppendTo writes the edited object onto dst.
func (o *Object) AppendTo(dst []byte) []byte {
	dst = append(dst, '{')
	for i := range o.members {
		m := &o.members[i]
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(o.appendValue(append(dst, m.before...), m), m.after...)
	}
	return append(dst, '}')
}

func (o *Object) appendValue(dst []byte, m *member) []byte {
	if m.edited != nil {
		return append(dst, m.edited...)
	}
	from := m.value.Start
	for _, s := range o.splices {
		if s.Start >= from && s.End <= m.value.End {
			dst, from = append(append(dst, o.data[from:s.Start]...), s.text...), s.End
		}
	}
	return append(dst, o.data[from:m.value.End]...)
}
