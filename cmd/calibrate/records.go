package main

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// record fills in more of a drawn call than its total time. It returns the
// attempts that came before it, if the call is a retry.
type record = func(*rand.Rand, *draw, *arms.Call) (earlier []*arms.Call)

// edit is a record with no earlier attempts.
func edit(change func(*rand.Rand, *draw, *arms.Call)) record {
	return func(rng *rand.Rand, d *draw, c *arms.Call) []*arms.Call {
		change(rng, d, c)
		return nil
	}
}

func each(edits ...record) record {
	return edit(func(rng *rand.Rand, d *draw, c *arms.Call) {
		for _, apply := range edits {
			apply(rng, d, c)
		}
	})
}

func byArm(d *draw, control, variant float64) float64 { return [...]float64{control, variant}[d.arm] }

// streaming is a world judged on TTFT, whose answers then take as long in both arms.
func streaming(units int, ratio float64, more ...record) world {
	return world{units: units, ratio: ratio, metric: arms.TTFT, noted: true, record: each(streamedFor(3000, 3000), each(more...))}
}

// streamedFor makes a fifth of the drawn time the call's TTFT, as an app reports it.
func streamedFor(control, variant float64) record {
	return edit(func(rng *rand.Rand, d *draw, c *arms.Call) {
		c.Source, c.Streamed, c.TTFT = arms.FromApp, true, arms.Some(d.ms/5)
		c.Total.Value = c.TTFT.Value + byArm(d, control, variant)*math.Exp(0.4*rng.NormFloat64())
	})
}

// scored gives a pass or a fail, which depends on how hard the question was.
func scored(control, variant float64) record {
	limits := [...]float64{hardest(1 - control), hardest(1 - variant)}
	return edit(func(rng *rand.Rand, d *draw, c *arms.Call) {
		if c.Score = arms.Some(0.0); (d.hardness+rng.NormFloat64())/math.Sqrt2 < limits[d.arm] {
			c.Score.Value = 1
		}
	})
}

var badAnswersUnscored = edit(func(rng *rand.Rand, d *draw, c *arms.Call) {
	c.Score.Known = d.arm == 0 || c.Score.Value == 1 || rng.Float64() < 0.1
})

func cutOff(control, variant float64) record {
	return edit(func(rng *rand.Rand, d *draw, c *arms.Call) {
		if c.FinishReason = "stop"; rng.Float64() < byArm(d, control, variant) {
			c.FinishReason = "length"
		}
	})
}

func unanswered(share float64) record {
	return edit(func(rng *rand.Rand, d *draw, c *arms.Call) {
		if rng.Float64() < byArm(d, 0, share) {
			c.Flags |= arms.AskedTool
		}
	})
}

func endToEnd(control, variant float64) record {
	return edit(func(_ *rand.Rand, d *draw, c *arms.Call) {
		c.E2E = arms.Some(byArm(d, control, variant)*c.Total.Value + 300)
	})
}

// outcomesUntil has a variant that is 20% quicker, but whose tool takes 20 s on a tenth
// of the requests. The app gives up at the deadline, and then reports nothing.
func outcomesUntil(deadline float64) record {
	return edit(func(rng *rand.Rand, d *draw, c *arms.Call) {
		c.Total.Value *= byArm(d, 0.9, 0.72)
		e2e := c.Total.Value + 200
		if rng.Float64() < byArm(d, 0, 0.1) {
			e2e += 21_000
		}
		c.E2E = arms.Maybe[float64]{Value: e2e, Known: e2e < deadline}
	})
}

// stillRunning reads an experiment of that age, whose app has reported only the starts of its open calls.
func stillRunning(age float64) record {
	return edit(func(_ *rand.Rand, d *draw, c *arms.Call) {
		if ran := (1 - d.when) * age; ran < c.Total.Value {
			c.Ending, c.Total.Value, c.TTFT = arms.Running, ran, arms.Maybe[float64]{}
		}
	})
}

func hangsFor(age float64) record {
	return edit(func(_ *rand.Rand, d *draw, c *arms.Call) {
		if ran := (1 - d.when) * age; d.arm == 1 || ran < c.Total.Value {
			c.Ending, c.Total.Value = arms.Running, ran
		}
	})
}

func halfUnstreamed(timingOut float64) record {
	return edit(func(rng *rand.Rand, _ *draw, c *arms.Call) {
		if rng.Float64() < 0.5 {
			if c.Streamed, c.TTFT = false, (arms.Maybe[float64]{}); rng.Float64() < timingOut {
				c.Ending, c.Total.Value = arms.Timeout, 30_000
			}
		}
	})
}

func refused(share float64) record {
	return edit(func(rng *rand.Rand, _ *draw, c *arms.Call) {
		if rng.Float64() < share {
			c.Ending, c.Status, c.Total.Value = arms.Error, arms.Some[int64](401), 40
		}
	})
}

// prefixCache has prompts of 6,000 shared tokens and some of their own, each of which takes 0.1 ms unless it is cached.
func prefixCache(control, variant float64) record {
	return edit(func(rng *rand.Rand, d *draw, c *arms.Call) {
		c.InputTokens, c.CachedTokens = arms.Some(6000+rng.Int64N(1000)), arms.Some[int64](0)
		if rng.Float64() < byArm(d, control, variant) {
			c.CachedTokens.Value = 6000
		}
		c.Streamed, c.TTFT = true, arms.Some(d.ms/10+0.1*float64(c.InputTokens.Value-c.CachedTokens.Value))
		c.Total.Value += c.TTFT.Value
	})
}

// retried puts failed attempts of that length before the call.
func retried(c *arms.Call, attempts int, ending arms.Ending, ms float64) (earlier []*arms.Call) {
	c.Links.Repeats, c.StartedAt = 1, time.Unix(1e9, 0)
	for ; c.Attempt < attempts; c.Attempt++ {
		failed := *c
		failed.Ending, failed.Total = ending, arms.Some(ms)
		earlier, c.StartedAt = append(earlier, &failed), c.StartedAt.Add(time.Duration(ms+200)*time.Millisecond)
	}
	return earlier
}

func hangsThrice(share float64) record {
	const timeout = 60_000
	return func(rng *rand.Rand, _ *draw, c *arms.Call) []*arms.Call {
		if rng.Float64() >= share {
			return nil
		}
		c.Ending, c.Total.Value = arms.Timeout, timeout
		return retried(c, 2, arms.Timeout, timeout)
	}
}

func controlRateLimited(share float64) record {
	return func(rng *rand.Rand, d *draw, c *arms.Call) []*arms.Call {
		if rng.Float64() >= byArm(d, share, 0) {
			return nil
		}
		return retried(c, 1, arms.Error, 30)
	}
}
