package tally

import (
	"slices"

	"github.com/tailgate-ab/tailgate/stats"
)

// Trimmed is the mean of some of the scores, and the score at which the rest were cut off.
type Trimmed struct{ Mean, Edge float64 }

// Trim returns the means of the lowest and of the highest share of the scores.
// Where the cut divides a bin of unequal scores, both err outwards.
func (s *Scores) Trim(share float64) (lowest, highest Trimmed) {
	bins := s.Bins()
	lowest = lowestShare(bins, share)
	slices.Reverse(bins)
	for i, bin := range bins {
		bins[i] = stats.Bin{Calls: bin.Calls, Sum: -bin.Sum, Least: -bin.Most, Most: -bin.Least}
	}
	mirrored := lowestShare(bins, share)
	return lowest, Trimmed{-mirrored.Mean, -mirrored.Edge}
}

func lowestShare(bins []stats.Bin, share float64) Trimmed {
	var calls, sum, edge float64
	for _, bin := range bins {
		calls += bin.Calls
	}
	wanted := calls * share
	for _, bin := range bins {
		taken := min(wanted, bin.Calls)
		sum += max(taken*bin.Least, bin.Sum-(bin.Calls-taken)*bin.Most)
		edge = bin.Most
		if wanted -= taken; wanted <= 0 {
			break
		}
	}
	return Trimmed{sum / (calls * share), edge}
}
