package tally

import (
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

func (d *Detail) appendBinary(b []byte) []byte {
	b = appendCount(b, len(d.series))
	for q := range d.series {
		b = d.series[q].appendBinary(b)
	}
	for _, trend := range d.trends() {
		b = trend.appendBinary(b)
	}
	bins := d.Scores.ascending()
	b = appendCount(b, len(bins))
	for _, bin := range bins {
		b = appendSums(b, bin.calls, bin.sum, bin.least, bin.most)
	}
	b = d.Stages.appendBinary(b, (*Series).appendBinary)
	return d.Tags.appendBinary(b, (*TagValues).appendBinary)
}

// decode replaces the detail with the one at the start of b, and returns the rest of b.
func (d *Detail) decode(b []byte) ([]byte, error) {
	*d = Detail{}
	in := &cursor{rest: b}
	for q := range in.count(len(d.series)) {
		d.series[q].decode(in)
	}
	for _, trend := range d.trends() {
		trend.decode(in)
	}
	for range in.count(len(in.rest)) {
		d.Scores.addBin(scoreBin{in.sum(), in.sum(), in.sum(), in.sum()})
	}
	d.Stages.decode(in, arms.MaxStages, (*Series).decode)
	d.Tags.decode(in, maxTagNames, (*TagValues).decode)
	return in.rest, in.err
}

func (s *Series) appendBinary(b []byte) []byte {
	var used uint64
	for g := 0; s.groups != nil && g < SeriesGroups; g++ {
		if s.groups[g] != (Ratio{}) {
			used |= 1 << g
		}
	}
	b = binary.AppendUvarint(b, used)
	for ; used != 0; used &= used - 1 {
		r := s.groups[bits.TrailingZeros64(used)]
		b = appendSums(b, r.Sum, r.Base)
	}
	return b
}

func (s *Series) decode(in *cursor) {
	for used := in.number(1<<SeriesGroups - 1); used != 0; used &= used - 1 {
		s.add(bits.TrailingZeros64(used), in.sum(), in.sum())
	}
}

func (t *Trend) appendBinary(b []byte) []byte {
	for _, s := range t.series() {
		b = s.appendBinary(b)
	}
	b = appendCount(b, len(t.Bands))
	for _, band := range t.Bands {
		if b = appendSums(b, band.Calls); band.Calls > 0 {
			b = appendSums(b, band.X, band.Y)
		}
	}
	return b
}

func (t *Trend) decode(in *cursor) {
	for _, s := range t.series() {
		s.decode(in)
	}
	for i := range in.count(len(in.rest)) {
		if calls := in.sum(); calls > 0 {
			t.addBand(i, Band{calls, in.sum(), in.sum()})
		}
	}
}

func (n *Named[T]) appendBinary(b []byte, appendValue func(*T, []byte) []byte) []byte {
	b = appendCount(appendFlag(b, n.Overflowed), len(n.names))
	for name, value := range n.All() {
		b = appendValue(value, appendName(b, name))
	}
	return b
}

func (n *Named[T]) decode(in *cursor, limit int, decodeValue func(*T, *cursor)) {
	n.Overflowed = in.flag()
	for range in.count(limit) {
		decodeValue(n.keep(in.name(), limit), in)
	}
}

func (v *TagValues) appendBinary(b []byte) []byte {
	b = appendCount(appendFlag(b, v.TooMany), len(v.Calls))
	for _, value := range sortedNames(v.Calls) {
		b = appendCount(appendName(b, value), *v.Calls[value])
	}
	return b
}

func (v *TagValues) decode(in *cursor) {
	v.TooMany = in.flag()
	for range in.count(arms.MaxTagValues) {
		v.add(in.name(), int64(in.number(math.MaxInt64)))
	}
}

func sortedNames[T any](byName map[string]T) []string { return slices.Sorted(maps.Keys(byName)) }

func appendCount[T int | int64 | uint32](b []byte, n T) []byte {
	return binary.AppendUvarint(b, uint64(n))
}

func appendName(b []byte, name string) []byte { return append(appendCount(b, len(name)), name...) }

func appendFlag(b []byte, flag bool) []byte {
	if flag {
		return append(b, 1)
	}
	return append(b, 0)
}

// appendSums puts a number's low bytes last, where a round one has zeros that a varint drops.
func appendSums(b []byte, sums ...float64) []byte {
	for _, sum := range sums {
		b = binary.AppendUvarint(b, bits.ReverseBytes64(math.Float64bits(sum)))
	}
	return b
}

// cursor reads what the append functions wrote. After a fault it reads zeros.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) fail() { c.rest, c.err = nil, errors.New("the stored tally is damaged") }

func (c *cursor) number(limit uint64) uint64 {
	n, size := binary.Uvarint(c.rest)
	if size <= 0 || n > limit {
		c.fail()
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

func (c *cursor) count(limit int) int { return int(c.number(uint64(limit))) }

func (c *cursor) flag() bool { return c.number(1) == 1 }

func (c *cursor) sum() float64 {
	sum := math.Float64frombits(bits.ReverseBytes64(c.number(math.MaxUint64)))
	if math.IsNaN(sum) || math.IsInf(sum, 0) {
		c.fail()
		return 0
	}
	return sum
}

func (c *cursor) name() string {
	size := c.count(math.MaxInt32)
	if size > len(c.rest) {
		c.fail()
		return ""
	}
	name := string(c.rest[:size])
	c.rest = c.rest[size:]
	return name
}
