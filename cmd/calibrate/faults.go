package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tailgate-ab/tailgate/arms"
)

type fate = func(*rand.Rand, *draw)

// unrecorded as an ending makes a call vanish.
const unrecorded arms.Ending = ""

// hardest returns the hardness that this share of calls exceeds.
func hardest(share float64) float64 { return distuv.UnitNormal.Quantile(1 - share) }

func (d *draw) cutAt(ms float64, ending arms.Ending) {
	if d.ms > ms {
		d.ms, d.ending = ms, ending
	}
}

// only confines a fate to one arm.
func only(arm int, f fate) fate {
	return func(rng *rand.Rand, d *draw) {
		if d.arm == arm {
			f(rng, d)
		}
	}
}

func atRandom(share float64, ending arms.Ending) fate {
	return func(rng *rand.Rand, d *draw) {
		if rng.Float64() < share {
			d.ending = ending
		}
	}
}

// slowest cuts off that share of calls.
func slowest(share float64, ending arms.Ending) fate {
	limit := timeAt(hardest(share))
	return func(_ *rand.Rand, d *draw) { d.cutAt(limit, ending) }
}

// impatient is a 9 s timeout, and users who leave after 30 s on average.
func impatient(rng *rand.Rand, d *draw) {
	d.cutAt(9000, arms.Timeout)
	d.cutAt(30_000*rng.ExpFloat64(), arms.Abandoned)
}

// trap makes the second arm 10% faster, but four times slower on the hardest tenth, under a 10 s timeout.
func trap() fate {
	hard := hardest(0.1)
	return func(_ *rand.Rand, d *draw) {
		switch {
		case d.arm == 0:
		case d.hardness > hard:
			d.ms *= 4
		default:
			d.ms *= 0.9
		}
		d.cutAt(10_000, arms.Timeout)
	}
}

// cacheHits sends 45% of calls through five times faster, which puts the median beside the gap between two humps.
func cacheHits(rng *rand.Rand, d *draw) {
	if rng.Float64() < 0.45 {
		d.ms /= 5
	}
}

func roundedUp(ms, step float64) float64 { return math.Ceil(ms/step) * step }

func coarseClock(step float64) fate {
	return func(_ *rand.Rand, d *draw) { d.ms = roundedUp(d.ms, step) }
}

func drifting(d *draw) float64 { return lognormal(d) * (1 + 0.5*math.Sin(2*math.Pi*d.when)) }

// writing takes 300 ms to start and 20 ms a token, with lengths drawn from the sorted list.
func writing(lengths []float64) func(*draw) float64 {
	return func(d *draw) float64 {
		return 300 + 20*lengths[int(distuv.UnitNormal.CDF(d.hardness)*float64(len(lengths)-1))]
	}
}

func unsteadySpeed(rng *rand.Rand, d *draw) { d.ms *= math.Exp(0.15 * rng.NormFloat64()) }

// oneBusyUser has the first of that many units make a third of the calls.
func oneBusyUser(units int) func(*rand.Rand, int, int) int {
	return func(rng *rand.Rand, unit, arm int) int {
		if unit == 0 {
			return units * 5 / 2 // a repeat user makes five calls on average
		}
		return repeatUser(rng, unit, arm)
	}
}

func twiceInSecondArm(rng *rand.Rand, unit, arm int) int {
	return repeatUser(rng, unit, arm) * (1 + arm)
}

func callsEach(n int) func(*rand.Rand, int, int) int {
	return func(*rand.Rand, int, int) int { return n }
}

func moreInSecondArm(factor float64) func(*rand.Rand, int, int) int {
	return func(rng *rand.Rand, unit, arm int) int {
		return int(float64(repeatUser(rng, unit, arm))*math.Pow(factor, float64(arm)) + rng.Float64())
	}
}

func delay(ms float64) fate { return func(_ *rand.Rand, d *draw) { d.ms += ms } }

// longPrompts has a median of 400 ms, and a hardest tenth that takes twenty times as long.
func longPrompts(d *draw) float64 {
	if d.hardness > hardest(0.1) {
		return 20 * steady(d) / 5
	}
	return steady(d) / 5
}

// steady varies little, so that equal arms are soon called the same.
func steady(d *draw) float64 { return timeAt(d.hardness / 4) }

// hardQuestionsLeave makes the second arm three times slower on the hardest 6% of
// calls. In both arms, 60% of those who ask them leave within half a second.
func hardQuestionsLeave(rng *rand.Rand, d *draw) {
	if d.hardness > hardest(0.06) {
		if d.ms *= byArm(d, 1, 3); rng.Float64() < 0.6 {
			d.cutAt(500*rng.Float64(), arms.Abandoned)
		}
	}
}
