package tally

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tailgate-ab/tailgate/stats"
)

// seriesGroups is how many groups of units a Series tells apart. Stored tallies depend on it.
const seriesGroups = stats.JackknifeGroups

// Values are rounded to a power of two, which keeps their sums exact: the order
// of calls and merges then changes no bit of a tally.
const (
	timeGrid  = 1 << 10 // steps in a millisecond
	scoreGrid = 1 << 24 // steps in one point
)

func onGrid(value, steps float64) float64 { return math.RoundToEven(value*steps) / steps }

// Ratio is a sum and what it is divided by, which for a mean is a count of calls.
type Ratio struct{ Sum, Base float64 }

// Value is NaN when there is nothing to divide by.
func (r Ratio) Value() float64 {
	if r.Base == 0 {
		return math.NaN()
	}
	return r.Sum / r.Base
}

// Series is a Ratio kept by group of units. Calls of one unit are alike, so an
// interval comes from how much a figure moves when one group is left out.
type Series struct{ groups *[seriesGroups]Ratio }

// Without returns the ratio over every group but one.
func (s Series) Without(group int) Ratio {
	var all Ratio
	if s.groups == nil {
		return all
	}
	for g, r := range s.groups {
		if g != group {
			all.Sum += r.Sum
			all.Base += r.Base
		}
	}
	return all
}

// All returns the ratio over every group.
func (s Series) All() Ratio { return s.Without(stats.NoGroup) }

// Rate returns a series of counts as a share that knows its variance.
func (s Series) Rate() stats.Rate {
	var hits, calls stats.PerGroup
	for g := 0; s.groups != nil && g < seriesGroups; g++ {
		hits[g], calls[g] = s.groups[g].Sum, s.groups[g].Base
	}
	return stats.NewRate(&hits, &calls)
}

// Groups counts the groups in use.
func (s Series) Groups() (n int) {
	for g := 0; s.groups != nil && g < seriesGroups; g++ {
		if s.groups[g].Base > 0 {
			n++
		}
	}
	return n
}

func (s *Series) add(group int, sum, base float64) {
	if s.groups == nil {
		s.groups = new([seriesGroups]Ratio)
	}
	s.groups[group].Sum += sum
	s.groups[group].Base += base
}

func (s *Series) addTime(group int, ms float64) { s.add(group, onGrid(ms, timeGrid), 1) }

func (s *Series) count(group int, yes bool) { s.add(group, float64(oneIf(yes)), 1) }

func (s *Series) merge(from value) {
	other := from.(*Series)
	if other.groups == nil {
		return
	}
	for g, r := range other.groups {
		s.add(g, r.Sum, r.Base)
	}
}

// encode writes a bit for each group in use, and then their sums.
func (s *Series) encode(b []byte) []byte {
	var used uint64
	for g := 0; s.groups != nil && g < seriesGroups; g++ {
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

func (s *Series) decode(in *decoder) {
	for used := in.number(1<<seriesGroups - 1); used != 0; used &= used - 1 {
		s.add(bits.TrailingZeros64(used), in.sum(), in.sum())
	}
}

// octaveBin numbers bins of positive values, 1<<bits of them to each doubling.
func octaveBin(value float64, bits uint) int { return int(math.Float64bits(value) >> (52 - bits)) }
