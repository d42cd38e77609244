package main

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// turns holds worlds in which each draw is a turn of an agent, of 600 repeat users.
func turns() []Case {
	const looks = 10
	of := func(statistic arms.Statistic, control, variant agent) world {
		return world{units: 600, noted: true, statistic: statistic, record: func(rng *rand.Rand, d *draw, c *arms.Call) []*arms.Call {
			return [...]agent{control, variant}[d.arm].turn(rng, d, c)
		}}
	}
	moreRounds := of(arms.P95, agent{rounds: 2, pace: 1}, agent{rounds: 5, pace: 0.6})
	larger := moreRounds
	larger.units = 2000
	retrying := of(arms.P50, agent{rounds: 1, pace: 1}, agent{rounds: 1, pace: 1, failing: 0.3})
	usual := agent{rounds: 1, goesOn: 0.6, pace: 1, failing: 0.02}
	limited := usual
	limited.stepLimit = 3
	faster, winner := all(verdict(report.Faster)), all(verdict(report.Faster, report.Slower))
	return []Case{
		{"Five calls in place of two, each 40% quicker: faster", 0, 0, moreRounds, looks, faster},
		{"The same, with 2,000 users: slower", 0.95, 1, larger, 1, all(verdict(report.Slower))},
		{"30% of attempts fail at once and are retried with no header: faster", 0, 0, retrying, looks, faster},
		{"An agent stops at its third step, and 22% of turns go unanswered: ship", 0, 0, of(arms.P95, usual, limited), looks, all(decided(report.DecisionShip))},
		{"The same: it is shown to harm", 0.95, 1, of(arms.P95, usual, limited), 1, all(decided(report.DecisionTradeOff, report.DecisionReject))},
		{"Equal agents: a winner", 0, 0.05, of(arms.P95, usual, usual), looks, winner},
	}
}

// agent makes the calls of a turn, linked as the proxy links them.
type agent struct {
	rounds    int     // at least
	goesOn    float64 // the chance of each further round
	stepLimit int
	pace      float64 // of each call, against the drawn time
	failing   float64 // the share of attempts that fail at once
}

// turn makes c the turn's last call, and returns the others.
func (a agent) turn(rng *rand.Rand, d *draw, c *arms.Call) (earlier []*arms.Call) {
	const toolMs, backoffMs, failureMs = 150, 1000, 40
	c.StartedAt = time.Unix(1e9, 0)
	next := func(made arms.Call, waitMs float64) {
		earlier = append(earlier, &made)
		c.StartedAt = c.StartedAt.Add(arms.FromMilliseconds(made.Total.Value + waitMs))
	}
	for round := 1; ; round++ {
		c.Links = arms.Links{Follows: uint64(round - 1), Repeats: uint64(round)}
		for rng.Float64() < a.failing {
			failed := *c
			failed.Ending, failed.Total = arms.Error, arms.Some[float64](failureMs)
			next(failed, backoffMs)
		}
		c.Total.Value, c.Flags = a.pace*d.ms*math.Exp(0.2*rng.NormFloat64()), 0
		if round >= a.rounds && rng.Float64() >= a.goesOn {
			return earlier
		}
		if c.Flags, c.Links.Asks[0] = arms.AskedTool|arms.NoText, uint64(round); round == a.stepLimit {
			return earlier
		}
		next(*c, toolMs)
		c.Flags = 0
	}
}
