package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// offer returns a batch for each experiment, with calls that none of them matched.
func offer(to []*fixture, calls ...arms.Call) []Batch {
	batches := make([]Batch, len(to))
	for _, c := range calls {
		shared := &SharedCall{Call: c, Parts: make([]arms.Part, len(to))}
		shared.Call.Phase, shared.Call.Arm, shared.Call.Flags = 0, "", c.Flags&^arms.Unmatched
		for i, f := range to {
			shared.Parts[i] = arms.Part{Experiment: f.id, Phase: c.Phase, Arm: c.Arm, Flags: arms.Unmatched}
			batches[i].Shares = append(batches[i].Shares, Share{shared, &shared.Parts[i]})
		}
	}
	return batches
}

func (f *fixture) offer(calls ...arms.Call) {
	f.t.Helper()
	f.write(offer([]*fixture{f}, calls...)[0])
}

// toolRounds is a turn that only its tool calls hold together.
func toolRounds(name string, n int) (calls []arms.Call) {
	for i := range n {
		c := round(name, i)
		c.Turn, c.Links.Asks[0] = "", uint64(hash(c.ID))
		if i > 0 {
			c.Links.Follows = calls[i-1].Links.Asks[0]
		}
		calls = append(calls, c)
	}
	return calls
}

func (f *fixture) waitingCalls() (n int) {
	f.t.Helper()
	must(f.t, f.live.QueryRow(f.t.Context(), `SELECT count(*) FROM unmatched_calls`).Scan(&n))
	return n
}

func TestOfferedCallsGiveTheTalliesOfStoringThemAll(t *testing.T) {
	first := newFixture(t)
	second := first.anotherServer()
	for seed := range uint64(12) {
		t.Logf("seed %d", seed)
		one, other := first.sharedExperiment(second, fmt.Sprint("seed", seed))
		r, m := traffic{rand.New(rand.NewPCG(seed, 6)), 1}, newModel()
		calls, batches := r.agentCalls(120), make([][]arms.Call, 2+seed*seed/5)
		for _, c := range calls {
			if c.Flags &^= arms.Unmatched; c.Links.Repeats%3 > 0 { // a retry is the same request, and matches alike
				c.Flags |= arms.Unmatched
			}
			for range pick(r, 1, 1, 1, 2) {
				at := r.IntN(len(batches))
				batches[at] = append(batches[at], c)
			}
		}
		isOffered := func(c arms.Call) bool { return c.Flags&arms.Unmatched != 0 }
		for _, all := range batches {
			f := pick(r, one, other)
			b := offer([]*fixture{f}, slices.DeleteFunc(slices.Clone(all), func(c arms.Call) bool { return !isOffered(c) })...)[0]
			b.Calls = slices.DeleteFunc(slices.Clone(all), isOffered)
			f.write(b)
			if m.write(Batch{Calls: all}); r.IntN(3) == 0 {
				f.closeAndFold()
			}
			pick(r, one, other).checkTallies(m, wholePhases...)
		}
		if stored := one.count("calls"); stored == len(calls) || one.armA().ExtraCalls == 0 {
			t.Errorf("%d of %d calls were stored, and %d joined", stored, len(calls), one.armA().ExtraCalls)
		}
	}
}

func TestAnUnmatchedCallIsKeptOnceUntilAnExperimentNeedsIt(t *testing.T) {
	f := newFixture(t)
	all := []*fixture{f, f.anotherExperiment("second"), f.anotherExperiment("third")}
	turn := toolRounds("turn", 30)
	for i, b := range offer(all, slices.Concat(turn[:20], turn[21:29], toolRounds("other", 2))...) {
		all[i].write(b)
	}
	f.write(Batch{Outcomes: []arms.Outcome{{ID: "turn/0", Score: arms.Some(1.0)}}})
	same(t, "rows before a match", [2]int{f.waitingCalls(), f.count("calls")}, [2]int{30, 0})

	f.anotherServer().writeCalls(turn[20])
	last := turn[29]
	last.Ending, last.Timeout = arms.Running, arms.Some(60_000.0)
	f.offer(last)
	same(t, "while its last call runs", f.armA().Running, 1)
	f.offer(turn[29])
	same(t, "calls and score", [2]float64{float64(f.armA().ExtraCalls + 1), meanOf(f.armA(), tally.Score)}, [2]float64{30, 1})
	same(t, "rows in each experiment", [3]int{f.count("calls"), all[1].count("calls"), all[2].count("calls")}, [3]int{30, 0, 0})
	same(t, "calls that count by themselves", f.tally(arms.Filter{}).Per(arms.PerCall).Arms["a"].Calls, 1)
}

func TestTwoServersThatWriteAtOnceMissNoPartOfATurn(t *testing.T) {
	f := newFixture(t)
	other := f.anotherServer()
	const turns = 100
	for i := range turns {
		calls := toolRounds(fmt.Sprint("turn", i), 2)
		var both errgroup.Group
		both.Go(func() error { return f.Write(t.Context(), f.id, &offer([]*fixture{f}, calls[i%2])[0]) })
		both.Go(func() error { return other.Write(t.Context(), f.id, &Batch{Calls: []arms.Call{calls[1-i%2]}}) })
		must(t, both.Wait())
	}
	same(t, "turns, and their further calls", [2]int64{f.armA().Calls, f.armA().ExtraCalls}, [2]int64{turns, turns})
}

func TestUnmatchedCallsGoAfterADayOrTheRetention(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		later, retention time.Duration
		left             int
	}{{23 * time.Hour, 0, 1}, {25 * time.Hour, 0, 0}, {2 * time.Hour, 90 * 24 * time.Hour, 1}, {2 * time.Hour, time.Hour, 0}} {
		f.offer(round("turn", 0))
		f.maintainAt(time.Now().Add(c.later), c.retention)
		same(t, fmt.Sprint("rows left of ", c), f.waitingCalls(), c.left)
	}
}

func TestALinkThatComesWithAnOfferStillFindsTheCallsBeforeIt(t *testing.T) {
	f := newFixture(t)
	f.offer(round("turn", 0))
	b := offer([]*fixture{f}, round("turn", 2))[0]
	b.Calls = []arms.Call{round("turn", 1)}
	f.write(b)
	same(t, "calls", ids(f.calls(arms.Filter{})), []string{"turn/0", "turn/1", "turn/2"})
}

func TestUnmatchedCallsGoWithTheLastOfTheirExperiments(t *testing.T) {
	f := newFixture(t)
	f.write(offer([]*fixture{f, f.anotherExperiment("second")}, round("turn", 0))[0])
	for i, name := range []string{"chat", "second"} {
		must(t, f.Delete(t.Context(), name, func(*arms.Experiment) error { return nil }))
		same(t, "rows left without "+name, f.waitingCalls(), 1-i)
	}
}
