package stats

import "math"

// Estimate is a value with its limits.
type Estimate struct {
	Value, Low, High float64
	// Worst is the value with any known bias counted against it, and otherwise
	// Value itself. High is the upper limit of Worst.
	Worst float64
	// Grain is the step between possible values, when calls are heavily tied.
	Grain float64
}

// Difference returns the limits of b less a, by the method of variance
// estimates recovery (Zou and Donner). r is the estimates' correlation.
func Difference(a, b Estimate, r float64) (low, high float64) {
	return leastDifference(a, b, r), -leastDifference(b, a, r)
}

// Ratio returns the limits of b over a, which are 0 and +Inf when open.
func Ratio(a, b Estimate, r float64) (low, high float64) {
	low, high = Difference(a.log(), b.log(), r)
	return math.Exp(low), math.Exp(high)
}

func (e Estimate) log() Estimate {
	return Estimate{math.Log(e.Value), math.Log(e.Low), math.Log(e.High), math.Log(e.Worst), -math.Log1p(-min(e.Grain/e.Value, 1))}
}

func leastDifference(a, b Estimate, r float64) float64 {
	x, y := b.Value-b.Low, a.High-a.Worst
	// Tied values err by whole steps, and one step in each arm does not partly
	// cancel as two smooth errors would.
	stepX, stepY := min(x, b.Grain), min(y, a.Grain)
	x, y = x-stepX, y-stepY
	least := b.Value - a.Worst - stepX - stepY - math.Sqrt(max(0, x*x+y*y-2*r*x*y))
	if math.IsNaN(least) {
		// An estimate is infinite, and only its limit says anything.
		least = b.Low - a.High
	}
	if math.IsNaN(least) {
		return math.Inf(-1)
	}
	return least
}
