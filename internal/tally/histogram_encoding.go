package tally

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tailgate-ab/tailgate/stats"
)

// encode writes the number of calls, then the gaps between listed values,
// or else the filled bands.
func (h *histogram) encode(b []byte) []byte {
	b = appendCount(b, h.calls)
	var previous listing
	for _, l := range h.sorted() {
		b, previous = binary.AppendUvarint(b, uint64(l-previous)), l
	}
	for _, band := range h.bands {
		if band != nil {
			b = band.encode(b)
		}
	}
	return b
}

func (h *histogram) decode(in *decoder) {
	h.calls = int64(in.number(maxCount))
	if h.calls > maxListed {
		h.decodeBands(in)
		return
	}
	const largest = maxTicks*stats.Groups + stats.Groups - 1
	var previous listing
	h.listed = make([]listing, h.calls)
	for i := range h.listed {
		previous += listing(in.number(largest - uint64(previous)))
		h.listed[i] = previous
	}
}

// encode writes the filled bins, each as its calls and the gap from the
// last one's value, and then the groups.
func (b *band) encode(out []byte) []byte {
	var filled uint32
	for j := range b.bins {
		if b.bins[j].calls > 0 {
			filled |= 1 << j
		}
	}
	out = appendCount(out, bits.OnesCount32(filled))
	var previous uint64
	for ; filled != 0; filled &= filled - 1 {
		bin := b.bins[bits.TrailingZeros32(filled)]
		out, previous = binary.AppendUvarint(appendCount(out, bin.calls), bin.largest-previous), bin.largest
	}
	for _, calls := range &b.groups {
		out = appendCount(out, calls)
	}
	return out
}

// decodeBands reads bands until they add up to the histogram's calls. A bin's
// place follows from its value.
func (h *histogram) decodeBands(in *decoder) {
	for left := uint64(h.calls); left > 0 && in.err == nil; {
		var b *band
		var ticks uint64
		for range in.count(binsPerBand) {
			calls := in.number(left)
			ticks += in.number(maxTicks - ticks)
			i := binOf(ticks)
			b, left = h.band(i/binsPerBand), left-calls
			b.bins[i%binsPerBand].add(bin{int64(calls), ticks})
		}
		if b == nil {
			in.damaged()
			return
		}
		for g := range b.groups {
			b.groups[g] = uint32(in.number(math.MaxUint32))
		}
	}
}
