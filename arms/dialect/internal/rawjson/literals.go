package rawjson

import (
	"encoding/binary"
	"math/bits"
)

// skipString takes the string at the scanner and reports whether it has escapes.
func (s *Scanner) skipString() (escaped bool) {
	data, i := s.data, s.pos+1
	for {
		// Prompts make up most of a body, so plain text goes by eight bytes at a time.
		for i+8 <= len(data) {
			if found := specialBytes(binary.LittleEndian.Uint64(data[i:])); found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
			i += 8
		}
		switch {
		case i >= len(data) || data[i] < ' ':
		case data[i] == '"':
			s.pos = i + 1
			return escaped
		case data[i] != '\\':
			i++
			continue
		case i+1 < len(data) && unescaped[data[i+1]] != 0:
			i, escaped = i+2, true
			continue
		case codeUnit(data[i:]) >= 0:
			i, escaped = i+6, true
			continue
		}
		s.pos = i
		s.unexpected()
		return false
	}
}

// specialBytes sets the high bit of the lowest byte that is a quote, a
// backslash or a control character. Bits above that one mean nothing.
func specialBytes(word uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// Flipping one bit turns a quote into a space, and keeps control characters below that.
	return (((word ^ ones*2) - ones*(' '+1)) | ((word ^ ones*'\\') - ones)) &^ word & highs
}

func (s *Scanner) skipWord(word string) {
	if end := s.pos + len(word); end <= len(s.data) && string(s.data[s.pos:end]) == word {
		s.pos = end
		return
	}
	s.unexpected()
}

func (s *Scanner) skipNumber() {
	s.accept('-')
	if !s.accept('0') {
		s.skipDigits()
	}
	if s.accept('.') {
		s.skipDigits()
	}
	if s.accept('e') || s.accept('E') {
		if !s.accept('+') {
			s.accept('-')
		}
		s.skipDigits()
	}
}

func (s *Scanner) accept(c byte) bool {
	if s.pos < len(s.data) && s.data[s.pos] == c {
		s.pos++
		return true
	}
	return false
}

func (s *Scanner) skipDigits() {
	end := s.pos
	for end < len(s.data) && isDigit(s.data[end]) {
		end++
	}
	if end == s.pos {
		s.unexpected()
		return
	}
	s.pos = end
}

func isDigit(c byte) bool { return c-'0' <= 9 }
