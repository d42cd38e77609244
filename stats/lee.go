package stats

import (
	"math"
	"slices"
)

// Bin sums values that lie close together.
type Bin struct{ Calls, Sum, Least, Most float64 }

// Scored describes an arm in which only some calls have a score.
type Scored struct {
	Mean  Figure // of the scores
	Share Figure // of the calls that have one
	Bins  []Bin  // the scores, in ascending order
}

// LeeBounds bounds the arm's mean score less control's, on the calls that either
// would have scored (Lee, 2009). The one with more of its calls scored is trimmed
// to the other's share, once of its best scores and once of its worst.
func LeeBounds(control, arm Scored, z float64, groups int) (worst, best PlusMinus) {
	if arm.Share.Value() < control.Share.Value() {
		best, worst = LeeBounds(arm, control, z, groups)
		return PlusMinus{-worst.Value, worst.Reach}, PlusMinus{-best.Value, best.Reach}
	}
	kept := control.Share.Over(arm.Share)
	share := kept.Value()
	// Trimming narrows the scores but divides their sum by the share kept, so this errs wide.
	spread := arm.Mean.Over(func(int) float64 { return share }).Minus(control.Mean).StdErr()
	bound := func(mean, edge float64) PlusMinus {
		fromShare := (edge - mean) * kept.StdErr() / share
		return PlusMinus{mean - control.Mean.Value(), overGroups(z, groups) * math.Hypot(spread, fromShare)}
	}
	var mirrored []Bin
	for _, bin := range slices.Backward(arm.Bins) {
		mirrored = append(mirrored, Bin{bin.Calls, -bin.Sum, -bin.Most, -bin.Least})
	}
	mean, edge := lowestShare(mirrored, share)
	return bound(lowestShare(arm.Bins, share)), bound(-mean, -edge)
}

// lowestShare returns the mean of that share of the values, and the value at
// which the rest were cut off. Where the cut divides a bin, the mean errs low.
func lowestShare(bins []Bin, share float64) (mean, edge float64) {
	var calls, sum float64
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
	return sum / (calls * share), edge
}
