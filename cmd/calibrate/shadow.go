package main

import (
	"iter"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// shadowWorld copies every request of repeat users. Log time is the sum of the prompt's
// size and the user's own effect, which a copy shares, and noise, which it does not.
type shadowWorld struct {
	requests int
	// copyTime takes the time that control would have needed, and the request's hardness, which is standard normal.
	copyTime func(ms, hardness float64) float64
	timeout  float64 // 0 for none
	patience float64 // the mean time after which a user hangs up; 0 for never
}

func scaledBy(ratio float64) func(float64, float64) float64 {
	return func(ms, _ float64) float64 { return ratio * ms }
}

func shadowCases() []Case {
	hard := hardest(0.1)
	trapped := func(ms, hardness float64) float64 {
		if hardness > hard {
			return 4 * ms
		}
		return 0.9 * ms
	}
	add := func(name string, least, most float64, w shadowWorld, happened func(*report.Report) bool) Case {
		return Case{name, least, most, world{units: w.requests, own: w.looks}, 12, func(l *look) [methods]bool { return [methods]bool{Tailgate: happened(l.Report)} }}
	}
	is := func(verdict report.Verdict) func(*report.Report) bool {
		return func(r *report.Report) bool { return r.Comparisons[0].Verdict == verdict }
	}
	winner := func(r *report.Report) bool {
		return is(report.Faster)(r) || is(report.Slower)(r) || is(report.Failing)(r)
	}
	shown := func(r *report.Report) bool {
		low := r.Comparisons[0].Metrics[arms.Total][arms.P95].Low
		return low != nil && *low > 1
	}
	winnerOrMismatch := func(r *report.Report) bool { return winner(r) || r.SRM.Diagnosis != report.Healthy }
	impatient := shadowWorld{requests: 10_000, copyTime: scaledBy(1), patience: 10_000}
	return []Case{
		add("A 10% gap at p95 is shown by 5,000 requests", 0.8, 1, shadowWorld{requests: 5000, copyTime: scaledBy(1.1)}, shown),
		add("Equal arms get a winner by 10,000 requests", 0, 0.05, shadowWorld{requests: 10_000, copyTime: scaledBy(1)}, winner),
		add("A winner or a mismatch, when users hang up on a fifth of calls", 0, 0.05, impatient, winnerOrMismatch),
		add("The trap is called faster by 5,000 requests", 0, 0, shadowWorld{requests: 5000, copyTime: trapped, timeout: 10_000}, is(report.Faster)),
	}
}

// looks reads the report after each further 15% of the requests.
func (w shadowWorld) looks(rng *rand.Rand) iter.Seq[*look] {
	const betweenUsers, withinUser, noise = 0.108 + 0.036, 0.108, 0.108 // variances
	return func(yield func(*look) bool) {
		e := &arms.Experiment{Name: "calibration", Shadow: true, ShadowLimit: 2 * w.requests, Primary: arms.Measure{Metric: arms.Total, Statistic: arms.P95}, Arms: []arms.Arm{{Name: "A"}, {Name: "B"}}}
		e.SetDefaults()
		folder, sent, nextLook := tally.NewFolder(), 0, 100
		for {
			unit, user := strconv.Itoa(rng.Int()), math.Sqrt(betweenUsers)*rng.NormFloat64()
			for range repeatUser(rng, 0, 0) {
				shared := user + math.Sqrt(withinUser)*rng.NormFloat64()
				timed := func() float64 { return medianMs * math.Exp(shared+math.Sqrt(noise)*rng.NormFloat64()) }
				for _, call := range w.pair(rng, timed(), w.copyTime(timed(), shared/math.Sqrt(betweenUsers+withinUser))) {
					call.Unit = unit
					folder.AddWhole([]*arms.Call{&call})
				}
				if sent++; sent < nextLook {
					continue
				}
				if !yield(&look{Report: report.Build(report.Input{Experiment: e, Tally: folder.Tally()})}) || sent == w.requests {
					return
				}
				nextLook = min(sent*115/100, w.requests)
			}
		}
	}
}

// pair ends the two calls as the proxy does.
func (w shadowWorld) pair(rng *rand.Rand, userMs, copyMs float64) [2]arms.Call {
	user, copied := draw{ms: userMs, ending: arms.OK}, draw{ms: copyMs, ending: arms.OK}
	if w.timeout > 0 {
		user.cutAt(w.timeout, arms.Timeout)
		copied.cutAt(w.timeout, arms.Timeout)
	}
	if w.patience > 0 {
		if user.cutAt(w.patience*rng.ExpFloat64(), arms.Abandoned); user.ending == arms.Abandoned {
			copied.cutAt(user.ms, arms.Abandoned)
		}
	}
	return [2]arms.Call{
		{Arm: "A", Ending: user.ending, Total: arms.Some(user.ms), Noted: true},
		{Arm: "B", Ending: copied.ending, Total: arms.Some(copied.ms), Noted: true, Flags: arms.Copy},
	}
}
