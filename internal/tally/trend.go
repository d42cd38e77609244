package tally

import (
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// trendBits gives four bands to each doubling of X, and so at most 125.
const trendBits = 2

// Trend holds what a straight line of a time (Y) on a count (X) needs.
type Trend struct {
	X, Y, XX, XY Series
	// Bands sums the calls that lie close together in X, in order of X. Some are empty.
	Bands []Band
}

// Band is a sum over calls.
type Band struct{ Calls, X, Y float64 }

// Slope returns the least-squares slope over every group but one, or NaN when X does not vary.
func (t *Trend) Slope(without int) float64 {
	mean := func(s Series) float64 { return s.Without(without).Value() }
	return stats.Slope(mean(t.X), mean(t.Y), mean(t.XX), mean(t.XY))
}

func (t *Trend) add(group int, count arms.Maybe[int64], ms float64) {
	if !count.Known {
		return
	}
	x, y := float64(min(max(count.Value, 0), arms.MaxTokens)), onGrid(ms, timeGrid)
	t.X.add(group, x, 1)
	t.Y.add(group, y, 1)
	t.XX.add(group, x*x, 1)
	t.XY.add(group, x*y, 1)
	t.addBand(octaveBin(x+1, trendBits)-octaveBin(1, trendBits), Band{1, x, y})
}

func (t *Trend) addBand(i int, more Band) {
	if i >= len(t.Bands) {
		t.Bands = append(t.Bands, make([]Band, i+1-len(t.Bands))...)
	}
	t.Bands[i].Add(more)
}

// Add adds another band's calls.
func (b *Band) Add(more Band) {
	b.Calls += more.Calls
	b.X += more.X
	b.Y += more.Y
}

func (t *Trend) series() [4]*Series { return [...]*Series{&t.X, &t.Y, &t.XX, &t.XY} }

func (t *Trend) merge(from value) {
	other := from.(*Trend)
	for i, s := range t.series() {
		s.merge(other.series()[i])
	}
	for i, band := range other.Bands {
		t.addBand(i, band)
	}
}

func (t *Trend) encode(b []byte) []byte {
	for _, s := range t.series() {
		b = s.encode(b)
	}
	b = appendCount(b, len(t.Bands))
	for _, band := range t.Bands {
		if b = appendSums(b, band.Calls); band.Calls > 0 {
			b = appendSums(b, band.X, band.Y)
		}
	}
	return b
}

func (t *Trend) decode(in *decoder) {
	for _, s := range t.series() {
		s.decode(in)
	}
	for i := range in.count(len(in.rest)) {
		if calls := in.sum(); calls > 0 {
			t.addBand(i, Band{calls, in.sum(), in.sum()})
		}
	}
}
