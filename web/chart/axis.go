package chart

import (
	"math"
	"time"
)

// Axis is a range with a few ticks at round values.
type Axis struct {
	Min, Max float64
	log      bool
	ticks    []tick
}

type tick struct {
	value float64
	label string
}

// How many labels fit across a phone.
const (
	mostTicks     = 6
	mostTimeTicks = 4
)

// Bare returns a linear axis without ticks.
func Bare(low, high float64) Axis {
	if high <= low {
		high = low + 1
	}
	return Axis{Min: low, Max: high}
}

// Linear returns an axis whose ticks are worded by label.
func Linear(low, high float64, label func(float64) string) Axis {
	a := Bare(low, high)
	return a.every(roundUp((a.Max-a.Min)/(mostTicks-1)), label)
}

// roundUp returns the least of 1, 2 and 5 times a power of ten that is at least n.
func roundUp(n float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(n)))
	for _, digit := range []float64{1, 2, 5} {
		if digit*power >= n {
			return digit * power
		}
	}
	return 10 * power
}

// every puts a tick on each multiple of step, and so on zero.
func (a Axis) every(step float64, label func(float64) string) Axis {
	for i := int64(math.Ceil(a.Min / step)); float64(i)*step <= a.Max; i++ {
		a.ticks = append(a.ticks, tick{float64(i) * step, label(float64(i) * step)})
	}
	return a
}

// Log returns a logarithmic axis; low must be above zero.
func Log(low, high float64, label func(float64) string) Axis {
	a := Linear(low, high, label)
	if a.log = true; a.Max < 10*a.Min {
		return a
	}
	for _, digits := range [][]float64{{1, 2, 5}, {1, 3}, {1}} {
		a.ticks = nil
		for power := math.Pow(10, math.Floor(math.Log10(a.Min))); power <= a.Max; power *= 10 {
			for _, digit := range digits {
				if value := digit * power; a.Min <= value && value <= a.Max {
					a.ticks = append(a.ticks, tick{value, label(value)})
				}
			}
		}
		if len(a.ticks) <= mostTicks {
			break
		}
	}
	return a
}

// Time returns an axis of Unix seconds, labelled in UTC.
func Time(from, to time.Time) Axis {
	const minute, hour, day = 60, 3600, 86400
	a := Bare(Moment(from), Moment(to))
	least := (a.Max - a.Min) / mostTimeTicks
	step, layout := day*roundUp(least/day), "Jan 2"
	for _, clock := range []float64{day, 12 * hour, 6 * hour, 3 * hour, 2 * hour, hour, 30 * minute, 15 * minute, 10 * minute, 5 * minute, 2 * minute, minute, 30, 15, 10, 5, 2, 1} {
		if clock >= least {
			step = clock
		}
	}
	switch {
	case step < minute:
		layout = time.TimeOnly
	case step < hour:
		layout = "15:04"
	case step < day:
		layout = "Jan 2 15:04"
	case step >= 100*day:
		layout = time.DateOnly
	}
	return a.every(step, func(at float64) string { return time.Unix(int64(at), 0).UTC().Format(layout) })
}

// Moment returns t as a value on a Time axis.
func Moment(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// Place returns how far along the axis a value lies, from 0 to 100.
func (a Axis) Place(value float64) float64 {
	value = min(max(value, a.Min), a.Max)
	if a.log {
		return round(100 * math.Log(value/a.Min) / math.Log(a.Max/a.Min))
	}
	return round(100 * (value - a.Min) / (a.Max - a.Min))
}

func round(n float64) float64 { return math.Round(n*100) / 100 }
