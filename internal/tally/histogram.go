package tally

import (
	"slices"

	"github.com/tailgate-ab/tailgate/stats"
)

// A value is kept as a whole number of ticks, and binned by the leading bits of
// that number: 512 bins to a doubling, each at most 0.2% wide.
const (
	ticksPerUnit = 1e6 // a tick of time is a nanosecond
	maxTicks     = 1<<52 - 1
	binBits      = 9
	binsPerBand  = 32

	// BinWidth is the most by which binning moves a value, as a fraction of it.
	BinWidth = 1.0 / (1 << binBits)

	// maxListed is how many values a histogram lists before it takes to counting.
	// Up to here a list is the smaller and the quicker to read.
	maxListed = 4096
)

func ticksOf(amount float64) uint64 {
	if !(amount > 0) {
		return 0
	}
	return uint64(min(amount*ticksPerUnit+0.5, maxTicks))
}

func valueOf(ticks uint64) float64 { return float64(ticks) / ticksPerUnit }

// binOf returns 0 for zero alone.
func binOf(ticks uint64) int {
	const binOfOne = 1023 << binBits
	return max(0, octaveBin(float64(int64(ticks)), binBits)-binOfOne+1)
}

// histogram holds values with their groups. Which form it takes depends only on
// how many there are, so equal contents encode alike.
type histogram struct {
	calls  int64
	listed []listing
	bands  []*band // by index; nil where empty
}

// listing is a value in ticks, times stats.Groups, plus its group.
type listing uint64

func (l listing) ticks() uint64 { return uint64(l) / stats.Groups }
func (l listing) group() int    { return int(l % stats.Groups) }

// band counts a run of bins twice: finely for percentiles, and by group for
// their variance.
type band struct {
	bins   [binsPerBand]bin
	groups [stats.Groups]uint32
}

const bandBytes = 16*binsPerBand + 4*stats.Groups

// bin keeps its largest value, so that a percentile is one that a call really had.
type bin struct {
	calls   int64
	largest uint64
}

func (h *histogram) add(ticks uint64, group int) {
	h.grow(1)
	if h.calls <= maxListed {
		h.listed = append(h.listed, listing(ticks*stats.Groups+uint64(group)))
		return
	}
	h.count(ticks, group)
}

// grow makes room for more calls.
func (h *histogram) grow(calls int64) {
	if h.calls += calls; h.calls > maxListed && h.listed != nil {
		h.countAll(h.listed)
		h.listed = nil
	}
}

func (h *histogram) count(ticks uint64, group int) {
	i := uint(binOf(ticks))
	b := h.band(int(i / binsPerBand))
	b.bins[i%binsPerBand].add(bin{1, ticks})
	b.groups[uint(group)%stats.Groups]++
}

func (h *histogram) countAll(listed []listing) {
	for _, l := range listed {
		h.count(l.ticks(), l.group())
	}
}

func (b *bin) add(other bin) { b.calls, b.largest = b.calls+other.calls, max(b.largest, other.largest) }

func (h *histogram) band(i int) *band {
	if i >= len(h.bands) {
		h.bands = append(h.bands, make([]*band, i+1-len(h.bands))...)
	}
	if h.bands[i] == nil {
		h.bands[i] = &band{}
	}
	return h.bands[i]
}

func (h *histogram) merge(from value) {
	other := from.(*histogram)
	if h.grow(other.calls); h.calls <= maxListed {
		h.listed = append(h.listed, other.listed...)
		return
	}
	h.countAll(other.listed)
	for i, from := range other.bands {
		if from == nil {
			continue
		}
		into := h.band(i)
		for j := range into.bins {
			into.bins[j].add(from.bins[j])
		}
		for g := range into.groups {
			into.groups[g] += from.groups[g]
		}
	}
}

// sorted returns the listed values in order. It leaves the histogram alone, so
// that several readers can share one.
func (h *histogram) sorted() []listing {
	if slices.IsSorted(h.listed) {
		return h.listed
	}
	listed := slices.Clone(h.listed)
	slices.Sort(listed)
	return listed
}

// listedBins counts the listed values into every bin from the lowest to the highest, which is far quicker than sorting them.
func (h *histogram) listedBins() []bin {
	first := binOf(slices.Min(h.listed).ticks())
	bins := make([]bin, binOf(slices.Max(h.listed).ticks())-first+1)
	for _, l := range h.listed {
		bins[binOf(l.ticks())-first].add(bin{1, l.ticks()})
	}
	return bins
}

// filledBins returns the bins that hold calls, in order.
func (h *histogram) filledBins() []bin {
	if len(h.listed) > 0 {
		return slices.DeleteFunc(h.listedBins(), func(b bin) bool { return b.calls == 0 })
	}
	bins := make([]bin, 0, min(h.calls, maxListed))
	for _, b := range h.bands {
		for j := 0; b != nil && j < binsPerBand; j++ {
			if b.bins[j].calls > 0 {
				bins = append(bins, b.bins[j])
			}
		}
	}
	return bins
}

// addScores adds each call's score, which depends on its band, to its group's sum.
func (h *histogram) addScores(sums *stats.PerGroup, scores *bandScores) {
	for _, l := range h.listed {
		sums[l.group()] += scores.of(binOf(l.ticks()) / binsPerBand)
	}
	for i, b := range h.bands {
		if b == nil {
			continue
		}
		if score := scores.of(i); score != 0 {
			for g := range sums {
				sums[g] += score * float64(b.groups[g])
			}
		}
	}
}

func (h *histogram) bytes() int {
	size := 8 * (cap(h.listed) + cap(h.bands))
	for _, b := range h.bands {
		if b != nil {
			size += bandBytes
		}
	}
	return size
}
