// Package sse finds and reads the events of a server-sent event stream (WHATWG
// HTML, section 9.2) in place, so that a proxy can pass on the bytes it was sent.
package sse

import "bytes"

// Splitter finds where a stream's blocks end. A block runs to a blank line. A
// comment that opens one is a block by itself, so keep-alives are not held back.
//
// It looks at each byte once, however the stream is cut into reads. The zero
// value is at the start of a stream.
type Splitter struct {
	open    bool // the block has begun
	comment bool // with a comment
	midLine bool // the current line is not empty
	afterCR bool // an LF that comes next ends no line
}

// Next takes the stream's next bytes and returns how many of them belong to the
// current block, and whether that block has ended.
func (s *Splitter) Next(data []byte) (n int, ended bool) {
	if len(data) == 0 {
		return 0, false
	}
	if !s.open {
		s.open, s.comment = true, data[0] == ':'
	}
	if s.afterCR && data[0] == '\n' {
		n++
	}
	s.afterCR = false
	for n < len(data) {
		length, ending := line(data[n:])
		n += length + ending
		if ending == 0 {
			s.midLine = true
			break
		}
		if s.comment || length == 0 && !s.midLine {
			// If this cuts a CRLF in two, the LF makes a block with no event.
			*s = Splitter{}
			return n, true
		}
		s.midLine, s.afterCR = false, n == len(data) && data[n-1] == '\r'
	}
	return n, false
}

// line returns the length of the first line, and that of its ending: 0 if it has none.
func line(data []byte) (length, ending int) {
	switch length = indexNewline(data); {
	case length < 0:
		return len(data), 0
	case bytes.HasPrefix(data[length:], []byte("\r\n")):
		return length, 2
	default:
		return length, 1
	}
}

// Event is what a block says. It may share memory with the block.
type Event struct {
	Name []byte
	Data []byte // nil when the block dispatches no event
	// Stray is the block from its first line that is no field of the standard.
	// Some servers report an error that way.
	Stray []byte
}

// Parse reads one block.
func Parse(block []byte) Event {
	var event Event
	for rest := bytes.TrimPrefix(block, []byte("\uFEFF")); len(rest) > 0; {
		length, ending := line(rest)
		field, value, _ := bytes.Cut(rest[:length], []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			event.addData(value)
		case "event":
			event.Name = value
		case "", "id", "retry":
		default:
			if event.Stray == nil {
				event.Stray = rest
			}
		}
		rest = rest[length+ending:]
	}
	return event
}

func (e *Event) addData(value []byte) {
	switch {
	case e.Data != nil:
		e.Data = append(append(e.Data, '\n'), value...)
	case value == nil:
		e.Data = []byte{}
	default:
		// With no spare capacity, a second line is joined in a copy and not in the block.
		e.Data = value[:len(value):len(value)]
	}
}

// indexNewline is bytes.IndexAny(data, "\r\n"), but several times quicker. It looks
// at a window at a time, so that a stream with no LF is not searched again and again.
func indexNewline(data []byte) int {
	const window = 512
	for start := 0; start < len(data); start += window {
		part := data[start:min(start+window, len(data))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return start + cr
		}
		if lf >= 0 {
			return start + lf
		}
	}
	return -1
}
