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

// Joint is what two estimates' own limits do not say about their comparison.
type Joint struct {
	Correlation float64
	// Widening is the reach that further errors would give the comparison's limits by themselves.
	Widening float64
}

// Widening returns the reach of limits at critical value z, which is 0 with no variance whatever z is.
func Widening(z, variance float64) float64 {
	if variance <= 0 {
		return 0
	}
	return z * math.Sqrt(variance)
}

// Difference returns the limits of b less a, by the method of variance
// estimates recovery (Zou and Donner).
func (j Joint) Difference(a, b Estimate) (low, high float64) {
	return j.leastDifference(a, b), -j.leastDifference(b, a)
}

// Ratio returns the limits of b over a, which are 0 and +Inf when open.
func (j Joint) Ratio(a, b Estimate) (low, high float64) {
	low, high = j.Difference(a.log(), b.log())
	return math.Exp(low), math.Exp(high)
}

// Difference is that of estimates with correlation r.
func Difference(a, b Estimate, r float64) (low, high float64) {
	return Joint{Correlation: r}.Difference(a, b)
}

// Ratio is that of estimates with correlation r.
func Ratio(a, b Estimate, r float64) (low, high float64) { return Joint{Correlation: r}.Ratio(a, b) }

func (e Estimate) log() Estimate {
	return Estimate{math.Log(e.Value), math.Log(e.Low), math.Log(e.High), math.Log(e.Worst), -math.Log1p(-min(e.Grain/e.Value, 1))}
}

func (j Joint) leastDifference(a, b Estimate) float64 {
	x, y := b.Value-b.Low, a.High-a.Worst
	// Tied values err by whole steps, and one step in each arm does not partly
	// cancel as two smooth errors would.
	stepX, stepY := min(x, b.Grain), min(y, a.Grain)
	x, y = x-stepX, y-stepY
	least := b.Value - a.Worst - stepX - stepY - math.Sqrt(max(0, x*x+y*y-2*j.Correlation*x*y)+j.Widening*j.Widening)
	if math.IsNaN(least) {
		// An estimate is infinite, and only its limit says anything.
		least = b.Low - a.High
	}
	if math.IsNaN(least) {
		return math.Inf(-1)
	}
	return least
}
