package tally

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/tailgate-ab/tailgate/stats"
)

// armFormat starts every stored arm. It changes with the layout, the bins or the group hash.
const armFormat = 1

// maxCount keeps sums of decoded counts exact and far from overflow.
const maxCount = 1 << 48

// MarshalBinary returns the stored form, which is the same for the same calls
// in any order.
func (a *Arm) MarshalBinary() ([]byte, error) {
	b := append(make([]byte, 0, a.likelySize()), armFormat)
	for _, count := range a.all() {
		b = appendCount(b, *count)
	}
	b = appendFlag(a.First.appendBinary(b), a.Retries != nil)
	if a.Retries != nil {
		b = a.Retries.appendBinary(b)
	}
	appendCalls := func(calls *int64, b []byte) []byte { return appendCount(b, *calls) }
	b = a.Models.appendBinary(a.Sources.appendBinary(b, appendCalls), appendCalls)
	b = appendCount(appendCount(b, a.span.first), a.span.last)
	for m := range a.metrics {
		for k := range a.metrics[m] {
			b = a.metrics[m][k].appendBinary(b)
		}
	}
	return a.Detail.appendBinary(b), nil
}

func (a *Arm) likelySize() int { return 4096 + int(min(24*a.Calls, 400<<10)) }

// UnmarshalBinary replaces the arm with a stored one.
func (a *Arm) UnmarshalBinary(data []byte) (err error) {
	*a = Arm{}
	in := &cursor{rest: data}
	if format := in.count(math.MaxInt8); in.err == nil && format != armFormat {
		return fmt.Errorf("the stored tally has format %d, and this version of Tailgate reads format %d", format, armFormat)
	}
	decodeCalls := func(calls *int64, in *cursor) { *calls = int64(in.number(maxCount)) }
	for _, count := range a.all() {
		decodeCalls(count, in)
	}
	if a.First.decode(in); in.flag() {
		a.attempts(1).decode(in)
	}
	a.Sources.decode(in, maxLabels, decodeCalls)
	a.Models.decode(in, maxLabels, decodeCalls)
	a.span = span{int64(in.number(math.MaxInt64)), int64(in.number(math.MaxInt64))}
	for m := range a.metrics {
		for k := range a.metrics[m] {
			a.metrics[m][k].decode(in)
		}
	}
	if in.err != nil {
		return in.err
	}
	if in.rest, in.err = a.Detail.decode(in.rest); len(in.rest) > 0 {
		in.fail()
	}
	return in.err
}

func (a *Attempts) appendBinary(b []byte) []byte {
	for _, counts := range a.all() {
		for _, calls := range counts {
			b = appendCount(b, int64(calls))
		}
	}
	return b
}

func (a *Attempts) decode(in *cursor) {
	for _, counts := range a.all() {
		for g := range counts {
			counts[g] = float64(in.number(maxCount))
		}
	}
}

// appendBinary writes the number of calls, then the gaps between listed values,
// or else the filled bands.
func (h *histogram) appendBinary(b []byte) []byte {
	b = appendCount(b, h.calls)
	var previous listing
	for _, l := range h.sorted() {
		b, previous = binary.AppendUvarint(b, uint64(l-previous)), l
	}
	for _, band := range h.bands {
		if band != nil {
			b = band.appendBinary(b)
		}
	}
	return b
}

func (h *histogram) decode(in *cursor) {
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

// appendBinary writes the filled bins, each as its calls and the gap from the
// last one's value, and then the groups.
func (b *band) appendBinary(out []byte) []byte {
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
func (h *histogram) decodeBands(in *cursor) {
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
			in.fail()
			return
		}
		for g := range b.groups {
			b.groups[g] = uint32(in.number(math.MaxUint32))
		}
	}
}
