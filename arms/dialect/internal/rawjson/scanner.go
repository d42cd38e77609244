// Package rawjson reads and edits JSON where it lies. One pass both validates a
// document and finds what a caller wants in it, and an edit leaves every other
// byte as it came. Path libraries such as gjson need a pass for each of these.
package rawjson

import (
	"bytes"
	"fmt"
)

// Span is where a value lies in a document. The zero Span is no value.
type Span struct{ Start, End int }

// Exists reports whether the span holds a value.
func (s Span) Exists() bool { return s.End > s.Start }

// Len returns the number of bytes.
func (s Span) Len() int { return s.End - s.Start }

// In returns the span's bytes.
func (s Span) In(data []byte) []byte { return data[s.Start:s.End] }

// Scanner walks a document once, without allocating. Each reading method takes
// the next value, and yields a zero result if that is of another type. After a
// fault they all do, and Finish reports it.
type Scanner struct {
	data     []byte
	pos      int
	depth    int
	maxDepth int
	err      error
}

// Scan returns a scanner that refuses nesting deeper than maxDepth.
func Scan(data []byte, maxDepth int) Scanner { return Scanner{data: data, maxDepth: maxDepth} }

// Within returns a scanner over one value of a document that is known to be
// valid. Its spans are relative to the whole document.
func Within(data []byte, value Span) Scanner {
	return Scanner{data: data[:value.End], pos: value.Start, maxDepth: len(data)}
}

// Finish returns the first fault, which includes anything after the first value.
func (s *Scanner) Finish() error {
	if s.Peek(); s.pos < len(s.data) {
		s.unexpected()
	}
	return s.err
}

// Fail stops the scan with a fault of the caller's.
func (s *Scanner) Fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.pos = len(s.data)
}

// unexpected gives the place and not the text, which may be part of a prompt.
func (s *Scanner) unexpected() {
	if s.err != nil {
		return
	}
	if s.pos >= len(s.data) {
		s.Fail(fmt.Errorf("is not valid JSON: it ends too early, after %d bytes", len(s.data)))
		return
	}
	s.Fail(fmt.Errorf("is not valid JSON: byte %d is unexpected", s.pos+1))
}

// Peek returns the first byte of the next value, and 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// Offset returns how far the scanner has read.
func (s *Scanner) Offset() int { return s.pos }

// Members ranges over the names in an object, with the scanner at the start of
// each value. A value that the loop does not take is skipped. The loop must not break.
func (s *Scanner) Members(yield func(name []byte) bool) {
	for more := s.enter('{', '}'); more; more = s.proceed('}') {
		if s.Peek() != '"' {
			s.unexpected()
			return
		}
		start := s.pos
		escaped := s.skipString()
		end := s.pos
		if s.Peek() != ':' {
			s.unexpected()
			return
		}
		name := s.data[start+1 : end-1]
		if escaped {
			name = AppendText(nil, s.data[start:end])
		}
		s.pos++
		s.Peek()
		start = s.pos
		if yield(name); s.pos == start {
			s.Skip()
		}
	}
}

// Elements ranges over the indices of an array, as Members does over an object.
func (s *Scanner) Elements(yield func(index int) bool) {
	for i, more := 0, s.enter('[', ']'); more; i, more = i+1, s.proceed(']') {
		s.Peek()
		start := s.pos
		if yield(i); s.pos == start {
			s.Skip()
		}
	}
}

// Each ranges over an array's elements, or once over a value that is no array.
func (s *Scanner) Each(yield func(index int) bool) {
	if s.Peek() == '[' {
		s.Elements(yield)
		return
	}
	start := s.pos
	if yield(0); s.pos == start {
		s.Skip()
	}
}

// enter steps into an object or array and reports whether it holds anything.
func (s *Scanner) enter(opening, closing byte) bool {
	if s.Peek() != opening {
		s.Skip()
		return false
	}
	if s.depth >= s.maxDepth {
		s.Fail(fmt.Errorf("is nested more than %d levels deep at byte %d", s.maxDepth, s.pos+1))
		return false
	}
	if s.pos++; s.Peek() == closing {
		s.pos++
		return false
	}
	s.depth++
	return true
}

func (s *Scanner) proceed(closing byte) bool {
	switch s.Peek() {
	case ',':
		s.pos++
		return true
	case closing:
		s.pos++
		s.depth--
	default:
		s.unexpected()
	}
	return false
}

// Skip takes a value of any type and returns where it lies.
func (s *Scanner) Skip() Span {
	first := s.Peek()
	start := s.pos
	switch first {
	case '"':
		s.skipString()
	case '{':
		s.Members(func([]byte) bool { return true })
	case '[':
		s.Elements(func(int) bool { return true })
	case 't':
		s.skipWord("true")
	case 'f':
		s.skipWord("false")
	case 'n':
		s.skipWord("null")
	default:
		s.skipNumber()
	}
	if s.err != nil {
		return Span{}
	}
	return Span{start, s.pos}
}

// Raw takes a value of any type and returns its bytes.
func (s *Scanner) Raw() []byte { return s.Skip().In(s.data) }

// Text takes a string and decodes it. The result may share the document's memory.
func (s *Scanner) Text() []byte { return Text(s.Raw()) }

// HasText takes a value and reports whether it is a string that is not empty.
func (s *Scanner) HasText() bool {
	raw := s.Raw()
	return IsString(raw) && len(raw) > 2
}

// Present takes a value and reports whether it is anything but null.
func (s *Scanner) Present() bool { return !IsNull(s.Raw()) }

// True takes a value and reports whether it is true.
func (s *Scanner) True() bool { return string(s.Raw()) == "true" }

// Count takes a whole number from 0 to limit.
func (s *Scanner) Count(limit int64) (n int64, ok bool) {
	digits := bytes.TrimSuffix(s.Raw(), []byte(".0"))
	for _, c := range digits {
		if n = n*10 + int64(c-'0'); !isDigit(c) || n > limit {
			return 0, false
		}
	}
	return n, len(digits) > 0
}

// IsString reports whether a value is a string.
func IsString(value []byte) bool { return len(value) > 0 && value[0] == '"' }

// IsNull reports whether a value is null or missing.
func IsNull(value []byte) bool { return len(value) == 0 || string(value) == "null" }
