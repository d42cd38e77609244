package tally

import (
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

// A sketch has 16 bins to each doubling, from a sixteenth of a millisecond to 50 days.
const (
	sketchBits     = 4
	sketchShortest = 1.0 / 16
	sketchLongest  = 1 << 32
)

// Sketch is a coarse histogram of times, good to about 3% and so enough for a chart.
type Sketch struct {
	finished, censored window
	hung               int64 // taken to outlast every other call
	// Both are exact, and count unfinished calls at the time they ran.
	shortest, Longest float64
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

func (w *window) merge(other *window) {
	for i, calls := range other.counts {
		w.add(other.first+i, calls)
	}
}

// between counts the calls from one bin up to, but not in, another.
func (w *window) between(from, to int) (calls float64) {
	for bin := max(from, w.first); bin < min(to, w.first+len(w.counts)); bin++ {
		calls += float64(w.counts[bin-w.first])
	}
	return calls
}

// Empty reports whether the sketch has no calls.
func (s *Sketch) Empty() bool {
	return len(s.finished.counts)+len(s.censored.counts) == 0 && s.hung == 0
}

func (s *Sketch) cover(shortest, longest float64) {
	if s.Empty() || shortest < s.shortest {
		s.shortest = shortest
	}
	if longest > s.Longest {
		s.Longest = longest
	}
}

func (s *Sketch) add(ms arms.Maybe[float64], k kind) {
	if !ms.Known {
		return
	}
	s.cover(ms.Value, ms.Value)
	bin := octaveBin(min(max(ms.Value, sketchShortest), sketchLongest), sketchBits)
	switch k {
	case finishedAt:
		s.finished.add(bin, 1)
	case hungAt:
		s.hung++
	default:
		s.censored.add(bin, 1)
	}
}

func (s *Sketch) merge(other *Sketch) {
	if !other.Empty() {
		s.cover(other.shortest, other.Longest)
		s.finished.merge(&other.finished)
		s.censored.merge(&other.censored)
		s.hung += other.hung
	}
}

// Percentile returns the Kaplan-Meier percentile, or false when it lies beyond Longest.
func (s *Sketch) Percentile(level float64) (float64, bool) {
	atRisk := s.finished.between(0, math.MaxInt) + s.censored.between(s.finished.first, math.MaxInt) + float64(s.hung)
	done := 0.0
	for i, count := range s.finished.counts {
		bin, calls := s.finished.first+i, float64(count)
		rise := (1 - done) * calls / atRisk
		if calls > 0 && done+rise >= level-1e-9 {
			// The bin's calls are taken to lie evenly within it.
			rank := math.Ceil((level-done)/rise*calls - 1e-6)
			from, to := max(sketchEdge(bin), s.shortest), min(sketchEdge(bin+1), s.Longest)
			return min(from+(to-from)*(rank-0.5)/calls, s.Longest), true
		}
		done += rise
		atRisk -= calls + s.censored.between(bin, bin+1)
	}
	return 0, false
}

func sketchEdge(bin int) float64 { return math.Float64frombits(uint64(bin) << (52 - sketchBits)) }
