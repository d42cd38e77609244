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
	if err := new(Timeline).UnmarshalBinary([]byte{format + 1}); err == nil || !strings.Contains(err.Error(), "format 3") {
		t.Errorf("error = %v", err)
	}
}

func TestSketchPercentilesLieWithinThreePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, n := range []int{1, 2, 20, 300, 20_000} {
		var bucket Bucket
		times := make([]float64, n)
		for i := range times {
			times[i] = 2000 * math.Exp(random.NormFloat64()*0.7)
			bucket.add(&arms.Call{Ending: arms.OK, Total: arms.Some(times[i])})
		}
		slices.Sort(times)
		latency, ok := bucket.LatencyOf(arms.Total)
		for level, got := range map[float64]float64{0.5: latency.P50, 0.95: latency.P95} {
			want := times[int(math.Ceil(level*float64(n)))-1]
			if !ok || math.Abs(got/want-1) > 0.032 {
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
		"still running":   {arms.Call{Ending: arms.Running, Source: arms.FromProxy, Streamed: true, Total: arms.Some(5000.0)}, true},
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
		for _, metric := range []arms.Metric{arms.TTFT, arms.Total} {
			if got, _ := bucket.LatencyOf(metric); math.IsInf(got.P95, 1) != c.beyond || math.Abs(got.P50-100) > 3 {
				t.Errorf("a tenth %s: %s is %+v", name, metric, got)
			}
		}
	}
}

func TestABucketCensorsAsTheWholeArmDoes(t *testing.T) {
	ms := arms.Some[float64]
	answered := arms.Call{Source: arms.FromProxy, Streamed: true, Ending: arms.OK, TTFT: ms(100), FirstAnswer: ms(100), Total: ms(500)}
	times := func(n int, c arms.Call) []arms.Call { return slices.Repeat([]arms.Call{c}, n) }
	for name, calls := range map[string][]arms.Call{
		"a tenth reason up to the token cap": slices.Concat(times(90, answered),
			times(10, arms.Call{Source: arms.FromProxy, Streamed: true, Ending: arms.OK, TTFT: ms(100), Total: ms(9000)})),
		"an app streams a tenth of its calls, and 2% time out": slices.Concat(times(98, answered),
			times(882, arms.Call{Source: arms.FromApp, Ending: arms.OK, Total: ms(500)}),
			times(20, arms.Call{Source: arms.FromApp, Ending: arms.Timeout, Total: ms(9000)})),
		"an app's timeouts come before any answer": slices.Concat(times(90, answered),
			times(10, arms.Call{Source: arms.FromApp, Ending: arms.Timeout, Total: ms(9000)})),
		"every ending and source": awkwardCalls(3000),
	} {
		for i := range calls {
			calls[i].Arm, calls[i].StartedAt = "a", time.Unix(1, 0)
		}
		var stored Timeline
		if err := stored.UnmarshalBinary(timelineBytes(t, timelineOf(calls...))); err != nil {
			t.Fatal(err)
		}
		arm, bucket := armOf(calls...), stored.Clone().arms["a"][1]
		for _, metric := range TimelineMetrics {
			whole := arm.Sample(metric, float64(arm.Finished(metric))/float64(arm.OK))
			got, _ := bucket.LatencyOf(metric)
			for level, got := range map[float64]float64{0.5: got.P50, 0.95: got.P95} {
				if want := whole.Quantile(level); got != want && !(math.Abs(got/want-1) < 1.0/(1<<sketchBits)) {
					t.Errorf("%s: %s at %g is %g in a bucket, and %g in the arm", name, metric, level, got, want)
				}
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
