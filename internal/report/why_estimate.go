package report

import (
	"math"

	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// figure computes a number from every group of units but one. It is NaN when
// the calls lack the facts.
type figure func(without int) float64

func meanOf(s tally.Series) figure {
	return func(without int) float64 { return s.Without(without).Value() }
}

func (f figure) value() float64 { return f(tally.NoGroup) }

// known returns the value, or nil.
func (f figure) known() *float64 { return finite(f.value()) }

func (f figure) minus(other figure) figure {
	return func(without int) float64 { return f(without) - other(without) }
}

// standardError is the jackknife's. A group is the same units in every arm, so
// it allows both for calls of one unit being alike and for paired arms.
func (f figure) standardError() float64 {
	all, squares := f.value(), 0.0
	for group := range tally.SeriesGroups {
		moved := f(group) - all
		squares += moved * moved
	}
	return math.Sqrt(squares)
}

// estimate is a value and how far its limits lie from it. Either may be NaN.
type estimate struct{ value, reach float64 }

// estimate gives the figure limits at the critical value z. It was computed from the given series.
func (f figure) estimate(z float64, from ...tally.Series) estimate {
	return estimate{f.value(), overGroups(z, from...) * f.standardError()}
}

// overGroups turns z into Student's t for the series with the fewest groups.
func overGroups(z float64, series ...tally.Series) float64 {
	groups := tally.SeriesGroups
	for _, s := range series {
		groups = min(groups, s.Groups())
	}
	if groups < stats.FewestGroups {
		return math.NaN()
	}
	return stats.Student(z, groups-1)
}

func (e estimate) interval() Interval {
	return Interval{Value: finite(e.value), Low: finite(e.value - e.reach), High: finite(e.value + e.reach)}
}

// shown reports whether the limits exclude zero and the value is large enough to matter.
func (e estimate) shown(least float64) bool {
	return math.Abs(e.value) > e.reach && math.Abs(e.value) >= least
}
