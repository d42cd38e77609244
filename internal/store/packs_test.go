package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// variedCalls have more combinations of tags than there are open packs, some turns, and
// enough calls to fill packs.
func variedCalls(prefix string, n int) []arms.Call {
	calls := manyFinished(prefix, n)
	for i := range calls {
		c := &calls[i]
		c.Tags["plan"], c.Source, c.RequestBytes = "free", arms.FromApp, arms.Some(int64(100+i))
		if i%10 == 0 {
			c.Tags["plan"], c.Tags["team"], c.Source = fmt.Sprint("p", i%7), fmt.Sprint(i%11), arms.FromProxy
		}
		if i%20 >= 18 {
			c.Turn, c.Arm, c.Unit = fmt.Sprint(prefix, i/20), "a", ""
		}
	}
	return calls
}

var packedFilters = []arms.Filter{
	{Phase: 1, Since: noon.Add(10 * time.Minute)},
	{Phase: 1, Since: noon.Add(10 * time.Minute), Until: noon.Add(20 * time.Minute)},
	{Phase: 1, Since: noon.Add(10 * time.Minute), Tags: map[string]string{"region": "r1", "plan": "free"}},
	{Phase: 1, Since: noon.Add(10 * time.Minute), Tags: map[string]string{"plan": "p6", "team": "10"}},
	{Phase: 1, Since: noon.Add(10 * time.Minute), Source: arms.FromProxy},
}

func (f *fixture) exec(statement string) {
	f.t.Helper()
	_, err := f.live.Exec(f.t.Context(), statement)
	must(f.t, err)
}

// The rows are deleted behind the store's back, so any read of them would show.
func TestWindowsAndSeveralTagsAreReadWithoutTheirRows(t *testing.T) {
	f, m := newFixture(t), newModel()
	calls := variedCalls("call", 6000)
	f.importCalls(calls...)
	m.write(Batch{Calls: calls})
	scores := Batch{Outcomes: []arms.Outcome{{ID: "call700", Score: arms.Some(0.5)}, {ID: "call701", Stages: map[string]float64{"search": 9}}}}
	f.write(scores)
	m.write(scores)
	must(t, f.foldNow())
	f.exec(`DELETE FROM calls; DELETE FROM turns`)
	f.checkTallies(m, packedFilters...)
	f.checkTallies(m, arms.Filter{Phase: 1, Tags: map[string]string{"region": "r2", "plan": "free"}})
	f.checkBreakdown(m, packedFilters[0], "plan")
}

func TestAPhaseWithoutPacksIsReadRowByRowUntilARebuild(t *testing.T) {
	f, m := newFixture(t), newModel()
	for _, prefix := range []string{"earlier", "later"} {
		calls := variedCalls(prefix, 1000)
		f.importCalls(calls...)
		m.write(Batch{Calls: calls})
		f.anotherServer().checkTallies(m, packedFilters...)
		f.exec(`DELETE FROM packs; UPDATE ledgers SET ledger = ledger - 'pack_layout'`) // as the first release leaves it
	}
	must(t, f.Rebuild(t.Context(), f.id))
	f.exec(`DELETE FROM calls; DELETE FROM turns`)
	f.checkTallies(m, packedFilters...)
}

func TestRetentionTakesRemovedCallsOutOfTheirPacks(t *testing.T) {
	f, m := newFixture(t), newModel()
	calls := variedCalls("call", 1500)
	calls[1].Unit, calls[1201].Unit = "removed", "retained"
	f.importCalls(calls...)
	m.write(Batch{Calls: calls})
	f.removeBefore(noon.Add(10*time.Minute), m, map[string]bool{})
	f.checkTallies(m, packedFilters...)
	const query = `SELECT unit FROM unnest('{removed,retained}'::text[]) unit, packs WHERE position(unit::bytea IN data) > 0`
	units, err := collect[string](t.Context(), f.live, query)
	must(t, err)
	same(t, "units in packs", slices.Compact(units), []string{"retained"})
}

func TestADamagedPackIsRefusedUntilARebuild(t *testing.T) {
	f := newFixture(t)
	f.importCalls(variedCalls("call", 1000)...)
	f.exec(`UPDATE packs SET data = data || '\x037f'`)
	if _, err := f.Tally(t.Context(), f.id, packedFilters[0]); !isRefusal(err, "tailgate rebuild") {
		t.Errorf("err = %v", err)
	}
	must(t, f.Rebuild(t.Context(), f.id))
	f.tally(packedFilters[0])
}

func TestAFoldOfSeveralPagesOfTurnsIsPackedWhole(t *testing.T) {
	f := newFixture(t)
	calls := manyFinished("call", pageRows+100)
	for i := range calls {
		calls[i].Turn = fmt.Sprint("turn", i)
	}
	f.importCalls(calls...)
	f.exec(`DELETE FROM calls; DELETE FROM turns`)
	got := f.tally(arms.Filter{Since: noon})
	same(t, "turns", got.Arms["a"].Calls+got.Arms["b"].Calls, int64(len(calls)))
	sameTally(t, "tally", got, f.tally(arms.Filter{}))
}
