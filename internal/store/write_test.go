package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

func TestEveryFieldOfACallComesBack(t *testing.T) {
	f := newFixture(t)
	awkward := "\"'\\%;--\n\t\u2028<é😀>\x01"
	full := arms.Call{
		ID: "full" + awkward, StartedAt: noon.Add(123456 * time.Microsecond), Phase: 1, Arm: "a", Unit: awkward,
		Ending: arms.Timeout, Deadline: arms.IdleDeadline, Streamed: true,
		TTFT: arms.Some(0.1), FirstAnswer: arms.Some(2.0), ITL: arms.Some(3.0), Stall: arms.Some(0.0), Total: arms.Some(5.0), E2E: arms.Some(6.0),
		InputTokens: arms.Some[int64](arms.MaxTokens), OutputTokens: arms.Some[int64](0), CachedTokens: arms.Some[int64](9), ReasoningTokens: arms.Some[int64](10),
		FinishReason: "stop", Attempt: 1000, Source: "otlp:x", Preview: true, Model: "m", Status: arms.Some[int64](504),
		Tags: map[string]string{awkward: awkward, "empty": ""}, Stages: map[string]float64{awkward: 1e-9, "b": 1.0 / 3, "c": 2.5e9},
		Score: arms.Some(-0.5), Timeout: arms.Some(11.0), InFlight: arms.Some[int64](12), Noted: true, Flags: 1<<15 | arms.PromptVaried,
		CacheWriteTokens: arms.Some[int64](13), Turn: awkward, RequestBytes: arms.Some[int64](14), Links: arms.Links{Follows: 1 << 63, Asks: [2]uint64{15, 16}, Repeats: 17},
	}
	for field, value := range reflect.ValueOf(full).Fields() {
		if value.IsZero() {
			t.Errorf("set %s above, and give it a column", field.Name)
		}
	}
	bare := arms.Call{ID: "bare", Phase: 1, Arm: "b", Ending: arms.Error}
	early := finished("early", "a", "", 1)
	early.StartedAt = time.Unix(1, 0).UTC()
	f.writeCalls(bare, full, early)
	same(t, "calls", f.calls(allPhases), []arms.Call{early, full, bare})
	same(t, "by tag", ids(f.calls(arms.Filter{Tags: map[string]string{awkward: awkward}})), []string{full.ID})
}

func TestBatchSentTwiceIsStoredOnce(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", 20)
	batch := Batch{Calls: calls, Dropped: 3, Key: "segment-1"}
	f.write(batch)
	f.anotherServer().write(batch)
	f.write(Batch{Dropped: 4, Key: "segment-2"})
	got := f.tally(arms.Filter{})
	sameTally(t, "tally", got, foldCalls(calls...))
	same(t, "dropped", got.Dropped, 7)
}

func TestRecoveredRecordsAreNoLongerCountedAsDropped(t *testing.T) {
	f := newFixture(t)
	f.write(Batch{Dropped: 1, Key: "refused"})
	f.write(Batch{Dropped: 4, Key: "gone"})
	f.save("chat", func(e *arms.Experiment) { e.Seed = "a new phase" })
	for range 2 {
		f.write(Batch{Calls: manyFinished("call", 1), Recovered: []string{"refused", "never counted"}})
	}
	same(t, "dropped in each phase", []int64{f.tally(arms.Filter{Phase: 1}).Dropped, f.tally(arms.Filter{Phase: 2}).Dropped}, []int64{4, 0})
}

func TestUnitsAndCrossoversAreCountedExactlyInEachPhase(t *testing.T) {
	f := newFixture(t)
	retry, preview, later := finished("5", "b", "bo", 1), finished("6", "b", "bo", 1), finished("7", "b", "bo", 1)
	retry.Attempt, preview.Preview, later.Phase = 1, true, 2
	f.writeCalls(finished("1", "a", "al", 1), finished("2", "a", "bo", 1), finished("3", "a", "", 1), retry, preview, later)
	f.writeCalls(finished("8", "a", "al", 1), finished("9", "b", "al", 1), finished("10", "c", "al", 1), finished("4", "a", "", 1))
	first, second := f.tally(arms.Filter{Phase: 1}), f.tally(arms.Filter{Phase: 2})
	same(t, "units", []map[string]int64{first.Units, second.Units}, []map[string]int64{{"a": 4, "b": 1, "c": 1}, {"b": 1}})
	same(t, "crossovers", []int64{first.Crossovers, second.Crossovers}, []int64{1, 0})
}

// Each unit is in three arms, so one of them lies across two pages of the lookup.
func TestUnitsAreExactInABatchOfManyPages(t *testing.T) {
	f := newFixture(t)
	const units = pageRows/3 + 100
	var calls []arms.Call
	for i := range 3 * units {
		calls = append(calls, finished(fmt.Sprint(i), "abc"[i%3:][:1], fmt.Sprint("user", i/3), 1))
	}
	f.writeCalls(calls...)
	got := f.tally(arms.Filter{})
	same(t, "units", got.Units, map[string]int64{"a": units, "b": units, "c": units})
	same(t, "crossovers", got.Crossovers, units)
}

func TestStartThatComesAfterItsEndIsIgnored(t *testing.T) {
	f := newFixture(t)
	f.writeCalls(finished("1", "a", "al", 5))
	f.write(Batch{Open: []arms.Call{running("1", "b", "bo")}})
	sameTally(t, "tally", f.tally(arms.Filter{}), foldCalls(finished("1", "a", "al", 5)))
}

func TestRunningCallCountsAsLongAsItIsKnownToHaveRun(t *testing.T) {
	f := newFixture(t)
	early, late, announced := running("1", "a", "al"), running("1", "a", "al"), running("2", "b", "")
	early.Total, late.Total, late.TTFT = arms.Some(1000.0), arms.Some(4000.0), arms.Some(2000.0)
	announced.StartedAt = time.Now().Add(-time.Hour).Truncate(time.Second)
	f.write(Batch{Open: []arms.Call{late, announced}})
	f.write(Batch{Open: []arms.Call{early}})
	announced.Total = announced.Timeout
	sameTally(t, "tally", f.tally(arms.Filter{}), foldCalls(late, announced))
	same(t, "exported", f.calls(allPhases), nil)
}

func TestOverdueCallIsLostUntilItsRecordComes(t *testing.T) {
	f := newFixture(t)
	start := running("1", "a", "al")
	start.Tags = map[string]string{"region": "eu"}
	f.write(Batch{Open: []arms.Call{start}})
	f.maintainAt(noon.Add(time.Minute), 0)
	same(t, "running at its timeout", f.tally(arms.Filter{}).Arms["a"].Running, 1)
	f.maintainAt(noon.Add(time.Minute+2*lostGrace), 0)
	same(t, "lost after it", f.tally(arms.Filter{}).Arms["a"].Lost, 1)
	starts, err := f.Starts(t.Context(), f.id, []string{"1", "unknown"})
	must(t, err)
	same(t, "starts", fmt.Sprint(len(starts), starts["1"].Arm), "1a")

	record := finished("1", "a", "", 70_000)
	record.Phase = 2
	f.writeCalls(record)
	record.Phase, record.Unit, record.Tags, record.Timeout, record.Noted = 1, "al", start.Tags, start.Timeout, true
	same(t, "calls", f.calls(allPhases), []arms.Call{record})
	sameTally(t, "tally", f.tally(arms.Filter{}), foldCalls(record))
}

func TestFirstValueOfEachFactStands(t *testing.T) {
	f := newFixture(t)
	f.write(Batch{Outcomes: []arms.Outcome{{ID: "1", Score: arms.Some(0.25), Stages: map[string]float64{"search": 1}}}})
	call := finished("1", "a", "", 5)
	f.writeCalls(call)
	f.tally(arms.Filter{})
	f.write(Batch{Outcomes: []arms.Outcome{
		{ID: "1", Score: arms.Some(0.5), E2E: arms.Some(9.0), Stages: map[string]float64{"search": 2, "rerank": 3}},
		{ID: "1", E2E: arms.Some(10.0)},
	}})
	call.Score, call.E2E, call.Stages = arms.Some(0.25), arms.Some(9.0), map[string]float64{"search": 1, "rerank": 3}
	same(t, "calls", f.calls(allPhases), []arms.Call{call})
	sameTally(t, "tally", f.tally(arms.Filter{}), foldCalls(call))
	same(t, "waiting outcomes", f.count("waiting_outcomes"), 0)
}

func TestOutcomesCannotGiveACallMoreStagesThanTheLimit(t *testing.T) {
	f := newFixture(t)
	batch := Batch{Calls: []arms.Call{finished("1", "a", "", 5)}}
	for i := range arms.MaxStages + 5 {
		batch.Outcomes = append(batch.Outcomes, arms.Outcome{ID: "1", Stages: map[string]float64{fmt.Sprint(i): 1}})
	}
	f.write(batch)
	same(t, "stages", len(f.calls(allPhases)[0].Stages), arms.MaxStages)
}

func TestOutcomeWhoseCallNeverComesIsDropped(t *testing.T) {
	f := newFixture(t)
	f.write(Batch{Outcomes: []arms.Outcome{{ID: "1", Score: arms.Some(1.0)}}})
	f.maintainAt(time.Now().Add(outcomeWait-time.Hour), 0)
	same(t, "waiting before its time", f.count("waiting_outcomes"), 1)
	f.maintainAt(time.Now().Add(outcomeWait+time.Hour), 0)
	same(t, "waiting after it", f.count("waiting_outcomes"), 0)
}

func TestBadRecordIsPermanentAndStoresNothing(t *testing.T) {
	f := newFixture(t)
	good := finished("good", "a", "", 1)
	for name, batch := range map[string]Batch{
		"no id":         {Calls: []arms.Call{good, finished("", "a", "", 1)}},
		"NaN":           {Calls: []arms.Call{good, finished("bad", "a", "", math.NaN())}},
		"NUL":           {Calls: []arms.Call{good}, Open: []arms.Call{running("bad", "a", "\x00")}},
		"empty outcome": {Calls: []arms.Call{good}, Outcomes: []arms.Outcome{{ID: "good"}}},
		"bad key":       {Calls: []arms.Call{good}, Dropped: 1, Key: "\xff"},
	} {
		if err := f.Write(t.Context(), f.id, &batch); !IsPermanent(err) {
			t.Errorf("%s: err = %v, want a permanent one", name, err)
		}
	}
	same(t, "stored", f.count("calls"), 0)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := f.Write(ctx, f.id, &Batch{Calls: []arms.Call{good}}); err == nil || IsPermanent(err) {
		t.Errorf("err = %v, want one worth retrying", err)
	}
}

func TestImportAddsOnlyWhatIsNew(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", 2*importChunk+10)
	f.writeCalls(calls[:5]...)
	same(t, "added", f.importCalls(append(calls, calls[7])...), int64(len(calls)-5))
	same(t, "added again", f.importCalls(calls[:100]...), 0)
	sameTally(t, "tally", f.anotherServer().tally(arms.Filter{}), foldCalls(calls...))
}

func TestAFirstImportStoresARepeatedIDOnce(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", importChunk+10)
	same(t, "added", f.importCalls(append(calls, calls[7], calls[importChunk+1])...), int64(len(calls)))
	sameTally(t, "tally", f.tally(arms.Filter{}), foldCalls(calls...))
}

func TestFailedImportStoresNothing(t *testing.T) {
	f := newFixture(t)
	calls, broken := manyFinished("call", importChunk+1), errors.New("line 5002 is torn")
	calls[0].Phase = 2
	if added, err := f.Import(t.Context(), f.id, yielding(calls, broken)); added != 0 || !errors.Is(err, broken) {
		t.Fatalf("added = %d, err = %v", added, err)
	}
	if _, err := f.Import(t.Context(), f.id, yielding([]arms.Call{finished("x7", "", "", 1)}, nil)); !strings.Contains(fmt.Sprint(err), `"x7": arm is missing`) {
		t.Errorf("err = %v", err)
	}
	same(t, "rows", f.count("calls")+f.count("units")+f.count("ledgers"), 0)
	same(t, "phases", f.count("phases"), 1)
}

func TestImportAddsThePhasesThatItsCallsName(t *testing.T) {
	f := newFixture(t)
	call := finished("1", "a", "", 1)
	call.Phase = 3
	f.importCalls(call)
	directory, err := f.Directory(t.Context())
	must(t, err)
	same(t, "phase and phases", []int{directory.Experiments["chat"].Phase, f.count("phases")}, []int{3, 3})
	sameTally(t, "tally of the current phase", f.tally(arms.Filter{}), foldCalls(call))
}

func TestImportInProgressHoldsUpNoOtherWork(t *testing.T) {
	f := newFixture(t)
	other := f.anotherExperiment("other")
	f.write(Batch{Open: []arms.Call{running("overdue", "a", "")}})
	_, err := f.Import(t.Context(), f.id, func(yield func(*arms.Call, error) bool) {
		yield(new(finished("1", "a", "", 1)), nil)
		other.writeCalls(finished("1", "a", "", 1))
		f.save("chat", func(e *arms.Experiment) { e.State = arms.StatePaused })
		f.maintainAt(noon.Add(time.Hour), 0)
		same(t, "finished calls seen meanwhile", f.tally(arms.Filter{}).Arms["a"].OK, 0)
	})
	must(t, err)
	same(t, "finished calls", f.tally(arms.Filter{}).Arms["a"].OK, 1)
}
