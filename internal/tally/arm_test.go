package tally

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

func armOf(calls ...arms.Call) *Arm {
	arm := NewArm()
	for i := range calls {
		arm.Add(&calls[i])
	}
	return arm
}

func armBytes(tb testing.TB, arm *Arm) []byte {
	tb.Helper()
	data, err := arm.MarshalBinary()
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// awkwardCalls adds retries, sources, flags, deadlines and end-to-end times to variedCalls.
func awkwardCalls(n int) []arms.Call {
	calls := variedCalls(n, time.Hour)
	for i := range calls {
		c := &calls[i]
		c.Attempt, c.Flags, c.Noted, c.Model = i%31/30, arms.Flags(i%9), i%3 == 0, fmt.Sprint("model", i%20)
		c.Source, c.Timeout = []arms.Source{arms.FromProxy, arms.FromApp, arms.FromFile}[i%3], arms.Some(60_000.0)
		if c.Ending == arms.Timeout {
			c.Deadline = arms.Deadlines[i/10%len(arms.Deadlines)]
		}
		if c.CacheWriteTokens = arms.Some(int64(i % 400)); c.Ending == arms.Error {
			c.Status, c.FinishReason = arms.Some(int64(400+i/10%40)), fmt.Sprint("reason", i/10%30)
		}
		c.RequestBytes = arms.Maybe[int64]{Value: int64(i * i % 90_001), Known: i%11 > 0}
		if i%7 < 3 {
			c.E2E = arms.Some(c.Total.Value + 300)
		}
	}
	return calls
}

// Sizes on both sides of the change from listing to counting.
var armSizes = []int{1, 300, maxListed, maxListed + 500, 3 * maxListed}

func TestBatchesInAnyOrderStoreTheSameArm(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, size := range armSizes {
		calls := awkwardCalls(size)
		whole := armBytes(t, armOf(calls...))
		for _, batchSize := range []int{size/7 + 1, size/2 + 1} {
			rng.Shuffle(size, func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
			stored := armBytes(t, NewArm())
			for batch := range slices.Chunk(calls, batchSize) {
				var arm Arm
				if err := arm.UnmarshalBinary(stored); err != nil {
					t.Fatal(err)
				}
				arm.Merge(armOf(batch...))
				stored = armBytes(t, &arm)
			}
			if !bytes.Equal(stored, whole) {
				t.Errorf("%d calls in batches of %d differ from the same calls at once", size, batchSize)
			}
		}
	}
}

func TestAnOutcomeFoldsAsIfItCameWithItsCall(t *testing.T) {
	calls := awkwardCalls(2000)
	bare, outcomes := NewArm(), NewArm()
	for _, c := range calls {
		outcome := arms.Outcome{E2E: c.E2E}
		c.E2E = arms.Maybe[float64]{}
		bare.Add(&c)
		outcomes.AddOutcome(&c, &outcome)
	}
	if bare.Merge(outcomes); !bytes.Equal(armBytes(t, bare), armBytes(t, armOf(calls...))) {
		t.Error("the arms differ")
	}
}

func TestACloneSharesNothing(t *testing.T) {
	for _, size := range armSizes {
		original := armOf(awkwardCalls(size)...)
		before, clone := armBytes(t, original), original.Clone()
		if !bytes.Equal(armBytes(t, clone), before) {
			t.Errorf("%d calls: the clone differs", size)
		}
		if clone.Merge(armOf(awkwardCalls(100)...)); !bytes.Equal(armBytes(t, original), before) {
			t.Errorf("%d calls: adding to the clone changed the original", size)
		}
	}
}

func TestPercentilesAreRealTimesWithinABinOfTheNearestRank(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, size := range armSizes {
		arm, times := NewArm(), make([]float64, size)
		for i := range times {
			times[i] = math.Round(2e6*math.Exp(3*rng.NormFloat64())) / 1000
			arm.Add(&arms.Call{Ending: arms.OK, Total: arms.Some(times[i])})
		}
		slices.Sort(times)
		sample := arm.Sample(arms.Total, 1)
		for percent := 1; percent <= 100; percent++ {
			got, want := sample.Quantile(float64(percent)/100), times[(percent*size+99)/100-1]
			if got < want || got > want*1.002 || !slices.Contains(times, got) {
				t.Fatalf("%d calls: p%d = %v, want a call's time within 0.2%% of %v", size, percent, got, want)
			}
		}
	}
}

func TestBothFormsSeeThatAUnitsCallsAreAlike(t *testing.T) {
	for _, units := range []int{400, 4000} {
		rng, arm := rand.New(rand.NewPCG(7, 8)), NewArm()
		for unit := range units {
			call := arms.Call{Unit: fmt.Sprint(unit), Ending: arms.OK, Total: arms.Some(2000 * math.Exp(rng.NormFloat64()))}
			for range 8 {
				arm.Add(&call)
			}
		}
		if effect := arm.Sample(arms.Total, 1).Percentile(0.5).DesignEffect; effect < 6 || effect > 10.5 {
			t.Errorf("%d units of 8 equal calls: design effect %.1f, want about 8", units, effect)
		}
	}
}

func TestPreviewsAndRetriesWithoutAUnitAreLeftOut(t *testing.T) {
	total := arms.Some(100.0)
	arm := armOf(
		arms.Call{Unit: "a", Ending: arms.OK, Total: total, Preview: true},
		arms.Call{ID: "1", Ending: arms.OK, Total: total, Attempt: 1},
		arms.Call{Unit: "b", Ending: arms.Timeout, Total: total},
		arms.Call{Unit: "b", Ending: arms.OK, Total: total, Attempt: 1},
	)
	if arm.Calls != 2 || arm.First.Started.Sum() != 1 || arm.Retries.Started.Sum() != 1 {
		t.Errorf("%d calls, %g first attempts; want 2 and 1", arm.Calls, arm.First.Started.Sum())
	}
}

func TestAnUnchangeableCallIsCountedAndOtherwiseLeftOut(t *testing.T) {
	c := arms.Call{Arm: "a", Unit: "u", StartedAt: time.Unix(1e9, 0), Ending: arms.OK, Total: arms.Some(5.0), Flags: arms.Unchangeable}
	preview, other := c, c
	preview.Preview, other.Arm = true, "b"
	folder := folderOf(c, c, preview, other)
	got, want := folder.Tally(), &Arm{Counts: Counts{Unchangeable: 2}}
	if got.Arms["a"].AddOutcome(&c, &arms.Outcome{E2E: arms.Some(9.0)}); !bytes.Equal(armBytes(t, got.Arms["a"]), armBytes(t, want)) {
		t.Errorf("counts = %+v, want two unchangeable calls and nothing else", got.Arms["a"].Counts)
	}
	if len(got.Units) > 0 || len(got.Timeline.Arms()) > 0 || folder.whole.layers[Single].Pairs.Match("a", "b").Len() > 0 {
		t.Errorf("it is in the units %v, the timeline %v or the pairs", got.Units, got.Timeline.Arms())
	}
}

func TestErrorsAreCountedByStatusAndByFinishReason(t *testing.T) {
	status := arms.Some[int64]
	arm := armOf(
		arms.Call{Ending: arms.Error, Status: status(429)}, arms.Call{Ending: arms.Error, Status: status(429)},
		arms.Call{Ending: arms.Error, Status: status(200), FinishReason: "abort"}, arms.Call{Ending: arms.Error},
		arms.Call{Ending: arms.OK, Status: status(200), FinishReason: "stop"}, arms.Call{Ending: arms.Timeout, Status: status(504)},
	)
	if got := fmt.Sprint(arm.ErrorStatuses, arm.ErrorReasons); got != "{[200 429] [1 2] false} {[abort] [1] false}" {
		t.Errorf("statuses and reasons = %s", got)
	}
	if many := armOf(awkwardCalls(5000)...).ErrorReasons; len(many.names) != maxLabels || !many.Overflowed {
		t.Errorf("kept %d of 30 reasons; overflowed = %t", len(many.names), many.Overflowed)
	}
}

func TestDamagedArmsAreRefused(t *testing.T) {
	for _, size := range []int{20, 2 * maxListed} {
		data := armBytes(t, armOf(awkwardCalls(size)...))
		for cut := 0; cut < len(data); cut += len(data)/100 + 1 {
			if NewArm().UnmarshalBinary(data[:cut]) == nil {
				t.Fatalf("the first %d of %d bytes were accepted", cut, len(data))
			}
		}
		if NewArm().UnmarshalBinary(append(data, 0)) == nil {
			t.Error("a byte past the end was accepted")
		}
	}
	const want = "the stored tally has format 3, and this version of Tailgate reads formats 1 to 2"
	if err := NewArm().UnmarshalBinary([]byte{3}); err == nil || err.Error() != want {
		t.Errorf("error = %v, want %s", err, want)
	}
}

// Stored tallies go on being added to, so these can change only with the format.
func TestGroupsAndBinsStayAsStored(t *testing.T) {
	// XXH64 of "a" is 0xd24ec4f1a98c6e5b.
	if group := groupOf(&arms.Call{Unit: "a"}); group != 0x5b {
		t.Errorf("group = %#x", group)
	}
	// 1,000 ms is 1e9 ticks, which is 1.8626 * 2^29.
	if bin := binOf(ticksOf(1000)); bin != 1+29*512+441 {
		t.Errorf("bin = %d", bin)
	}
}

func FuzzStoredArm(f *testing.F) {
	f.Add(armBytes(f, armOf(awkwardCalls(30)...)))
	f.Add(armBytes(f, armOf(slices.Repeat([]arms.Call{{Ending: arms.OK, Total: arms.Some(5.0)}}, maxListed+1)...)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var arm Arm
		if arm.UnmarshalBinary(data) != nil {
			return
		}
		for _, metric := range arms.Metrics {
			if sample := arm.Sample(metric, 0.5); sample != nil && math.IsNaN(sample.Percentile(0.95).Value) {
				t.Errorf("%s p95 is NaN", metric)
			}
		}
	})
}

func benchmarkCalls() []arms.Call {
	calls := variedCalls(1<<16, time.Hour)
	for i := range calls {
		calls[i].Tags, calls[i].Stages, calls[i].Score, calls[i].Source = nil, nil, arms.Maybe[float64]{}, arms.FromProxy
	}
	return calls
}

func BenchmarkArmAdd(b *testing.B) {
	calls := benchmarkCalls()
	arm := armOf(calls...)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		arm.Add(&calls[i%len(calls)])
	}
}

func BenchmarkMergeIntoStoredArm(b *testing.B) {
	calls := benchmarkCalls()
	stored, batch := armBytes(b, armOf(calls...)), armOf(calls[:100]...)
	b.ReportAllocs()
	for b.Loop() {
		var arm Arm
		if err := arm.UnmarshalBinary(stored); err != nil {
			b.Fatal(err)
		}
		arm.Merge(batch)
		armBytes(b, &arm)
	}
	b.ReportMetric(float64(len(stored)), "stored-bytes")
}
