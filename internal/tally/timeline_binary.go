package tally

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

const (
	timelineVersion = 1
	lastSecond      = 1 << 38 // past the year 9999
)

// MarshalBinary implements encoding.BinaryMarshaler.
func (t *Timeline) MarshalBinary() ([]byte, error) {
	b := appendCount(appendCount([]byte{timelineVersion}, t.step), len(t.arms))
	for _, arm := range t.Arms() {
		buckets := t.arms[arm]
		b = appendCount(appendName(b, arm), len(buckets))
		for _, number := range slices.Sorted(maps.Keys(buckets)) {
			b = buckets[number].appendBinary(appendCount(b, number))
		}
	}
	return b, nil
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (t *Timeline) UnmarshalBinary(data []byte) error {
	in := &cursor{rest: data}
	if version := in.count(math.MaxInt8); in.err == nil && version != timelineVersion {
		return fmt.Errorf("the stored timeline has version %d, and this Tailgate reads version %d", version, timelineVersion)
	}
	*t = *NewTimeline()
	for step := int64(in.number(lastSecond)); t.step < step; {
		t.step = nextStep(t.step)
	}
	step := t.step
	for range in.count(len(in.rest)) {
		arm := in.name()
		for range in.count(maxBuckets) {
			t.bucket(arm, int64(in.number(uint64(lastSecond/step)))*step).decode(in)
		}
	}
	if len(in.rest) > 0 {
		in.fail()
	}
	return in.err
}

func (b *Bucket) appendBinary(out []byte) []byte {
	for _, count := range b.counts() {
		out = appendCount(out, *count)
	}
	for i := range b.Latency {
		s := &b.Latency[i]
		out = appendCount(appendSums(out, s.shortest, s.Longest), s.hung)
		out = s.censored.appendBinary(s.finished.appendBinary(out))
	}
	return out
}

func (b *Bucket) decode(in *cursor) {
	for _, count := range b.counts() {
		*count = int64(in.number(math.MaxInt64))
	}
	for i := range b.Latency {
		s := &b.Latency[i]
		s.shortest, s.Longest, s.hung = in.sum(), in.sum(), int64(in.number(math.MaxInt64))
		s.finished.decode(in)
		s.censored.decode(in)
	}
}

func (w *window) appendBinary(b []byte) []byte {
	b = appendCount(appendCount(b, w.first), len(w.counts))
	for _, calls := range w.counts {
		b = appendCount(b, calls)
	}
	return b
}

func (w *window) decode(in *cursor) {
	w.first = in.count(octaveBin(sketchLongest, sketchBits))
	w.counts = make([]uint32, in.count(len(in.rest)))
	for i := range w.counts {
		w.counts[i] = uint32(in.number(math.MaxUint32))
	}
}
