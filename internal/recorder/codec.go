package recorder

import (
	"encoding/binary"
	"math"

	"github.com/tailgate-ab/tailgate/arms"
)

// codec either writes or reads a record's fields, so that one list of them serves
// for both. Writing, a method appends its argument and returns it. Reading, it
// returns the next value, which is zero past the end.
type codec struct {
	reading bool
	data    []byte
	copied  string // of data: one allocation for all of a record's texts
	at      int
}

func (c *codec) pastEnd() bool { return c.at > len(c.data) }

// skip moves on by n bytes and reports whether they were there.
func (c *codec) skip(n int64) bool {
	if n < 0 || n > int64(len(c.data)-c.at) {
		c.at = len(c.data) + 1
		return false
	}
	c.at += int(n)
	return true
}

func (c *codec) byte(b byte) byte {
	if !c.reading {
		c.data = append(c.data, b)
	} else if c.skip(1) {
		b = c.data[c.at-1]
	}
	return b
}

func (c *codec) bool(yes bool) bool {
	if yes {
		return c.byte(1) != 0
	}
	return c.byte(0) != 0
}

func (c *codec) int(n int64) int64 {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, n)
		return n
	}
	n, size := binary.Varint(c.data[min(c.at, len(c.data)):])
	if size == 0 {
		size = -1
	}
	c.skip(int64(size))
	return n
}

func (c *codec) real(x float64) float64 {
	if !c.reading {
		c.data = binary.LittleEndian.AppendUint64(c.data, math.Float64bits(x))
	} else if c.skip(8) {
		x = math.Float64frombits(binary.LittleEndian.Uint64(c.data[c.at-8:]))
	}
	return x
}

func (c *codec) text(text string) string {
	if size := c.int(int64(len(text))); !c.reading {
		c.data = append(c.data, text...)
	} else if c.skip(size) {
		text = c.copied[c.at-int(size) : c.at]
	}
	return text
}

func (c *codec) texts(fields ...*string) {
	for _, text := range fields {
		*text = c.text(*text)
	}
}

func (c *codec) reals(fields ...*arms.Maybe[float64]) {
	for _, m := range fields {
		if c.bool(m.Known) {
			*m = arms.Some(c.real(m.Value))
		}
	}
}

func (c *codec) counts(fields ...*arms.Maybe[int64]) {
	for _, m := range fields {
		if c.bool(m.Known) {
			*m = arms.Some(c.int(m.Value))
		}
	}
}

func codeMap[V any](c *codec, m map[string]V, value func(V) V) map[string]V {
	n := c.int(int64(len(m)))
	if !c.reading || n == 0 {
		for name, v := range m {
			c.text(name)
			value(v)
		}
		return m
	}
	var zero V
	for m = map[string]V{}; n > 0 && !c.pastEnd(); n-- {
		name := c.text("")
		m[name] = value(zero)
	}
	return m
}
