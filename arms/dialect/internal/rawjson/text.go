package rawjson

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"unicode/utf16"
	"unicode/utf8"
)

// unescaped maps the letter of a two-byte escape to what it stands for.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// Text decodes a valid value if it is a string. The result may share its memory.
func Text(value []byte) []byte {
	switch {
	case !IsString(value):
		return nil
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	default:
		return AppendText(make([]byte, 0, len(value)), value)
	}
}

// AppendText decodes a valid string literal onto dst.
func AppendText(dst, literal []byte) []byte {
	rest := literal[1 : len(literal)-1]
	for {
		plain := bytes.IndexByte(rest, '\\')
		if plain < 0 {
			return append(dst, rest...)
		}
		r, size := unescape(rest[plain:])
		dst = utf8.AppendRune(append(dst, rest[:plain]...), r)
		rest = rest[plain+size:]
	}
}

// Find returns where a passage first lies in a valid string literal, however the
// writer escaped it. It may overwrite scratch.
func Find(literal, passage, scratch []byte) (Span, bool) {
	at := bytes.Index(AppendText(scratch[:0], literal), passage)
	if at < 0 {
		return Span{}, false
	}
	start := advance(literal, 1, at)
	return Span{start, advance(literal, start, len(passage))}, true
}

// advance returns the offset in a literal that is n decoded bytes after from.
func advance(literal []byte, from, n int) int {
	for n > 0 {
		plain := bytes.IndexByte(literal[from:from+n], '\\')
		if plain < 0 {
			return from + n
		}
		r, size := unescape(literal[from+plain:])
		from, n = from+plain+size, n-plain-utf8.RuneLen(r)
	}
	return from
}

// unescape decodes the valid escape that data starts with.
func unescape(data []byte) (r rune, size int) {
	if c := unescaped[data[1]]; c != 0 {
		return rune(c), 2
	}
	if r = codeUnit(data); !utf16.IsSurrogate(r) {
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(data[6:])); r == utf8.RuneError {
		return r, 6
	}
	return r, 12
}

// codeUnit returns the value of the \u escape that data starts with, or -1.
func codeUnit(data []byte) rune {
	if len(data) < 6 || data[0] != '\\' || data[1] != 'u' {
		return -1
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], data[2:6]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}

// Escape returns text as it is written between the quotes of a string.
func Escape(text string) []byte {
	literal := Quote(text)
	return literal[1 : len(literal)-1]
}

// Quote returns text as a string literal.
func Quote(text string) []byte {
	literal, _ := json.Marshal(text) // a string always encodes
	return literal
}
