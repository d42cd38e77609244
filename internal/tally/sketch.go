package tally

import (
	"math"
	"slices"
)

// A sketch has 16 bins to each doubling, from a sixteenth of a millisecond to 50 days.
const (
	sketchBits     = 4
	sketchShortest = 1.0 / 16
	sketchLongest  = 1 << 32
)

// sketch is a coarse histogram of times, good to about 3% and so enough for a chart.
type sketch struct {
	finished, censored, presumed window
	hung                         int64
	// Both are exact, and count unfinished calls at the time they ran.
	shortest, longest float64
}

func (s *sketch) add(r reading) {
	if !r.Known {
		return
	}
	s.cover(r.Value, r.Value)
	bin := sketchBin(r.Value)
	switch r.kind {
	case finishedAt, reachedAt:
		s.finished.add(bin, 1)
	case hungAt:
		s.hung++
	case presumedAt:
		s.presumed.add(bin, 1)
	default:
		s.censored.add(bin, 1)
	}
}

func sketchBin(ms float64) int {
	return octaveBin(min(max(ms, sketchShortest), sketchLongest), sketchBits)
}

func sketchEdge(bin int) float64 { return math.Float64frombits(uint64(bin) << (52 - sketchBits)) }

func (s *sketch) empty() bool {
	return len(s.finished.counts)+len(s.censored.counts)+len(s.presumed.counts) == 0 && s.hung == 0
}

func (s *sketch) cover(shortest, longest float64) {
	if s.empty() || shortest < s.shortest {
		s.shortest = shortest
	}
	s.longest = max(s.longest, longest)
}

func (s *sketch) merge(from value) {
	if other := from.(*sketch); !other.empty() {
		s.cover(other.shortest, other.longest)
		s.finished.merge(&other.finished)
		s.censored.merge(&other.censored)
		s.presumed.merge(&other.presumed)
		s.hung += other.hung
	}
}

func (s *sketch) encode(b []byte) []byte {
	b = appendCount(appendSums(b, s.shortest, s.longest), s.hung)
	return s.presumed.encode(s.censored.encode(s.finished.encode(b)))
}

func (s *sketch) decode(in *decoder) {
	s.decodeFormat1(in)
	s.presumed.decode(in)
}

// window holds the counts from its first bin in use to its last.
type window struct {
	first  int
	counts []uint32
}

func (w *window) add(bin int, calls uint32) {
	switch {
	case len(w.counts) == 0:
		w.first, w.counts = bin, make([]uint32, 1)
	case bin < w.first:
		w.first, w.counts = bin, slices.Insert(w.counts, 0, make([]uint32, w.first-bin)...)
	case bin >= w.first+len(w.counts):
		w.counts = append(w.counts, make([]uint32, bin+1-w.first-len(w.counts))...)
	}
	w.counts[bin-w.first] += calls
}

func (w *window) calls() (sum float64) {
	for _, calls := range w.counts {
		sum += float64(calls)
	}
	return sum
}

func (w *window) at(bin int) float64 {
	if bin < w.first || bin >= w.first+len(w.counts) {
		return 0
	}
	return float64(w.counts[bin-w.first])
}

func (w *window) merge(other *window) {
	if len(w.counts) == 0 {
		*w = window{other.first, slices.Clone(other.counts)}
		return
	}
	for i, calls := range other.counts {
		w.add(other.first+i, calls)
	}
}

func (w *window) encode(b []byte) []byte {
	b = appendCount(appendCount(b, w.first), len(w.counts))
	for _, calls := range w.counts {
		b = appendCount(b, calls)
	}
	return b
}

func (w *window) decode(in *decoder) {
	w.first = in.count(octaveBin(sketchLongest, sketchBits))
	w.counts = make([]uint32, in.count(len(in.rest)))
	for i := range w.counts {
		w.counts[i] = uint32(in.number(math.MaxUint32))
	}
}
