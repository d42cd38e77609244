package stats

import "math"

const (
	// JackknifeGroups is how many groups of units a Figure tells apart.
	JackknifeGroups = 32
	// NoGroup leaves no group out of a Figure.
	NoGroup = -1
)

// Figure computes a number from every group of units but one. It is NaN when
// the calls lack the facts.
type Figure func(without int) float64

// Value returns the figure over all the groups.
func (f Figure) Value() float64 { return f(NoGroup) }

// Minus returns the difference of two figures.
func (f Figure) Minus(other Figure) Figure {
	return func(without int) float64 { return f(without) - other(without) }
}

// Over returns the ratio of two figures.
func (f Figure) Over(other Figure) Figure {
	return func(without int) float64 { return f(without) / other(without) }
}

// StdErr is the jackknife's, without its factor of (G-1)/G and so a little wide.
// A group is the same units in every arm, so it allows both for calls of one
// unit being alike and for paired arms.
func (f Figure) StdErr() float64 {
	all, squares := f.Value(), 0.0
	for group := range JackknifeGroups {
		moved := f(group) - all
		squares += moved * moved
	}
	return math.Sqrt(squares)
}

// Limits returns the figure with limits at critical value z, given the groups in use.
func (f Figure) Limits(z float64, groups int) PlusMinus {
	return PlusMinus{f.Value(), overGroups(z, groups) * f.StdErr()}
}

func overGroups(z float64, groups int) float64 {
	if groups < FewestGroups {
		return math.NaN()
	}
	return Student(z, groups-1)
}

// PlusMinus is a value and how far its limits lie from it. Either may be NaN.
type PlusMinus struct{ Value, Reach float64 }

// Low returns the lower limit.
func (e PlusMinus) Low() float64 { return e.Value - e.Reach }

// High returns the upper limit.
func (e PlusMinus) High() float64 { return e.Value + e.Reach }

// Shown reports whether the limits exclude zero and the value is at least that large.
func (e PlusMinus) Shown(least float64) bool {
	return math.Abs(e.Value) > e.Reach && math.Abs(e.Value) >= least
}

// Slope returns the least-squares slope of y on x from the means of x, y, x²
// and xy, or NaN when x does not vary by more than rounding.
func Slope(x, y, xx, xy float64) float64 {
	if spread := xx - x*x; spread > xx*1e-12 {
		return (xy - x*y) / spread
	}
	return math.NaN()
}
