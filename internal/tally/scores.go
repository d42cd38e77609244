package tally

import (
	"maps"
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/stats"
)

// scoreBits gives 32 bins to each doubling. Scores lie between 2^-24 and 2^40
// in size, so there are at most 4,097 bins.
const scoreBits = 5

// Scores is the distribution of an arm's scores.
type Scores struct{ bins map[int]stats.Bin }

// Bins returns the scores in ascending order.
func (s *Scores) Bins() []stats.Bin {
	bins := make([]stats.Bin, 0, len(s.bins))
	for _, key := range slices.Sorted(maps.Keys(s.bins)) {
		bins = append(bins, s.bins[key])
	}
	return bins
}

func (s *Scores) add(score float64) {
	s.addBin(stats.Bin{Calls: 1, Sum: score, Least: score, Most: score})
}

func (s *Scores) addBin(bin stats.Bin) {
	key := octaveBin(math.Abs(bin.Least), scoreBits)
	if bin.Least < 0 {
		key = -key
	}
	if old, ok := s.bins[key]; ok {
		bin = stats.Bin{Calls: old.Calls + bin.Calls, Sum: old.Sum + bin.Sum, Least: min(old.Least, bin.Least), Most: max(old.Most, bin.Most)}
	} else if s.bins == nil {
		s.bins = map[int]stats.Bin{}
	}
	s.bins[key] = bin
}

func (s *Scores) merge(other value) {
	for _, bin := range other.(*Scores).bins {
		s.addBin(bin)
	}
}

func (s *Scores) encode(b []byte) []byte {
	b = appendCount(b, len(s.bins))
	for _, bin := range s.Bins() {
		b = appendSums(b, bin.Calls, bin.Sum, bin.Least, bin.Most)
	}
	return b
}

func (s *Scores) decode(in *decoder) {
	for range in.count(len(in.rest)) {
		s.addBin(stats.Bin{Calls: in.sum(), Sum: in.sum(), Least: in.sum(), Most: in.sum()})
	}
}
