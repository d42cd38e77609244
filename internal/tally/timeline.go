package tally

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// maxBuckets bounds a timeline. As its span grows, its buckets get longer.
const maxBuckets = 90

// steps are the lengths of a bucket in seconds; past a day they double. Each
// divides the next, so that buckets join exactly.
var steps = []int64{1, 5, 15, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600}

func nextStep(step int64) int64 {
	if i, _ := slices.BinarySearch(steps, step+1); i < len(steps) {
		return steps[i]
	}
	return 2 * step
}

// TimelineMetrics are the metrics that a timeline follows. Their order is a storage format.
var TimelineMetrics = [...]arms.Metric{arms.TTFT, arms.FirstAnswer, arms.Total}

// Timeline follows the arms over time, by when their calls started.
type Timeline struct {
	step        int64 // seconds
	first, last int64 // bucket numbers, counted from 1970; meaningless with no arms
	arms        map[string]map[int64]*Bucket
}

// Bucket sums one arm's calls in one stretch of time.
type Bucket struct {
	OK, Timeout, Abandoned, Error, Lost, Running int64

	Latency [len(TimelineMetrics)]Sketch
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
			t.bucket(arm, number*other.step).merge(bucket)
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

// Calls counts the bucket's calls, running ones included.
func (b *Bucket) Calls() int64 { return b.OK + b.Timeout + b.Abandoned + b.Error + b.Lost + b.Running }

func (b *Bucket) counts() [6]*int64 {
	return [...]*int64{&b.OK, &b.Timeout, &b.Abandoned, &b.Error, &b.Lost, &b.Running}
}

func (b *Bucket) add(c *arms.Call) {
	switch c.Ending {
	case arms.OK:
		b.OK++
	case arms.Timeout:
		b.Timeout++
	case arms.Abandoned:
		b.Abandoned++
	case arms.Running:
		b.Running++
	case arms.Error:
		b.Error++
	case arms.Lost:
		b.Lost++
	}
	ttft, answer, total := &b.Latency[0], &b.Latency[1], &b.Latency[2]
	ttft.add(c.TTFT, finishedAt)
	answer.add(c.FirstAnswer, finishedAt)
	if c.Ending == arms.OK {
		total.add(c.Total, finishedAt)
	} else if cutShort(c) {
		total.add(leastTotal(c), cutKind(c))
	}
	if cutShort(c) && !c.FirstAnswer.Known && (c.Streamed || !watched(c)) {
		answer.add(timeRun(c), cutKind(c))
		if !c.TTFT.Known {
			ttft.add(timeRun(c), cutKind(c))
		}
	}
}

func (b *Bucket) merge(other *Bucket) {
	for i, count := range b.counts() {
		*count += *other.counts()[i]
	}
	for i := range b.Latency {
		b.Latency[i].merge(&other.Latency[i])
	}
}
