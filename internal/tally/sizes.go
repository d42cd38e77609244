package tally

import (
	"maps"
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

const (
	// sizeBits gives four bins of request size to each doubling. Stored tallies depend on it.
	sizeBits = 2
	sizeBins = 64 << sizeBits

	fewestInStratum = 50
	// With more calls unsized than this allows, having a size may depend on how a call went.
	leastSized = 0.99
)

// strataCuts are the shares of calls at which strata end. Large requests set the tail, so it is cut finer.
var strataCuts = []float64{0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995}

// sizes holds an arm's calls by the size of their request. It needs no table of size by time by
// group: a call's pull on the percentile is in the histogram, and that of its size is here.
type sizes struct{ bins map[int]*sizeBin }

type sizeBin struct {
	Bucket
	groups stats.PerGroup
}

func (b *sizeBin) fields() []field {
	return append(b.Bucket.fields(), field{"groups", groupCounts{&b.groups}})
}

func (s *sizes) bin(number int) *sizeBin {
	bin := s.bins[number]
	if bin == nil {
		if bin = new(sizeBin); s.bins == nil {
			s.bins = map[int]*sizeBin{}
		}
		s.bins[number] = bin
	}
	return bin
}

func (s *sizes) add(group int, c *arms.Call) {
	if c.RequestBytes.Known {
		bin := s.bin(octaveBin(float64(max(c.RequestBytes.Value, 1)), sizeBits) - octaveBin(1, sizeBits))
		bin.add(c)
		bin.groups[group]++
	}
}

func (s *sizes) merge(other value) {
	for number, bin := range other.(*sizes).bins {
		mergeFields(s.bin(number), bin)
	}
}

func (s *sizes) encode(b []byte) []byte {
	b = appendCount(b, len(s.bins))
	var rows [][]field
	for _, number := range slices.Sorted(maps.Keys(s.bins)) {
		b, rows = appendCount(b, number), append(rows, s.bins[number].fields())
	}
	if rows == nil {
		return b
	}
	return encodeFields(b, rows...)
}

func (s *sizes) decode(in *decoder) {
	rows := make([][]field, in.count(sizeBins))
	for i := range rows {
		rows[i] = s.bin(in.count(sizeBins)).fields()
	}
	if len(rows) > 0 {
		in.fields(rows...)
	}
}

func (s *sizes) calls() (calls float64) {
	for _, bin := range s.bins {
		calls += float64(bin.Calls())
	}
	return calls
}

// SizeStratum is the calls of two arms whose requests are about the same size, in one phase.
type SizeStratum struct {
	Calls [2]stats.PerGroup // weighted, if the arms pool phases
	Times [2]Bucket
}

// SizeStrata returns the strata of two arms of one tally, smallest first within each phase.
// A phase whose calls lack sizes has none.
func SizeStrata(pair [2]*Arm) (strata []SizeStratum) {
	controls, others := pair[0].parts(), pair[1].parts()
	for phase := range min(len(controls), len(others)) {
		parts := [2]weighted{controls[phase], others[phase]}
		sized := [2]float64{parts[0].sizes.calls(), parts[1].sizes.calls()}
		if sized[0]*sized[1] == 0 || sized[0] < leastSized*float64(parts[0].Calls) || sized[1] < leastSized*float64(parts[1].Calls) {
			continue
		}
		total, before, last := sized[0]+sized[1], 0.0, -1
		for number := range sizeBins {
			bins, calls := [2]*sizeBin{parts[0].sizes.bins[number], parts[1].sizes.bins[number]}, 0.0
			for _, bin := range bins {
				if bin != nil {
					calls += float64(bin.Calls())
				}
			}
			if calls == 0 {
				continue
			}
			if passed := cutsPassed((before+calls/2)/total, total); passed != last {
				strata, last = append(strata, SizeStratum{}), passed
			}
			strata[len(strata)-1].add(bins, parts)
			before += calls
		}
	}
	return strata
}

// cutsPassed counts the cuts below a share of the calls, of those that leave enough calls on both sides.
func cutsPassed(share, calls float64) (passed int) {
	for _, cut := range strataCuts {
		if cut < share && math.Min(cut, 1-cut)*calls >= fewestInStratum {
			passed++
		}
	}
	return passed
}

func (s *SizeStratum) add(bins [2]*sizeBin, parts [2]weighted) {
	for arm, bin := range bins {
		if bin != nil {
			mergeFields(&s.Times[arm], &bin.Bucket)
			s.Calls[arm].AddTimes(&bin.groups, parts[arm].weight)
		}
	}
}
