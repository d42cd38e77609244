package tally

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// maxBuckets bounds a timeline. As its span grows, its buckets get longer.
const maxBuckets = 90

// lastSecond is past the year 9999.
const lastSecond = 1 << 38

// steps are the lengths of a bucket in seconds; past a day they double. Each
// divides the next, so that buckets join exactly.
var steps = []int64{1, 5, 15, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600}

func nextStep(step int64) int64 {
	if i, _ := slices.BinarySearch(steps, step+1); i < len(steps) {
		return steps[i]
	}
	return 2 * step
}

// TimelineMetrics are the metrics that a timeline follows. It sees no outcomes.
var TimelineMetrics = [...]arms.Metric{arms.TTFT, arms.FirstAnswer, arms.Total}

// Timeline follows the arms over time, by when their calls started.
type Timeline struct {
	step        int64 // seconds
	first, last int64 // bucket numbers, counted from 1970; meaningless with no arms
	arms        map[string]map[int64]*Bucket
}

// NewTimeline returns an empty timeline.
func NewTimeline() *Timeline { return &Timeline{step: steps[0], arms: map[string]map[int64]*Bucket{}} }

// Add counts the call, unless it has no start time or is not compared.
func (t *Timeline) Add(c *arms.Call) {
	if second := c.StartedAt.Unix(); second >= 0 && c.Compared() {
		t.bucket(c.Arm, second).add(c)
	}
}

// bucket returns the arm's bucket for a moment, making room for it.
func (t *Timeline) bucket(arm string, second int64) *Bucket {
	if len(t.arms) == 0 {
		t.first, t.last = second/t.step, second/t.step
	}
	number := second / t.step
	for max(t.last, number)-min(t.first, number) >= maxBuckets {
		*t = *t.coarser()
		number = second / t.step
	}
	t.first, t.last = min(t.first, number), max(t.last, number)
	buckets := t.arms[arm]
	if buckets == nil {
		buckets = map[int64]*Bucket{}
		t.arms[strings.Clone(arm)] = buckets
	}
	bucket := buckets[number]
	if bucket == nil {
		bucket = new(Bucket)
		buckets[number] = bucket
	}
	return bucket
}

func (t *Timeline) coarser() *Timeline {
	coarser := NewTimeline()
	coarser.step = nextStep(t.step)
	coarser.Merge(t)
	return coarser
}

// Steadied returns the timeline with its buckets joined until those in use
// average the given calls for an arm, or any more would leave too few buckets.
func (t *Timeline) Steadied(calls, fewestBuckets int64) *Timeline {
	var short int64
	for _, buckets := range t.arms {
		for _, bucket := range buckets {
			short += calls - bucket.Calls()
		}
	}
	if short > 0 {
		if coarser := t.coarser(); coarser.last-coarser.first+1 >= max(fewestBuckets, 2) {
			return coarser.Steadied(calls, fewestBuckets)
		}
	}
	return t
}

// Merge adds the calls of the other timeline, which may be nil.
func (t *Timeline) Merge(other *Timeline) {
	if other == nil {
		return
	}
	for t.step < other.step {
		*t = *t.coarser()
	}
	for arm, buckets := range other.arms {
		for number, bucket := range buckets {
			mergeFields(t.bucket(arm, number*other.step), bucket)
		}
	}
}

// Clone returns a copy that shares nothing with the timeline.
func (t *Timeline) Clone() *Timeline {
	clone := NewTimeline()
	clone.Merge(t)
	return clone
}

// Step returns the length of a bucket.
func (t *Timeline) Step() time.Duration { return time.Duration(t.step) * time.Second }

// Arms returns the names of the arms that have calls, in order.
func (t *Timeline) Arms() []string { return sortedNames(t.arms) }

// Buckets yields each bucket of the whole span with its start, empty ones too.
func (t *Timeline) Buckets(arm string) iter.Seq2[time.Time, *Bucket] {
	return func(yield func(time.Time, *Bucket) bool) {
		for number := t.first; number <= t.last && len(t.arms) > 0; number++ {
			bucket := t.arms[arm][number]
			if bucket == nil {
				bucket = new(Bucket)
			}
			if !yield(time.Unix(number*t.step, 0).UTC(), bucket) {
				return
			}
		}
	}
}

// MarshalBinary returns the stored form: for each arm, its buckets' numbers and then their fields.
func (t *Timeline) MarshalBinary() ([]byte, error) {
	b := appendCount(appendCount([]byte{format}, t.step), len(t.arms))
	for _, arm := range t.Arms() {
		buckets := t.arms[arm]
		b = appendCount(appendName(b, arm), len(buckets))
		var rows [][]field
		for _, number := range slices.Sorted(maps.Keys(buckets)) {
			b, rows = appendCount(b, number), append(rows, buckets[number].fields())
		}
		b = encodeFields(b, rows...)
	}
	return b, nil
}

// UnmarshalBinary replaces the timeline with a stored one.
func (t *Timeline) UnmarshalBinary(data []byte) error {
	return unmarshal(data, t.decodeFormat1, func(in *decoder) {
		t.decodeArms(in, func(buckets int, next func() *Bucket) {
			rows := make([][]field, buckets)
			for i := range rows {
				rows[i] = next().fields()
			}
			in.fields(rows...)
		})
	})
}

// decodeArms reads what all formats share. Each call of next reads a bucket's number.
func (t *Timeline) decodeArms(in *decoder, decodeBuckets func(buckets int, next func() *Bucket)) {
	*t = *NewTimeline()
	for step := int64(in.number(lastSecond)); t.step < step; {
		t.step = nextStep(t.step)
	}
	step := t.step
	for range in.count(len(in.rest)) {
		arm, buckets := in.name(), in.count(maxBuckets)
		if buckets == 0 {
			in.damaged()
			return
		}
		decodeBuckets(buckets, func() *Bucket { return t.bucket(arm, int64(in.number(uint64(lastSecond/step)))*step) })
	}
}
