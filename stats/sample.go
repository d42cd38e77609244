package stats

import "math"

// GroupSums adds up a score over each group's calls. A call in band b scores
// done[b], or censored[b] if it is censored there.
type GroupSums func(done, censored []float64) PerGroup

// Sample is one arm's calls on one metric. Percentiles are read off its Curve.
// How alike the calls of a group are is judged on bands, which may be far wider
// than the curve's steps.
type Sample struct {
	Curve
	bands Curve
	sums  GroupSums
	sizes PerGroup
}

// NewSample takes the same calls as fine steps and as bands. There must be at least one.
func NewSample(steps, bands []Step, sums GroupSums) *Sample {
	ones := make([]float64, len(bands))
	for b := range ones {
		ones[b] = 1
	}
	return &Sample{Curve: KaplanMeier(steps), bands: KaplanMeier(bands), sums: sums, sizes: sums(ones, ones)}
}

// Groups returns how many groups the calls fall in.
func (s *Sample) Groups() int { return s.sizes.Used() }

// influence returns each group's pull on log(1 - share) at the end of a band.
func (s *Sample) influence(last int) PerGroup {
	scores := make([]float64, 2*len(s.bands))
	done, censored := scores[:len(s.bands)], scores[len(s.bands):]
	// Every call pays the variance accrued while it was at risk. Scoring calls
	// against one that outlasts the band leaves the later bands at zero.
	accrued := s.bands[last].greenwood
	for b, band := range s.bands[:last+1] {
		censored[b] = accrued - band.greenwood
		done[b] = censored[b] + 1/band.passed
	}
	influence := s.sums(done, censored)
	for g := range influence {
		influence[g] -= accrued * s.sizes[g]
	}
	return influence
}

// clustering returns the design effect at the level, and the influences behind it.
func (s *Sample) clustering(level float64) (float64, PerGroup) {
	edge, ok := s.nearestEdge(level)
	if !ok {
		return s.sizes.Clumping(), PerGroup{}
	}
	influence := s.influence(edge)
	return max(1, clusteredVariance(&influence, &s.sizes)/s.bands[edge].greenwood), influence
}

// nearestEdge returns the band that ends closest to the level, of those that
// have calls on both sides. There is none when all calls share a band.
func (s *Sample) nearestEdge(level float64) (edge int, ok bool) {
	logit := func(p float64) float64 { return math.Log(p / (1 - p)) }
	nearest := math.Inf(1)
	above := min(s.bands.index(level), len(s.bands)-1)
	for b := max(above-1, 0); b <= above; b++ {
		if distance := math.Abs(logit(s.bands[b].share) - logit(level)); distance < nearest {
			edge, ok, nearest = b, true, distance
		}
	}
	return edge, ok
}
