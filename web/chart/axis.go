package chart

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/plot"
)

// Axis is a range with the ticks that the library chose for it.
type Axis struct {
	Min, Max float64
	scale    plot.Normalizer
	ticks    plot.ConstantTicks
}

// mostTicks is how many labels fit across a phone.
const mostTicks = 6

// Bare returns a linear axis without ticks.
func Bare(low, high float64) Axis {
	if high <= low {
		high = low + 1
	}
	return Axis{Min: low, Max: high, scale: plot.LinearScale{}}
}

// Linear returns an axis whose ticks are worded by label.
func Linear(low, high float64, label func(float64) string) Axis {
	a := Bare(low, high)
	ticks := plot.DefaultTicks{}.Ticks(a.Min, a.Max)
	if len(ticks) > mostTicks {
		ticks = slices.DeleteFunc(ticks, plot.Tick.IsMinor)
	}
	// Differences are read against zero, so a tick must fall on it.
	if a.Min < 0 && a.Max > 0 && len(ticks) > 0 {
		nearest := slices.MinFunc(ticks, func(a, b plot.Tick) int { return cmp.Compare(math.Abs(a.Value), math.Abs(b.Value)) })
		for i := range ticks {
			ticks[i].Value -= nearest.Value
		}
	}
	return a.labelled(ticks, label)
}

// Log returns a logarithmic axis; low must be above zero.
func Log(low, high float64, label func(float64) string) Axis {
	a := Linear(low, high, label)
	a.scale = plot.LogScale{}
	decades := math.Log10(a.Max / a.Min)
	if decades < 1 {
		return a
	}
	var ticks []plot.Tick
	for _, digits := range [][]float64{{1, 2, 5}, {1, 3}, {1}} {
		ticks = slices.DeleteFunc(plot.LogTicks{}.Ticks(a.Min, a.Max), func(t plot.Tick) bool {
			return !t.IsMinor() || t.Value < a.Min || t.Value > a.Max || !slices.Contains(digits, leadingDigit(t.Value))
		})
		if len(ticks) <= mostTicks {
			break
		}
	}
	return a.labelled(ticks, label)
}

func leadingDigit(n float64) float64 {
	return math.Round(n / math.Pow(10, math.Floor(math.Log10(n)+1e-9)))
}

// Time returns an axis of Unix seconds, labelled in UTC.
func Time(from, to time.Time) Axis {
	const day = 24 * time.Hour
	unit, whole, layout := time.Second, time.Minute, time.TimeOnly
	switch span := to.Sub(from); {
	case span > 300*day:
		unit, whole, layout = day, day, time.DateOnly
	case span > 3*day:
		unit, whole, layout = day, day, "Jan 2"
	case span > 3*time.Hour:
		unit, whole, layout = time.Hour, day, "Jan 2 15:04"
	case span > 3*time.Minute:
		unit, whole, layout = time.Minute, time.Hour, "15:04"
	}
	// Counting in the clock's own unit makes the library's round numbers round times.
	origin := from.Truncate(whole)
	count := func(t time.Time) float64 { return float64(t.Sub(origin)) / float64(unit) }
	a := Bare(Moment(from), Moment(to))
	for _, tick := range (plot.DefaultTicks{}).Ticks(count(from), max(count(to), count(from)+1)) {
		if !tick.IsMinor() && tick.Value == math.Trunc(tick.Value) {
			at := origin.Add(time.Duration(tick.Value) * unit)
			a.ticks = append(a.ticks, plot.Tick{Value: Moment(at), Label: at.UTC().Format(layout)})
		}
	}
	return a
}

// Moment returns t as a value on a Time axis.
func Moment(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// Place returns how far along the axis a value lies, in percent.
func (a Axis) Place(value float64) float64 {
	return round(100 * a.scale.Normalize(a.Min, a.Max, value))
}

// Clamp returns the nearest value on the axis.
func (a Axis) Clamp(value float64) float64 { return min(max(value, a.Min), a.Max) }

// Unlabelled returns the same range without ticks.
func (a Axis) Unlabelled() Axis {
	a.ticks = nil
	return a
}

func (a Axis) labelled(ticks []plot.Tick, label func(float64) string) Axis {
	a.ticks = nil
	for _, tick := range ticks {
		a.ticks = append(a.ticks, plot.Tick{Value: tick.Value, Label: label(tick.Value)})
	}
	return a
}

// apply gives the library's axis no thickness, so that the data fills the
// drawing and the labels hang outside it.
func (a Axis) apply(to *plot.Axis, class string) {
	to.Min, to.Max, to.Scale = a.Min, a.Max, a.scale
	to.Padding, to.Width, to.Color = 0, 0, nil
	to.Tick.Marker, to.Tick.Length, to.Tick.Label = a.ticks, 0, lettering(class)
}
