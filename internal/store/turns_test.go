package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// agentCalls draws turns of every kind, from few enough ids and requests that they are used again.
func (r traffic) agentCalls(turns int) (calls []arms.Call) {
	for range turns {
		head := r.open()
		head.Attempt, head.Preview, head.Flags, head.Source = 0, false, 0, arms.FromProxy
		head.Turn = pick(r, "", "", fmt.Sprint("turn", r.IntN(8)))
		at, links := head.StartedAt, arms.Links{Repeats: r.Uint64()}
		for left := pick(r, 0, 0, 1, 2, 4); left >= 0; left-- {
			c := r.ended()
			c.ID, c.StartedAt, c.Links, c.Attempt, c.Preview = fmt.Sprint("call", len(calls)), at, links, head.Attempt, false
			c.Phase, c.Unit, c.Turn, c.Source = head.Phase, head.Unit, head.Turn, head.Source
			c.Flags = pick(r, 0, 0, 0, arms.NoText, arms.Unmatched, arms.FromElapsed)
			if c.Ending = pick(r, c.Ending, arms.OK); r.IntN(25) > 0 {
				c.Arm = head.Arm
			}
			if c.Ending == arms.OK {
				c.Links.Asks[r.IntN(2)] = pick(r, 0, r.Uint64(), r.Uint64(), r.Uint64())
				links, head.Attempt = arms.Links{Follows: c.Links.Asks[0] + c.Links.Asks[1], Repeats: r.Uint64()}, 0
			} else {
				head.Attempt += r.IntN(2)
			}
			calls = append(calls, c)
			at = at.Add(time.Duration(c.Total.Value)*time.Millisecond + pick(r, 0, time.Second, 20*time.Second, 55*time.Second, 70*time.Second))
		}
	}
	return calls
}

// deliveries returns the starts, records and outcomes of the calls in random batches. Some never come, and some twice.
func (r traffic) deliveries(calls []arms.Call, batches int) []Batch {
	all := make([]Batch, batches)
	for _, c := range calls {
		for range r.IntN(3) {
			start, b := c, &all[r.IntN(batches)]
			start.Ending, start.Total, start.Links.Asks = arms.Running, arms.Some(c.Total.Value/2), [2]uint64{}
			start.E2E, start.Score, start.Stages = arms.Maybe[float64]{}, arms.Maybe[float64]{}, nil
			b.Open = append(b.Open, start)
		}
		for range pick(r, 0, 1, 1, 1, 1, 1, 2) {
			b := &all[r.IntN(batches)]
			b.Calls = append(b.Calls, c)
		}
		if outcome, b := r.outcome(), &all[r.IntN(batches)]; r.IntN(3) == 0 {
			outcome.ID = c.ID
			b.Outcomes = append(b.Outcomes, outcome)
		}
	}
	return all
}

func (f *fixture) closeAndFold() {
	f.t.Helper()
	must(f.t, change(f.t.Context(), f.live, f.id, waitForLock, func(w *writer) error {
		_, err := w.closeTurns(f.t.Context(), time.Now().Add(time.Hour))
		return err
	}))
	must(f.t, f.foldNow())
}

func TestStoredTurnsEqualAJoinInMemoryWhateverOrderCallsComeIn(t *testing.T) {
	first := newFixture(t)
	second := first.anotherServer()
	filters := slices.Concat(wholePhases, narrowFilters)
	for seed := range uint64(4) {
		t.Logf("seed %d", seed)
		one, other := first.sharedExperiment(second, fmt.Sprint("seed", seed))
		r, m := traffic{rand.New(rand.NewPCG(seed, 4)), 1}, newModel()
		for _, b := range r.deliveries(r.agentCalls(80), 24) {
			f := pick(r, one, other)
			f.write(b)
			m.write(b)
			switch r.IntN(8) {
			case 0, 1, 2:
				f.closeAndFold()
			case 3:
				now := noon.Add(time.Duration(r.IntN(3600)) * time.Second)
				f.loseAndFold(now)
				m.loseOverdue(now)
			case 4:
				must(t, f.Rebuild(t.Context(), one.id))
			}
			pick(r, one, other).checkTallies(m, wholePhases[0], pick(r, filters...))
		}
		if turns := one.tally(wholePhases[0]); turns.Arms["a"].ExtraCalls == 0 {
			t.Fatal("no calls were joined")
		}
		one.checkTallies(m, filters...)
		one.checkTimeline(m)
		one.checkBreakdown(m, wholePhases[0], "region")
		one.checkBreakdown(m, wholePhases[0], "customer")
		must(t, one.Rebuild(t.Context(), one.id))
		other.checkTallies(m, filters...)
	}
}

// round is a call of a turn that takes 100 ms, and starts a second after the one before.
func round(turn string, n int) arms.Call {
	c := finished(fmt.Sprint(turn, "/", n), "a", "user", 100)
	c.Turn, c.StartedAt = turn, noon.Add(time.Duration(n)*time.Second)
	return c
}

func (f *fixture) armA() *tally.Arm { return f.tally(arms.Filter{}).Arms["a"] }

func meanOf(arm *tally.Arm, q tally.Quantity) float64 { return arm.Detail.Of(q).All().Value() }

func TestAnOutcomeMayNameTheTurnBeforeOrAfterItsCalls(t *testing.T) {
	f := newFixture(t)
	score := func(id string, score float64) Batch {
		return Batch{Outcomes: []arms.Outcome{{ID: id, Score: arms.Some(score)}}}
	}
	round := func(turn string, n int) arms.Call {
		c := round(turn, n)
		c.StartedAt = time.Now().Add(c.StartedAt.Sub(noon))
		return c
	}
	f.write(score("used again", 16))
	f.writeCalls(round("used again", 600))
	f.write(score("early", 1))
	f.write(score("imported", 2))
	f.writeCalls(round("early", 0), round("early", 1), round("late", 0), round("late", 1), round("by call", 0), round("by call", 1))
	f.importCalls(round("imported", 0), round("imported", 1))
	f.closeAndFold()
	f.write(score("late", 4))
	f.write(score("by call/0", 8))
	same(t, "scores", f.armA().Detail.Of(tally.Score).All(), tally.Ratio{Sum: 15, Base: 4})
	same(t, "outcomes still waiting", f.count("waiting_outcomes"), 0)
}

func TestATurnWaitsForItsToolOnlyAsLongAsToolsTake(t *testing.T) {
	f := newFixture(t)
	asking := func(turn string, ago time.Duration) arms.Call {
		c := round(turn, 0)
		c.StartedAt, c.Flags = time.Now().Add(-ago), arms.AskedTool|arms.NoText
		return c
	}
	f.writeCalls(asking("structured output", time.Second))
	same(t, "before any tool has answered", f.armA().Endings, tally.Endings{OK: 1})

	answer := round("answered", 1)
	answer.StartedAt = time.Now().Add(-40 * time.Second)
	f.writeCalls(asking("answered", 50*time.Second), answer, asking("gave up", 30*time.Second))
	same(t, "once a tool has taken 10 s", f.armA().Endings, tally.Endings{OK: 2, Running: 1})
	if waited := meanOf(f.armA(), tally.CutShortTime); waited < 1000 {
		t.Errorf("the waiting turn has taken %g ms, want at least the second since it began", waited)
	}
	f.closeAndFold()
	same(t, "unanswered", f.armA().Detail.Of(tally.Unanswered).All(), tally.Ratio{Sum: 2, Base: 3})
}

func TestALoopIsCutIntoTurnsAtTheLimit(t *testing.T) {
	f := newFixture(t)
	var calls []arms.Call
	for n := range 2*arms.MaxTurnCalls + 500 {
		calls = append(calls, round("loop", n))
	}
	for batch := range slices.Chunk(calls, 300) {
		f.writeCalls(batch...)
	}
	sameTally(t, "tally", f.tally(arms.Filter{}), foldCalls(calls...))
	same(t, "turns, and those at the limit", [2]int64{f.armA().Calls, f.armA().AtLimit}, [2]int64{3, 2})
}

func TestATurnStaysOpenForACallThatIsReportedOnlyAtItsEnd(t *testing.T) {
	f := newFixture(t)
	noted, long := round("noted", 0), round("earlier", 1)
	noted.Noted, long.Total = true, arms.Some(80_000.0)
	f.importCalls(round("earlier", 0), long)
	f.writeCalls(noted, round("unnoted", 0))
	f.maintainAt(time.Now().Add(90*time.Second), 0)
	open, err := collect[string](t.Context(), f.live, `SELECT turn FROM turns WHERE open_until IS NOT NULL`)
	must(t, err)
	same(t, "open turns", open, []string{"unnoted"})
}

func TestALogWithoutTimesJoinsAcrossImports(t *testing.T) {
	f := newFixture(t)
	calls := []arms.Call{round("t", 0), round("t", 1), round("t", 2)}
	for i := range calls {
		calls[i].StartedAt = time.Time{}
		f.importCalls(calls[i])
	}
	same(t, "total time", f.armA().Detail.Of(tally.TotalTime).All(), tally.Ratio{Sum: 300, Base: 1})
}

func TestAnExportOfJoinedCallsImportsAsTheSameTurns(t *testing.T) {
	f := newFixture(t)
	calls := traffic{rand.New(rand.NewPCG(1, 5)), 1}.agentCalls(150)
	calls = slices.DeleteFunc(calls, func(c arms.Call) bool { return c.Unit == "" })
	f.writeCalls(calls...)
	exported := f.calls(arms.Filter{Phase: 1})
	for i := range exported {
		exported[i].Links = arms.Links{}
	}
	// An export names the turn of every joined call. Reports count names by the turn, where the app's own stand out.
	reported := func(t *tally.Tally) *tally.Tally {
		for _, arm := range t.PerCall.Arms {
			arm.NamedTurn = 0
		}
		return t
	}
	live := reported(f.tally(wholePhases[0]))
	sameTally(t, "the export", reported(foldCalls(exported...)), live)
	again := f.anotherExperiment("again")
	again.importCalls(exported[len(exported)/2:]...)
	again.importCalls(exported[:len(exported)/2]...)
	sameTally(t, "its import", reported(again.tally(wholePhases[0])), live)
}

func TestRetentionLeavesTurnsInTheReport(t *testing.T) {
	f := newFixture(t)
	r := traffic{rand.New(rand.NewPCG(2, 5)), 1}
	calls := r.agentCalls(100)
	f.writeCalls(calls[:150]...)
	f.closeAndFold()
	f.writeCalls(calls[150:]...)
	before := f.tally(wholePhases[0])
	for _, age := range []time.Duration{20 * time.Minute, 40 * time.Minute, 90 * time.Minute} {
		f.removeBefore(noon.Add(age), newModel(), nil)
		sameTally(t, "tally", f.anotherServer().tally(wholePhases[0]), before)
	}
	same(t, "turns left", f.count("turns"), 0)
}

func TestACallTooLateForALargePhaseIsATurnByItself(t *testing.T) {
	f := newFixture(t)
	f.writeCalls(round("turn", 0), round("turn", 1))
	f.closeAndFold()
	must(t, change(t.Context(), f.live, f.id, waitForLock, func(w *writer) error {
		state, err := w.phaseState(t.Context(), 1)
		state.Calls += maxRefoldCalls
		return err
	}))
	f.write(Batch{Calls: []arms.Call{round("turn", 2)}, Outcomes: []arms.Outcome{{ID: "turn/0", Score: arms.Some(1.0)}}})
	before := f.tally(arms.Filter{})
	same(t, "turns and score", [2]float64{float64(f.armA().Calls), meanOf(f.armA(), tally.Score)}, [2]float64{2, 1})
	must(t, f.Rebuild(t.Context(), f.id))
	sameTally(t, "rebuilt", f.tally(arms.Filter{}), before)
}

func TestTheSlowestTurnsComeWithTheirCalls(t *testing.T) {
	f := newFixture(t)
	f.writeCalls(round("short", 1), round("short", 2), round("long", 5), round("long", 0), round("single", 0))
	turns, err := f.SlowestTurns(t.Context(), f.id, arms.Filter{}, 5)
	must(t, err)
	same(t, "turns", len(turns), 2)
	same(t, "the longest's calls", ids(turns[0].Calls), []string{"long/0", "long/5"})
	same(t, "its times", [2]float64{turns[0].Total.Value, turns[0].ToolMs}, [2]float64{5100, 4900})
}

func TestAPhaseThatAnEarlierReleaseBeganSaysSinceWhenCallsAreJoined(t *testing.T) {
	f := newFixture(t)
	f.writeCalls(finished("old", "a", "", 1))
	same(t, "in a new phase", f.tally(arms.Filter{}).JoinedSince, time.Time{})
	_, err := f.live.Exec(t.Context(), `UPDATE ledgers SET ledger = ledger - 'joined_since'`)
	must(t, err)
	before := time.Now()
	f.writeCalls(round("new", 0))
	if since := f.tally(arms.Filter{}).JoinedSince; since.Before(before) {
		t.Errorf("joined since %v, want the first write after %v", since, before)
	}
}
