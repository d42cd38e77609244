package tally

import (
	"maps"
	"math"
	"slices"
)

// scoreBits gives 32 bins to each doubling. Scores lie between 2^-24 and 2^40
// in size, so there are at most 4,097 bins.
const scoreBits = 5

// Scores is the distribution of an arm's scores.
type Scores struct{ bins map[int]*scoreBin }

type scoreBin struct{ calls, sum, least, most float64 }

func (s *Scores) add(score float64) { s.addBin(scoreBin{1, score, score, score}) }

func (s *Scores) addBin(more scoreBin) {
	key := octaveBin(math.Abs(more.least), scoreBits)
	if more.least < 0 {
		key = -key
	}
	bin := s.bins[key]
	if bin == nil {
		if s.bins == nil {
			s.bins = map[int]*scoreBin{}
		}
		bin = &scoreBin{least: more.least, most: more.most}
		s.bins[key] = bin
	}
	*bin = scoreBin{bin.calls + more.calls, bin.sum + more.sum, min(bin.least, more.least), max(bin.most, more.most)}
}

func (s *Scores) merge(other *Scores) {
	for _, bin := range other.bins {
		s.addBin(*bin)
	}
}

func (s *Scores) ascending() []scoreBin {
	bins := make([]scoreBin, 0, len(s.bins))
	for _, key := range slices.Sorted(maps.Keys(s.bins)) {
		bins = append(bins, *s.bins[key])
	}
	return bins
}

// Trimmed is the mean of some of the scores, and the score at which the rest were cut off.
type Trimmed struct{ Mean, Edge float64 }

// Trim returns the means of the lowest and of the highest share of the scores.
// Where the cut divides a bin of unequal scores, both err outwards.
func (s *Scores) Trim(share float64) (lowest, highest Trimmed) {
	bins := s.ascending()
	lowest = lowestShare(bins, share)
	slices.Reverse(bins)
	for i, bin := range bins {
		bins[i] = scoreBin{bin.calls, -bin.sum, -bin.most, -bin.least}
	}
	mirrored := lowestShare(bins, share)
	return lowest, Trimmed{-mirrored.Mean, -mirrored.Edge}
}

func lowestShare(bins []scoreBin, share float64) Trimmed {
	var calls, sum, edge float64
	for _, bin := range bins {
		calls += bin.calls
	}
	wanted := calls * share
	for _, bin := range bins {
		taken := min(wanted, bin.calls)
		sum += max(taken*bin.least, bin.sum-(bin.calls-taken)*bin.most)
		edge = bin.most
		if wanted -= taken; wanted <= 0 {
			break
		}
	}
	return Trimmed{sum / (calls * share), edge}
}
