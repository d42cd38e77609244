package tally

import (
	"math"

	"github.com/tailgate-ab/tailgate/stats"
)

// Sketch is a bucket's times of one metric.
type Sketch = sketch

// Empty reports whether the sketch has no calls.
func (s *sketch) Empty() bool { return !s.used }

// Percentile returns false when the percentile lies beyond Longest.
func (s *sketch) Percentile(level float64) (float64, bool) {
	ms := s.percentile(stats.KaplanMeier(s.steps(1)), level)
	return ms, !math.IsInf(ms, 1)
}
