package main

import (
	"fmt"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

var intervalMethods = []string{"Usual, independent", "Usual, clustered"}

// Tables returns every case. Given the output lengths of real calls, it adds the cases that draw on them.
func Tables(lengths []float64) []Table {
	var traced *world
	if len(lengths) > 0 {
		traced = &world{units: 3000, time: writing(slices.Sorted(slices.Values(lengths))), fate: unsteadySpeed}
	}
	return []Table{
		{"A 95% interval misses the true ratio", intervalMethods, slices.Concat(plainCoverage(), hardCoverage(traced))},
		{"Equal arms get a winner", intervalMethods, falseWinners()},
		{"A real gap is found", intervalMethods, power()},
		{"A mismatch is raised, in 100 looks", []string{"Chi-square on calls", "Chi-square on users"}, mismatches()},
		{"A fault in one arm gets the right diagnosis", nil, diagnoses()},
		{"Loss that leaves the counts even, or nearly", nil, hiddenLosses(traced)},
		{"The decision is right", nil, decisions()},
		{"It is not right by refusing", nil, soundDecisions()},
		{"Agents are judged by the turn", nil, turns()},
		{"A shadow, read after each further 15% of requests", nil, shadowCases()},
		{"With sizes, a 95% interval on p95 misses", nil, strataCoverage()},
		{"With sizes, read after each further 15% of calls", nil, strataPower()},
	}
}

func plainCoverage() []Case {
	return []Case{
		{"p95, 1,500 repeat users an arm", 0, 0.06, world{units: 3000, ratio: 1.1}, 0, misses(1.1)},
		{"p95, the same with timeouts and abandonment", 0, 0.06, world{units: 3000, ratio: 1.1, fate: impatient}, 0, misses(1.1)},
		{"p50, 40 repeat users an arm", 0, 0.08, world{units: 80, inTurn: true, ratio: 1.1, statistic: arms.P50}, 0, misses(1.1)},
	}
}

func hardCoverage(traced *world) (cases []Case) {
	add := func(name string, w world, truth func(arms.Statistic) float64) {
		for _, w.statistic = range []arms.Statistic{arms.P50, arms.P95} {
			w.ratio = 1.1
			cases = append(cases, Case{string(w.statistic) + ", " + name, 0, 0.08, w, 0, misses(truth(w.statistic))})
		}
	}
	scaled := func(arms.Statistic) float64 { return 1.1 }
	if traced != nil {
		add("output lengths from a production trace", *traced, scaled)
	}
	add("two humps from cache hits", world{units: 3000, fate: cacheHits}, scaled)
	for _, step := range []float64{100, 250, 500} {
		add(fmt.Sprintf("times rounded up to %g ms", step), world{units: 3000, fate: coarseClock(step)}, func(s arms.Statistic) float64 {
			ms := timeAt(hardest(1 - s.Level()))
			return roundedUp(1.1*ms, step) / roundedUp(ms, step)
		})
	}
	add("95/5 split of 3,000 users", world{units: 3000, weights: []float64{0.95, 0.05}}, scaled)
	add("99/1 split of 8,000 users", world{units: 8000, weights: []float64{0.99, 0.01}}, scaled)
	add("four arms, any of three intervals", world{units: 3000, weights: []float64{0.25, 0.25, 0.25, 0.25}}, scaled)
	add("one user makes a third of the calls", world{units: 3000, calls: oneBusyUser(3000)}, scaled)
	add("latency drifts by half over the day", world{units: 3000, time: drifting}, scaled)
	add("200 prompts, five times in each arm", world{units: 200, paired: true, calls: callsEach(5)}, scaled)
	return cases
}

func falseWinners() []Case {
	winner := called(report.Faster, report.Slower)
	cases := []Case{
		{"p95, 800 repeat users an arm, ever in 40 looks", 0, 0.05, world{units: 1600}, 40, misses(1)},
		{"The same, with users who keep returning", 0, 0.05, world{units: 1600, returning: true}, 40, misses(1)},
	}
	for _, fault := range []struct {
		name string
		world
	}{
		{"One arm has 10% late errors", world{units: 800, fate: only(1, atRandom(0.1, arms.Error))}},
		{"One arm rejects its hardest 4%", world{units: 800, fate: only(1, slowest(0.04, arms.Error))}},
		{"Control rejects its hardest 4%", world{units: 800, fate: only(0, slowest(0.04, arms.Error))}},
		{"Each arm has a single user", world{units: 2, inTurn: true, returning: true, calls: callsEach(1000)}},
	} {
		cases = append(cases, Case{fault.name + ": a file", 0, 0.05, fault.world, 0, winner}, Case{fault.name + ": ever in 20 looks", 0, 0.05, fault.world, 20, winner})
	}
	return cases
}

func power() []Case {
	trapped := world{units: 600, fate: trap(), noted: true}
	return []Case{
		{"20% slower at p50, 1,000 independent calls an arm, live", 0.8, 1, world{units: 2000, inTurn: true, calls: callsEach(1), ratio: 1.2, statistic: arms.P50}, 1, called(report.Slower)},
		{"The trap, 300 repeat users an arm, is called slower: a file", 0.95, 1, trapped, 0, called(report.Slower)},
		{"The trap is called slower or failing: live", 0.95, 1, trapped, 1, called(report.Slower, report.Failing)},
		{"The trap on half the users is called slower or failing: live", 0, 1, world{units: 300, fate: trap(), noted: true}, 1, called(report.Slower, report.Failing)},
		{"The trap is called faster: a file", 0, 0, trapped, 0, called(report.Faster)},
		{"The trap is called faster: ever in 20 looks", 0, 0, trapped, 20, called(report.Faster)},
	}
}

func mismatches() []Case {
	someUnfinished := slowest(0.02, arms.Timeout)
	return []Case{
		{"Healthy, 5,000 repeat users", 0, 0.005, world{units: 5000}, 100, alarms},
		{"Healthy, 95/5, 2% unfinished", 0, 0.005, world{units: 5000, weights: []float64{0.95, 0.05}, fate: someUnfinished}, 100, alarms},
		{"Healthy, 99/1, 2% unfinished", 0, 0.005, world{units: 5000, weights: []float64{0.99, 0.01}, fate: someUnfinished}, 100, alarms},
		{"Healthy, 1,000 returning users, one making a third of the calls, 2% unfinished", 0, 0.005, world{units: 1000, returning: true, calls: oneBusyUser(1000), fate: someUnfinished}, 100, alarms},
		{"Healthy, one arm makes twice the calls a user, all noted", 0, 0.005, world{units: 5000, calls: twiceInSecondArm, noted: true}, 100, alarms},
		{"One arm loses a tenth of its calls, recorded as unfinished", 0.99, 1, world{units: 5000, fate: only(1, slowest(0.1, arms.Timeout))}, 100, alarms},
	}
}

func diagnoses() []Case {
	independent := func(calls int, f fate) world { return world{units: calls, calls: callsEach(1), fate: only(1, f)} }
	return []Case{
		{"timeouts, 20,000 calls", 0.95, 1, independent(20_000, slowest(0.1, arms.Timeout)), 1, diagnosed(report.Timeouts)},
		{"errors, 20,000 calls", 0.95, 1, independent(20_000, atRandom(0.1, arms.Error)), 1, diagnosed(report.Errors)},
		{"unlogged_timeouts, 20,000 calls", 0.95, 1, independent(20_000, slowest(0.1, unrecorded)), 1, diagnosed(report.UnloggedTimeouts)},
		{"assignment, 20,000 calls", 0.95, 1, independent(20_000, atRandom(0.1, unrecorded)), 1, diagnosed(report.Assignment)},
		{"unlogged_timeouts, a third of the arm, file of 2,000 calls", 0.9, 1, independent(2000, slowest(1.0/3, unrecorded)), 0, diagnosed(report.UnloggedTimeouts)},
		{"assignment, a third of the arm, file of 2,000 calls", 0.9, 1, independent(2000, atRandom(1.0/3, unrecorded)), 0, diagnosed(report.Assignment)},
	}
}

func hiddenLosses(traced *world) []Case {
	lostTenth := only(1, atRandom(0.1, unrecorded))
	cases := []Case{
		{"Both arms drop their slowest 5%, 3,000 repeat users: a ceiling is reported", 0.95, 1, world{units: 3000, fate: slowest(0.05, unrecorded)}, 0, ceilingNoted},
		{"Nothing is dropped: a ceiling is reported", 0, 0.02, world{units: 3000}, 0, ceilingNoted},
	}
	if traced != nil {
		cases = append(cases, Case{"The same, with output lengths from the trace", 0, 0.02, *traced, 0, ceilingNoted})
	}
	return append(cases,
		Case{"One arm drops a tenth at random, 5,000 repeat users: found", 0, 1, world{units: 5000, fate: lostTenth}, 1, diagnosed(report.Assignment)},
		Case{"The same, 50,000 repeat users: found", 0, 1, world{units: 50_000, fate: lostTenth}, 1, diagnosed(report.Assignment)},
	)
}
