package tally

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

func timelineOf(calls ...arms.Call) *Timeline {
	timeline := NewTimeline()
	for i := range calls {
		timeline.Add(&calls[i])
	}
	return timeline
}

func timelineBytes(t *testing.T, timeline *Timeline) []byte {
	t.Helper()
	data, err := timeline.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestATimelineFitsItsBucketsToItsSpanAndLosesNoCall(t *testing.T) {
	const day = 24 * time.Hour
	for span, step := range map[time.Duration]time.Duration{
		20 * time.Second: time.Second, time.Hour: time.Minute, 3 * day: time.Hour, 14 * day: 6 * time.Hour, 80 * day: day, 100 * 365 * day: 512 * day,
	} {
		timeline := timelineOf(variedCalls(1000, span)...)
		var calls, buckets int64
		for _, arm := range timeline.Arms() {
			buckets = 0
			for _, bucket := range timeline.Buckets(arm) {
				buckets++
				calls += bucket.Calls()
			}
		}
		if timeline.Step() != step || calls != 1000 || buckets < 18 || buckets > maxBuckets {
			t.Errorf("over %v: %d calls in %d buckets of %v, want 1000 in buckets of %v", span, calls, buckets, timeline.Step(), step)
		}
	}
}

func TestThinBucketsAreJoinedWhileEnoughRemain(t *testing.T) {
	for calls, step := range map[int]time.Duration{20_000: time.Hour, 4000: 3 * time.Hour, 100: 6 * time.Hour} {
		timeline := timelineOf(variedCalls(calls, 72*time.Hour)...)
		if got := timeline.Steadied(50, 12).Step(); got != step || timeline.Step() != time.Hour {
			t.Errorf("%d calls: buckets of %v, want %v; the original has %v", calls, got, step, timeline.Step())
		}
	}
}

func TestTimelineBytesDependOnNoOrderOfCallsOrMerges(t *testing.T) {
	calls := variedCalls(2000, 30*24*time.Hour)
	want := timelineBytes(t, timelineOf(calls...))
	random := rand.New(rand.NewPCG(1, 1))
	batches := slices.Collect(slices.Chunk(calls, 7))
	random.Shuffle(len(batches), func(i, j int) { batches[i], batches[j] = batches[j], batches[i] })
	merged := NewTimeline()
	for _, batch := range batches {
		var stored Timeline
		if err := stored.UnmarshalBinary(timelineBytes(t, timelineOf(batch...))); err != nil {
			t.Fatal(err)
		}
		merged.Merge(&stored)
	}
	merged.Clone().Add(&calls[0])
	if !bytes.Equal(timelineBytes(t, merged), want) {
		t.Error("shuffled batches give other bytes than one pass")
	}
}

func TestATimelineLeavesOutUndatedCallsAndPreviews(t *testing.T) {
	timeline := timelineOf(arms.Call{Arm: "a", Ending: arms.OK}, arms.Call{Arm: "b", Ending: arms.OK, Preview: true, StartedAt: time.Now()})
	if names := timeline.Arms(); len(names) > 0 {
		t.Errorf("arms = %v, want none", names)
	}
}

func TestATimelineOfALaterVersionIsRefusedByName(t *testing.T) {
	if err := new(Timeline).UnmarshalBinary([]byte{timelineVersion + 1}); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("error = %v", err)
	}
}

func TestSketchPercentilesLieWithinThreePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, n := range []int{1, 2, 20, 300, 20_000} {
		var sketch Sketch
		times := make([]float64, n)
		for i := range times {
			times[i] = 2000 * math.Exp(random.NormFloat64()*0.7)
			sketch.add(arms.Some(times[i]), finishedAt)
		}
		slices.Sort(times)
		for _, level := range []float64{0.5, 0.95} {
			want := times[int(math.Ceil(level*float64(n)))-1]
			if got, ok := sketch.Percentile(level); !ok || math.Abs(got/want-1) > 0.032 {
				t.Errorf("%d calls: percentile %g is %g, want %g", n, level, got, want)
			}
		}
	}
}

func TestABucketKeepsUnfinishedCallsInItsPercentiles(t *testing.T) {
	finished := func(ms float64) arms.Call {
		return arms.Call{Ending: arms.OK, TTFT: arms.Some(ms), Total: arms.Some(ms)}
	}
	for name, c := range map[string]struct {
		unfinished arms.Call
		beyond     bool
	}{
		"timed out":       {arms.Call{Ending: arms.Timeout, Streamed: true, Total: arms.Some(5000.0)}, true},
		"hung early":      {arms.Call{Ending: arms.Timeout, Streamed: true, Deadline: arms.FirstTokenDeadline, Total: arms.Some(50.0)}, true},
		"still running":   {arms.Call{Ending: arms.Running, Streamed: true, Total: arms.Some(5000.0)}, true},
		"abandoned early": {arms.Call{Ending: arms.Abandoned, Streamed: true, Total: arms.Some(50.0)}, false},
		"an error":        {arms.Call{Ending: arms.Error, Streamed: true, Total: arms.Some(5000.0)}, false},
	} {
		var bucket Bucket
		for range 10 {
			bucket.add(&c.unfinished)
			for range 9 {
				bucket.add(new(finished(100)))
			}
		}
		for _, i := range []int{0, 2} {
			p50, _ := bucket.Latency[i].Percentile(0.5)
			if _, ok := bucket.Latency[i].Percentile(0.95); ok == c.beyond || math.Abs(p50-100) > 3 {
				t.Errorf("a tenth %s: %s has p50 %g, and p95 within the data is %t", name, TimelineMetrics[i], p50, ok)
			}
		}
	}
}

func BenchmarkTimelineAdd(b *testing.B) {
	calls, timeline := variedCalls(1024, time.Hour), NewTimeline()
	for i := 0; b.Loop(); i++ {
		timeline.Add(&calls[i%1024])
	}
}
