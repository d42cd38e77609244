package tally

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// variedCalls returns calls with every fact and ending, spread evenly over the span.
func variedCalls(n int, span time.Duration) []arms.Call {
	random := rand.New(rand.NewPCG(1, 2))
	calls := make([]arms.Call, n)
	for i := range calls {
		ttft, output := 400*math.Exp(random.NormFloat64()/2), int64(200*math.Exp(random.NormFloat64()/2))
		calls[i] = arms.Call{
			ID: fmt.Sprint("c", i), Unit: fmt.Sprint("u", random.IntN(n)), Arm: []string{"control", "concise"}[random.IntN(2)],
			StartedAt: time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC).Add(span / time.Duration(n) * time.Duration(i)),
			Ending:    arms.OK, Streamed: true, FinishReason: "stop",
			TTFT: arms.Some(ttft), FirstAnswer: arms.Some(ttft), ITL: arms.Some(20.0), Total: arms.Some(ttft + 20*float64(output)),
			InputTokens: arms.Some(500 + random.Int64N(3000)), OutputTokens: arms.Some(output), CachedTokens: arms.Some(random.Int64N(500)),
			InFlight: arms.Some(random.Int64N(20)), Score: arms.Some(random.Float64()*2 - 1),
			Tags:   map[string]string{"region": fmt.Sprint("r", random.IntN(5))},
			Stages: map[string]float64{"retrieval": 100 * random.Float64()},
		}
		if i%10 == 0 {
			calls[i].Ending = append(slices.Clone(arms.Endings), arms.Running)[random.IntN(6)]
		}
	}
	return calls
}

func detailOf(calls ...arms.Call) *Detail {
	arm := NewArm()
	for i := range calls {
		arm.Add(&calls[i])
	}
	return &arm.Detail
}

func detailBytes(d *Detail) []byte { return encodeFields(nil, d.fields()) }

func TestDetailBytesDependOnNoOrderOfCallsOrMerges(t *testing.T) {
	calls := variedCalls(3000, time.Hour)
	for i := range calls { // more names and values than are kept
		calls[i].Tags["request"], calls[i].Tags[fmt.Sprint("tag", i%100)] = calls[i].ID, "yes"
		calls[i].Stages[fmt.Sprint("stage", i%50)] = float64(i) / 7
	}
	want := detailBytes(detailOf(calls...))
	rand.New(rand.NewPCG(3, 4)).Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
	var merged Detail
	for batch := range slices.Chunk(calls, 70) {
		var stored Detail
		in := decoder{rest: append(detailBytes(detailOf(batch...)), "next"...)}
		if in.fields(stored.fields()); in.err != nil || string(in.rest) != "next" {
			t.Fatalf("decoding left %q, with error %v", in.rest, in.err)
		}
		mergeFields(&merged, &stored)
	}
	if !bytes.Equal(detailBytes(&merged), want) {
		t.Error("shuffled batches give other bytes than one pass")
	}
	if !merged.Stages.Overflowed || len(merged.Stages.names) != arms.MaxStages || len(merged.Tags.names) != maxTagNames {
		t.Errorf("kept %d stages and %d tags", len(merged.Stages.names), len(merged.Tags.names))
	}
	if request := merged.Tags.Get("request"); !request.TooMany || len(request.Calls) > 0 {
		t.Errorf("a tag with 3,000 values lists %d", len(request.Calls))
	}
}

func TestAnOutcomeCountsAsIfItCameWithItsCall(t *testing.T) {
	calls := variedCalls(200, time.Hour)
	var later Detail
	for i := range calls {
		calls[i].E2E = arms.Some(float64(i))
		bare := calls[i]
		bare.E2E, bare.Score, bare.Stages = arms.Maybe[float64]{}, arms.Maybe[float64]{}, nil
		later.addCall(groupOf(&bare), &bare)
		later.addOutcome(&bare, &arms.Outcome{E2E: calls[i].E2E, Score: calls[i].Score, Stages: calls[i].Stages})
	}
	if !bytes.Equal(detailBytes(&later), detailBytes(detailOf(calls...))) {
		t.Error("outcomes give another detail than the same facts on the calls")
	}
}

func TestHiddenReasoningIsNotCountedAsWriting(t *testing.T) {
	hidden := arms.Call{
		Ending: arms.OK, TTFT: arms.Some(3000.0), FirstAnswer: arms.Some(3000.0), Total: arms.Some(4000.0),
		OutputTokens: arms.Some[int64](251), ReasoningTokens: arms.Some[int64](200),
	}
	streamed := hidden
	streamed.TTFT = arms.Some(250.0)
	if pace := detailOf(hidden).Of(Pace).All().Value(); pace != 1000.0/50 {
		t.Errorf("with hidden reasoning a token takes %g ms, want 20", pace)
	}
	if pace := detailOf(streamed).Of(Pace).All().Value(); pace != 3750.0/250 {
		t.Errorf("with streamed reasoning a token takes %g ms, want 15", pace)
	}
}

func TestCacheWritesAreAShareOfTheInputApartFromCacheReads(t *testing.T) {
	n := arms.Some[int64]
	d := detailOf(
		arms.Call{Ending: arms.OK, InputTokens: n(12_000), CacheWriteTokens: n(10_000), CachedTokens: n(0)},
		arms.Call{Ending: arms.OK, InputTokens: n(11_000), CacheWriteTokens: n(0), CachedTokens: n(9000)},
	)
	if written, cached := d.Of(CacheWritten).All(), d.Of(Cached).All(); written != (Ratio{10_000, 23_000}) || cached != (Ratio{9000, 23_000}) {
		t.Errorf("written %v, cached %v", written, cached)
	}
}

func TestEveryDialectsTokenCapCountsAsCutOff(t *testing.T) {
	var calls []arms.Call
	for _, reason := range []string{"length", "max_tokens", "max_output_tokens", "MAX_TOKENS", "stop", "content_filter", ""} {
		calls = append(calls, arms.Call{Ending: arms.OK, FinishReason: reason})
	}
	if got := detailOf(calls...).Of(CutOff).All(); got != (Ratio{4, 6}) {
		t.Errorf("cut off = %v, want 4 of 6", got)
	}
}

func TestTrimmedMeansAreExactForFewValuesAndNeverTooNarrow(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for name, world := range map[string]struct {
		draw  func() float64
		slack float64
	}{
		"stars":      {func() float64 { return float64(1 + random.IntN(5)) }, 1e-9},
		"signed":     {func() float64 { return random.Float64()*2 - 1 }, 0.001},
		"in one bin": {func() float64 { return 1030 + random.Float64() }, 0.1},
	} {
		var scores Scores
		values := make([]float64, 1000)
		for i := range values {
			values[i] = world.draw()
			scores.add(values[i])
		}
		slices.Sort(values)
		var low, high float64
		for i := range 900 {
			low, high = low+values[i]/900, high+values[100+i]/900
		}
		fixed := func(n float64) stats.Figure { return func(int) float64 { return n } }
		lowest, highest := stats.LeeBounds(
			stats.Scored{Mean: fixed(0), Share: fixed(0.9)}, stats.Scored{Mean: fixed(0), Share: fixed(1), Bins: scores.Bins()}, 2, seriesGroups)
		for _, outwards := range []float64{low - lowest.Value, highest.Value - high} {
			if outwards < -1e-9 || outwards > world.slack {
				t.Errorf("%s: bounds %g to %g, and sorting gives %g to %g", name, lowest.Value, highest.Value, low, high)
			}
		}
	}
}

func TestDetailAndTimelineKeepNoTextOfTheCall(t *testing.T) {
	buffer := []byte("region")
	reused := unsafe.String(&buffer[0], len(buffer))
	c := arms.Call{Arm: reused, StartedAt: time.Unix(1e9, 0), Ending: arms.OK, Tags: map[string]string{reused: reused}, Stages: map[string]float64{reused: 1}}
	detail, timeline := detailOf(c, c), timelineOf(c, c)
	copy(buffer, "xxxxxx")
	if stored := string(append(detailBytes(detail), timelineBytes(t, timeline)...)); strings.Count(stored, "region") != 4 {
		t.Errorf("text changed with the caller's buffer: %q", stored)
	}
}

func TestDetailAndTimelineAllocateNothingOnceWarm(t *testing.T) {
	calls := variedCalls(500, time.Hour)
	detail, timeline := detailOf(calls...), timelineOf(calls...)
	if allocations := testing.AllocsPerRun(3, func() {
		for i := range calls {
			detail.addCall(i, &calls[i])
			timeline.Add(&calls[i])
		}
	}); allocations > 0 {
		t.Errorf("%g allocations for 500 calls", allocations)
	}
}

func TestDetailAndTimelineStaySmall(t *testing.T) {
	for _, size := range []struct{ calls, detail, timeline int }{{1, 400, 160}, {30_000, 24_000, 70_000}} {
		calls := variedCalls(size.calls, 89*24*time.Hour)
		detail, timeline := len(detailBytes(detailOf(calls...))), len(timelineBytes(t, timelineOf(calls...)))
		t.Logf("%d calls: detail %d bytes, timeline %d", size.calls, detail, timeline)
		if detail > size.detail || timeline > size.timeline {
			t.Errorf("%d calls take %d and %d bytes, want at most %d and %d", size.calls, detail, timeline, size.detail, size.timeline)
		}
	}
}

func TestDamagedDetailAndTimelineAreRefusedWithoutPanic(t *testing.T) {
	calls := variedCalls(5, time.Hour)
	random := rand.New(rand.NewPCG(7, 8))
	for name, stored := range map[string]struct {
		whole  []byte
		decode func([]byte) error
	}{
		"detail":   {detailBytes(detailOf(calls...)), func(b []byte) error { in := decoder{rest: b}; in.fields(new(Detail).fields()); return in.err }},
		"timeline": {timelineBytes(t, timelineOf(calls...)), new(Timeline).UnmarshalBinary},
	} {
		for size := range stored.whole {
			if stored.decode(stored.whole[:size]) == nil {
				t.Fatalf("the first %d bytes of a %s were accepted", size, name)
			}
			damaged := slices.Clone(stored.whole)
			damaged[size] = byte(random.IntN(256))
			_ = stored.decode(damaged) // a changed count may still be a valid one
		}
	}
}

func BenchmarkDetailAdd(b *testing.B) {
	for _, facts := range []string{"times and tokens", "with a tag, a stage and a score"} {
		calls := variedCalls(1024, time.Hour)
		for i := 0; facts == "times and tokens" && i < len(calls); i++ {
			calls[i].Tags, calls[i].Stages, calls[i].Score = nil, nil, arms.Maybe[float64]{}
		}
		b.Run(facts, func(b *testing.B) {
			var detail Detail
			for i := 0; b.Loop(); i++ {
				detail.addCall(i%seriesGroups, &calls[i%1024])
			}
		})
	}
}
