package tally

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"

	"github.com/tailgate-ab/tailgate/stats"
)

// maxCount keeps sums of decoded counts exact and far from overflow.
const maxCount = 1 << 48

var errDamaged = errors.New("the stored tally is damaged")

// count is a number of calls, as the value of a field.
type count int64

func countOf(n *int64) value { return (*count)(n) }

func (n *count) merge(other value)      { *n += *other.(*count) }
func (n *count) encode(b []byte) []byte { return appendCount(b, int64(*n)) }
func (n *count) decode(in *decoder)     { *n = count(in.number(maxCount)) }

// groupCounts is a number of calls in each group, as the value of a field.
type groupCounts struct{ *stats.PerGroup }

func (c groupCounts) merge(other value) { c.Add(other.(groupCounts).PerGroup) }

func (c groupCounts) encode(b []byte) []byte {
	for _, calls := range c.PerGroup {
		b = appendCount(b, int64(calls))
	}
	return b
}

func (c groupCounts) decode(in *decoder) {
	for g := range c.PerGroup {
		c.PerGroup[g] = float64(in.number(maxCount))
	}
}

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

// decoder reads what the append functions wrote. After a fault it reads zeros.
type decoder struct {
	rest []byte
	err  error
}

func (in *decoder) stop(err error) { in.rest, in.err = nil, cmp.Or(in.err, err) }

func (in *decoder) damaged() { in.stop(errDamaged) }

func (in *decoder) number(limit uint64) uint64 {
	n, size := binary.Uvarint(in.rest)
	if size <= 0 || n > limit {
		in.damaged()
		return 0
	}
	in.rest = in.rest[size:]
	return n
}

func (in *decoder) count(limit int) int { return int(in.number(uint64(limit))) }

func (in *decoder) flag() bool { return in.number(1) == 1 }

func (in *decoder) sum() float64 {
	sum := math.Float64frombits(bits.ReverseBytes64(in.number(math.MaxUint64)))
	if math.IsNaN(sum) || math.IsInf(sum, 0) {
		in.damaged()
		return 0
	}
	return sum
}

func (in *decoder) name() string {
	size := in.count(math.MaxInt32)
	if size > len(in.rest) {
		in.damaged()
		return ""
	}
	name := string(in.rest[:size])
	in.rest = in.rest[size:]
	return name
}
