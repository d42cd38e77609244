package tally

import "github.com/tailgate-ab/tailgate/arms"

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
	x, y := t.X.Without(without).Value(), t.Y.Without(without).Value()
	square := t.XX.Without(without).Value()
	spread := square - x*x
	if spread < square*1e-12 { // all that is left is rounding
		spread = 0
	}
	return Ratio{t.XY.Without(without).Value() - x*y, spread}.Value()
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

func (t *Trend) merge(other *Trend) {
	for i, s := range t.series() {
		s.merge(other.series()[i])
	}
	for i, band := range other.Bands {
		t.addBand(i, band)
	}
}
