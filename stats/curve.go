package stats

import (
	"math"
	"sort"
)

// negligible is above the rounding error of a share, and below one call's part
// in a billion.
const negligible = 1e-10

// Step counts the calls at one value: those that got there, and those known
// only to go on for longer. Counts may be weighted.
type Step struct{ Value, Done, Censored float64 }

// Curve is a Kaplan-Meier estimate of a distribution.
type Curve []point

type point struct {
	value     float64
	share     float64 // of calls that take at most value
	atRisk    float64 // calls that take at least value
	passed    float64 // those of them that are not done at value
	greenwood float64 // the variance of log(1 - share), for independent calls
}

// KaplanMeier estimates a distribution from steps in ascending order.
func KaplanMeier(steps []Step) Curve {
	var atRisk float64
	for _, step := range steps {
		atRisk += step.Done + step.Censored
	}
	curve, surviving, greenwood := make(Curve, len(steps)), 1.0, 0.0
	for i, step := range steps {
		passed := atRisk - step.Done
		switch {
		case step.Done == 0:
		case passed < math.Sqrt(negligible):
			surviving = 0
		default:
			surviving *= passed / atRisk
			greenwood += step.Done / (atRisk * passed)
		}
		curve[i] = point{step.Value, 1 - surviving, atRisk, passed, greenwood}
		atRisk = passed - step.Censored
	}
	return curve
}

// index returns the first point whose share reaches the level, or len(c).
func (c Curve) index(level float64) int {
	level = max(level-negligible, negligible)
	return sort.Search(len(c), func(i int) bool { return c[i].share >= level })
}

// Quantile returns the smallest value at which the curve reaches the level.
func (c Curve) Quantile(level float64) float64 {
	if i := c.index(level); i < len(c) {
		return c[i].value
	}
	return math.Inf(1)
}

// Share returns the share of calls that take at most the value.
func (c Curve) Share(value float64) float64 {
	return c.shareBefore(sort.Search(len(c), func(i int) bool { return c[i].value > value }))
}

func (c Curve) shareBefore(i int) float64 {
	if i == 0 {
		return 0
	}
	return c[i-1].share
}

// Calls returns how many calls the curve rests on.
func (c Curve) Calls() float64 {
	if len(c) == 0 {
		return 0
	}
	return c[0].atRisk
}

// Longest returns the largest value seen, censored or not.
func (c Curve) Longest() float64 {
	if len(c) == 0 {
		return 0
	}
	return c[len(c)-1].value
}

// CensoredBefore counts the calls that were last seen short of the value.
func (c Curve) CensoredBefore(value float64) (calls float64) {
	for i := 0; i+1 < len(c) && c[i].value < value; i++ {
		calls += c[i].passed - c[i+1].atRisk
	}
	return calls
}
