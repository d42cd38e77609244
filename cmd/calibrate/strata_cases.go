package main

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// The calls by which about 80% of live reports on the sized world show a 10% gap, as the cases named for them measure.
const (
	neededUnsized = 34_000
	neededSized   = 15_000
	neededSmall   = 80_000 // with 5% of the traffic in the variant
)

func gapOf(r *report.Report) report.Gap { return r.Comparisons[0].Metrics[arms.Total][arms.P95] }

func isCalled(verdicts ...report.Verdict) func(*report.Report) bool {
	return func(r *report.Report) bool { return slices.Contains(verdicts, r.Comparisons[0].Verdict) }
}

func strataPower() []Case {
	slower, ramp := isCalled(report.Slower), []float64{0.05, 0.5}
	return []Case{
		sizedWorld{calls: neededUnsized, ratio: 1.1, unsized: true}.as("A 10% gap is shown by 34,000 calls, without sizes", 0, 1, report.Live, slower),
		sizedWorld{calls: neededUnsized / 2, ratio: 1.1}.as("It is shown by half as many, with sizes", 0.8, 1, report.Live, slower),
		sizedWorld{calls: neededSized, ratio: 1.1}.as("It is shown by 15,000", 0, 1, report.Live, slower),
		sizedWorld{calls: neededSmall, ratio: 1.1, shares: ramp[:1]}.as("It is shown by 80,000, at 95/5", 0, 1, report.Live, slower),
		sizedWorld{calls: 15_000}.as("Equal arms ever get a winner in 15,000 calls", 0, 0.05, report.Live, isCalled(report.Slower, report.Faster)),
		sizedWorld{calls: 6000, ratio: 0.9, trap: true, shares: ramp}.as("The trap, over a ramp, is ever called faster", 0, 0, report.Live, isCalled(report.Faster)),
		caseOf("Where size is irrelevant, the interval is over 5% wider than with no strata or blocks", 0, 0.1, 20_000, widerForNothing),
		caseOf("A plan from one arm's 20,000 calls is within a factor of 1.5: at 50/50", 0.8, 1, 20_000, plans(0.5, neededSized, false)),
		caseOf("A plan: at 95/5", 0.8, 1, 20_000, plans(0.05, neededSmall, false)),
		caseOf("A plan: without sizes", 0.8, 1, 20_000, plans(0.5, neededUnsized, true)),
	}
}

func strataCoverage() (cases []Case) {
	add := func(name string, most float64, w sizedWorld) {
		truth := sync.OnceValue(w.trueRatio)
		cases = append(cases, w.as(name, 0, most, report.Once, func(r *report.Report) bool {
			gap := gapOf(r)
			return gap.Low != nil && truth() < *gap.Low || gap.High != nil && truth() > *gap.High
		}))
	}
	ramp, drift := []float64{0.05, 0.5}, math.Log(1.3)
	add("15,000 calls", 0.065, sizedWorld{calls: 15_000, ratio: 1.1})
	add("2,000 calls", 0.065, sizedWorld{calls: 2000, ratio: 1.1})
	add("Size is irrelevant", 0.065, sizedWorld{calls: 8000, ratio: 1.1, irrelevant: true})
	add("A chat whose variant answers at half the length", 0.08, sizedWorld{calls: 15_000, chat: true, answers: -0.5})
	add("A chat whose variant's conversations are 15% longer", 0.08, sizedWorld{calls: 15_000, chat: true, more: 0.15})
	add("A chat whose variant's conversations are 50% longer", 0.08, sizedWorld{calls: 15_000, chat: true, more: 0.5})
	add("A split of 95/5, 20,000 calls", 0.08, sizedWorld{calls: 20_000, ratio: 1.1, shares: ramp[:1]})
	add("A ramp from 5% to 50%, after which the provider is 30% slower", 0.08, sizedWorld{calls: 20_000, shares: ramp, drift: drift})
	add("The same ramp in a log that does not mark it", 0.08, sizedWorld{calls: 20_000, shares: ramp, drift: drift, asFile: true})
	add("Slow spells, six hours", 0.08, sizedWorld{calls: 20_000, spells: true, hours: 6})
	add("Slow spells, a day", 0.08, sizedWorld{calls: 20_000, spells: true})
	add("Slow spells, a week", 0.08, sizedWorld{calls: 20_000, spells: true, hours: 7 * 24})
	return cases
}

// trueRatio is that of the p95s, which in a chat takes millions of calls to find.
func (w sizedWorld) trueRatio() float64 {
	if !w.chat {
		return max(w.ratio, 1)
	}
	var p95 [2]float64
	for arm := range p95 {
		w.calls, w.shares = 2_000_000, []float64{float64(arm)}
		counts, seen := make([]int, 20*sizedTimeoutMs), 0
		for made, d := range w.draws(rand.New(rand.NewPCG(1, 1))) {
			if counts[min(int(d.ms), len(counts)-1)]++; made == w.calls {
				break
			}
		}
		for ; seen < w.calls/100*95; p95[arm]++ {
			seen += counts[int(p95[arm])]
		}
	}
	return p95[1] / p95[0]
}

func widerForNothing(rng *rand.Rand) bool {
	w := sizedWorld{calls: 8000, shares: []float64{0.5}, irrelevant: true}
	var widths []float64
	for _, in := range w.inputs(rng, report.Once) {
		for range 2 {
			gap := gapOf(report.Build(in))
			if gap.Low == nil || gap.High == nil {
				return false
			}
			widths = append(widths, math.Log(*gap.High / *gap.Low))
			in.Experiment.Arms[1].Vars, in.Tally.Timeline = map[string]json.RawMessage{"own": nil}, nil // as without strata or blocks
		}
	}
	return widths[0] > 1.05*widths[1]
}

func plans(share, needed float64, unsized bool) func(*rand.Rand) bool {
	return func(rng *rand.Rand) (within bool) {
		w := sizedWorld{calls: 20_000, shares: []float64{0}, unsized: unsized}
		for _, in := range w.inputs(rng, report.Once) {
			plan := report.Build(in).Plan(0.1, share)
			within = plan != nil && math.Abs(math.Log(float64(plan.Designs[0].Calls)/needed)) < math.Log(1.5)
		}
		return within
	}
}
