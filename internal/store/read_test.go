package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

func region(value string) arms.Filter { return arms.Filter{Tags: map[string]string{"region": value}} }

// The calls are deleted behind the store's back, so any read of them would show.
func TestPhasesAndCommonTagValuesAreReadWithoutTheirCalls(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", 30)
	f.writeCalls(calls...)
	f.maintainAt(noon, 0)
	_, err := f.live.Exec(t.Context(), `DELETE FROM calls`)
	must(t, err)

	m := newModel()
	m.write(Batch{Calls: calls})
	f.checkTallies(m, wholePhases[0], arms.Filter{Phase: 1, Tags: region("r1").Tags})
	f.checkBreakdown(m, wholePhases[0], "region")
}

func TestViewAskedForAgainFoldsOnlyNewerCalls(t *testing.T) {
	f := newFixture(t)
	window, calls := arms.Filter{Since: noon}, manyFinished("call", 30)
	f.writeCalls(calls[:20]...)
	f.tally(window)
	_, err := f.live.Exec(t.Context(), `DELETE FROM calls`)
	must(t, err)
	f.writeCalls(calls[20:]...)
	sameTally(t, "tally", f.tally(window), foldCalls(calls...))
}

func TestViewFollowsADatabaseThatHasGoneBack(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", 3)
	f.writeCalls(calls[0])
	f.writeCalls(calls[1:]...)
	f.tally(arms.Filter{Since: noon})
	for _, undo := range []string{`DELETE FROM calls WHERE batch = 2`, `UPDATE ledgers SET ledger = ledger || '{"changed": 1}'`} {
		_, err := f.live.Exec(t.Context(), undo)
		must(t, err)
	}
	sameTally(t, "tally", f.tally(arms.Filter{Since: noon}), foldCalls(calls[0]))
}

func TestTallyIsTheCallersOwn(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", 6)
	f.writeCalls(calls...)
	for _, filter := range []arms.Filter{{}, {Since: noon}} {
		mine := f.tally(filter)
		mine.Arms["a"].Add(&calls[0])
		mine.Timeline.Add(&calls[0])
		mine.Units["a"]++
		sameTally(t, "tally", f.tally(filter), foldCalls(calls...))
	}
}

func TestCachedTalliesStayWithinTheirBudget(t *testing.T) {
	f := newFixture(t)
	const budget = 512 << 10
	f.cache = newTallyCache(memoryLimits{all: budget, one: defaultLimits.one})
	calls := manyFinished("call", 60)
	f.writeCalls(calls...)
	for i := range 40 {
		sameTally(t, "tally", f.tally(arms.Filter{Since: calls[i].StartedAt}), foldCalls(calls[i:]...))
	}
	held := 0
	for _, v := range f.cache.entries.Values() {
		held += v.size()
	}
	if n := f.cache.entries.Len(); n == 0 || n == 40 || held != f.cache.bytes || held > budget {
		t.Errorf("%d tallies hold %d bytes, counted as %d, of %d", n, held, f.cache.bytes, budget)
	}
}

func TestTallyTooLargeToKeepIsStillRightAndALargerOneIsRefused(t *testing.T) {
	f := newFixture(t)
	f.cache = newTallyCache(memoryLimits{all: 1 << 10, one: 1 << 20})
	calls := manyFinished("call", pageRows)
	for i := range calls {
		calls[i].Tags["user"] = calls[i].Unit
	}
	calls[0].Ending = arms.Lost
	f.importCalls(calls...)
	for range 2 {
		sameTally(t, "tally", f.tally(arms.Filter{Until: calls[100].StartedAt}), foldCalls(calls[:100]...))
	}
	f.writeCalls(finished("call0", "a", "", 1))
	if _, err := f.TallyBy(t.Context(), f.id, arms.Filter{}, "user"); !isRefusal(err, "more than 1 MB of memory") {
		t.Errorf("err = %v", err)
	}
}

func TestTagsPastTheStoredSegmentsAreStillCounted(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", 4*maxSegments)
	for i := range calls {
		calls[i].Tags[fmt.Sprint("tag", i/2)] = "yes"
	}
	f.importCalls(calls...)
	m, last := newModel(), fmt.Sprint("tag", 2*maxSegments-1)
	m.write(Batch{Calls: calls})
	f.checkTallies(m, arms.Filter{Phase: 1, Tags: map[string]string{last: "yes"}})
	f.checkBreakdown(m, wholePhases[0], last)
}

func TestBreakdownByTooManyValuesIsRefused(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", arms.MaxTagValues+1)
	for i := range calls {
		calls[i].Tags["request"] = calls[i].ID
	}
	f.writeCalls(calls[1:]...)
	tallies, err := f.TallyBy(t.Context(), f.id, arms.Filter{}, "request")
	must(t, err)
	same(t, "values at the limit", len(tallies), arms.MaxTagValues)
	f.writeCalls(calls[0])
	if _, err := f.TallyBy(t.Context(), f.id, arms.Filter{}, "request"); !isRefusal(err, "more than 1000 values") {
		t.Errorf("err = %v", err)
	}
}

func TestAListingHoldsComparedCallsThatPassTheFilter(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("", 12) // each is slower and later than the one before
	calls[11].Preview, calls[4].Flags, calls[4].Total = true, arms.Unchangeable, arms.Some(9999.0)
	calls[10].Unit, calls[10].Attempt = "", 1
	calls[9].Ending, calls[3].Ending, calls[8].Ending = arms.Timeout, arms.Timeout, arms.Error
	calls[1].Total, calls[1].TTFT = arms.Maybe[float64]{}, arms.Some(9000.0)
	f.writeCalls(calls...)
	other := manyFinished("other-", 1)
	other[0].Arm, other[0].Total, other[0].TTFT = "another", arms.Some(0.5), arms.Some(0.1)
	f.writeCalls(other...)
	list := func(filter arms.Filter, listing Listing) []string {
		listing.Limit = 3
		first, err := f.List(t.Context(), f.id, filter, listing)
		must(t, err)
		return ids(first)
	}
	slowest, timedOut := Listing{Ending: arms.OK, Metric: arms.Total}, Listing{Ending: arms.Timeout}
	same(t, "all", [][]string{list(arms.Filter{}, slowest), list(arms.Filter{}, timedOut)}, [][]string{{"1", "7", "6"}, {"9", "3"}})
	same(t, "one region", [][]string{list(region("r2"), slowest), list(region("r2"), timedOut)}, [][]string{{"5", "2"}, nil})
	same(t, "errors", list(arms.Filter{}, Listing{Ending: arms.Error}), []string{"8"})
	same(t, "one arm", list(arms.Filter{}, Listing{Arms: []string{"another"}, Ending: arms.OK, Metric: arms.Total}), []string{"other-0"})
	for _, metric := range arms.Metrics {
		same(t, string(metric), len(list(arms.Filter{}, Listing{Ending: arms.OK, Metric: metric})), 3)
	}
}

func TestAbandonedExportsGiveTheirConnectionsBack(t *testing.T) {
	f := newFixture(t)
	f.writeCalls(manyFinished("call", 500)...)
	for range 2 * poolSize {
		for _, err := range f.Calls(t.Context(), f.id, allPhases) {
			must(t, err)
			break
		}
	}
	same(t, "calls", len(f.calls(allPhases)), 500)
}

func TestRetentionKeepsReportsAndRefusesFiltersThatReachBeforeIt(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", 100)
	calls[3].Ending = arms.Lost
	f.writeCalls(calls...)
	cutoff := noon.Add(60 * time.Second)
	f.maintainAt(cutoff.Add(time.Hour), time.Hour)
	same(t, "calls left", f.calls(allPhases), calls[60:])

	f.writeCalls(calls...)
	same(t, "imported again", f.importCalls(calls...), 0)
	restarted := f.anotherServer()
	sameTally(t, "whole phase", restarted.tally(arms.Filter{}), foldCalls(calls...))
	sameTally(t, "since the cutoff", restarted.tally(arms.Filter{Since: cutoff}), foldCalls(calls[60:]...))

	old := finished("never seen", "a", "", 1)
	f.writeCalls(old)
	sameTally(t, "with an old call that is new", f.tally(arms.Filter{}), foldCalls(append(calls, old)...))

	errs := map[string]error{}
	_, errs["tag"] = f.Tally(t.Context(), f.id, region("r1"))
	_, errs["window"] = f.Tally(t.Context(), f.id, arms.Filter{Since: noon})
	_, errs["breakdown"] = f.TallyBy(t.Context(), f.id, arms.Filter{}, "region")
	_, errs["slowest"] = f.List(t.Context(), f.id, region("r1"), Listing{Ending: arms.Timeout, Limit: 1})
	for _, err := range f.Calls(t.Context(), f.id, arms.Filter{Phase: arms.AllPhases, Until: cutoff}) {
		errs["export"] = err
	}
	for _, name := range []string{"tag", "window", "breakdown", "slowest", "export"} {
		if !isRefusal(errs[name], "retention has removed calls from before "+noon.Add(time.Minute).Format(time.RFC3339)) {
			t.Errorf("%s: err = %v", name, errs[name])
		}
	}
	if err := f.Rebuild(t.Context(), f.id); !isRefusal(err, "a rebuild would lose them") {
		t.Errorf("rebuild: err = %v", err)
	}
	f.tally(arms.Filter{Phase: 2, Tags: region("r1").Tags}) // nothing of that phase was removed
}

func TestRebuildRepairsADamagedTally(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", 10)
	f.importCalls(calls...)
	f.write(Batch{Dropped: 2})
	_, err := f.live.Exec(t.Context(), `UPDATE tallies SET timeline = '\xff'`)
	must(t, err)
	if _, err := f.Tally(t.Context(), f.id, arms.Filter{}); !isRefusal(err, "tailgate rebuild") {
		t.Fatalf("err = %v", err)
	}
	must(t, f.Rebuild(t.Context(), f.id))
	sameTally(t, "tally", f.tally(arms.Filter{}), foldCalls(calls...))
	same(t, "dropped", f.tally(arms.Filter{}).Dropped, 2)
}
