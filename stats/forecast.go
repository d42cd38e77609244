package stats

import (
	"math"
	"sort"
)

const (
	// fourInFive is the normal quantile that gives a test 80% power.
	fourInFive = 0.8416
	// A forecast looks ahead in steps of 2%, up to a million times the calls so far.
	growthStep, mostGrowth = 1.02, 1e6
)

// Forecast projects an interval to a multiple of the calls behind it, called
// growth, taking new units to keep coming. Give a ratio as its logarithm. The
// interval may be a measured one, or what a planned split and pairing would give.
type Forecast struct {
	Value, Low, High float64 // one limit may be infinite
	// Floor is the part of each limit's reach that no number of calls removes.
	Floor float64
	// NoEvents marks a rate with no events yet, whose limits close in as 1/n.
	NoEvents bool
	// Critical returns the critical value, which moves with growth if the data is read repeatedly.
	Critical func(growth float64) float64
}

// ToExclude returns the growth at which the interval leaves the limit behind,
// if the value stays put. It is +Inf if it never does.
func (f Forecast) ToExclude(limit float64) float64 {
	now := f.High - f.Value
	if limit < f.Value {
		now = f.Value - f.Low
	}
	return f.until(now, math.Abs(limit-f.Value))
}

// ToNarrow returns the growth at which the interval's half-width is less than reach, or +Inf.
func (f Forecast) ToNarrow(reach float64) float64 { return f.until(f.halfWidth(), reach) }

// Detectable returns the smallest change that four experiments in five would show at that growth.
func (f Forecast) Detectable(growth float64) float64 {
	return max(f.halfWidth()-f.Floor, 0)*f.shrink(growth, fourInFive) + f.Floor
}

// ToDetect returns the growth at which that change is Detectable, or +Inf.
func (f Forecast) ToDetect(change float64) float64 {
	return leastGrowth(func(growth float64) bool { return f.Detectable(growth) < change })
}

func (f Forecast) halfWidth() float64 { return (f.High - f.Low) / 2 }

func (f Forecast) shrink(growth, power float64) float64 {
	shrink := (f.Critical(growth) + power) / f.Critical(1) / math.Sqrt(growth)
	if f.NoEvents {
		return shrink * shrink
	}
	return shrink
}

// until returns the growth that brings a limit from its reach now to within the
// room. An interval is lopsided mostly by chance, which further calls dilute.
func (f Forecast) until(now, room float64) float64 {
	settled := f.halfWidth()
	if math.IsInf(settled, 1) || f.NoEvents {
		settled = now
	}
	return leastGrowth(func(growth float64) bool {
		reach := settled + (now-settled)/growth
		return max(reach-f.Floor, 0)*f.shrink(growth, 0)+f.Floor < room
	})
}

func leastGrowth(enough func(growth float64) bool) float64 {
	steps := int(math.Log(mostGrowth) / math.Log(growthStep))
	growth := func(step int) float64 { return math.Pow(growthStep, float64(step+1)) }
	step := sort.Search(steps, func(step int) bool { return enough(growth(step)) })
	if step == steps {
		return math.Inf(1)
	}
	return growth(step)
}
