package tally

import (
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// readings holds an arm's values of one metric, by kind.
type readings [kindCount]histogram

func (r *readings) fields() []field {
	return []field{
		{"finished", &r[finishedAt]}, {"reached", &r[reachedAt]}, {"censored", &r[censoredAt]},
		{"hung", &r[hungAt]}, {"presumed", &r[presumedAt]}, {"revised", &r[revisedAt]},
	}
}

func (r *readings) add(group int, one reading) {
	if one.Known {
		r[one.kind].add(ticksOf(one.Value), group)
	}
}

// addCall leaves the same readings whether a time came with the call or after it.
func (r *readings) addCall(group int, c *arms.Call, metric *arms.MetricSpec) {
	one := read(c, metric)
	if r.add(group, one); one.Known && metric.Censoring == arms.UntilShown && cutShort(c) {
		r.add(group, reading{leastTotal(c), revisedAt})
	}
}

func (a *Arm) readingsOf(metric arms.Metric) *readings { return &a.metrics[metric.Index()] }

// Finished returns how many finished calls have the metric.
func (a *Arm) Finished(metric arms.Metric) int64 { return a.readingsOf(metric)[finishedAt].calls }

// Has reports whether the arm's calls measure the metric. Once some have
// finished without it, a timeout alone does not show that they do.
func (a *Arm) Has(metric arms.Metric) bool {
	r := a.readingsOf(metric)
	if a.OK == 0 || metric.Spec().Censoring == arms.UntilFirstAnswer && a.Reasoned > 0 {
		return r[finishedAt].calls+r[reachedAt].calls+r[censoredAt].calls+r[hungAt].calls > 0
	}
	return r[finishedAt].calls+r[reachedAt].calls > 0
}

// FinishedOnly returns the metric's distribution over finished calls alone.
func (a *Arm) FinishedOnly(metric arms.Metric) stats.Curve {
	var steps []stats.Step
	for _, phase := range a.parts() {
		if p := (part{kind: finishedAt, weight: phase.weight}); p.weight > 0 {
			steps = p.mergeInto(steps, phase.readingsOf(metric)[finishedAt].filledBins())
		}
	}
	return stats.KaplanMeier(steps)
}

// Sample returns all that the arm's calls say about a metric, or nil if nothing.
//
// An unfinished call does not always show whether it would have had the metric:
// an app may stream only some calls, or report end-to-end time for a few. Such
// a call counts for the coverage, the share of finished calls that have it.
func (a *Arm) Sample(metric arms.Metric, coverage float64) *stats.Sample {
	if a.OK > 0 && !a.Has(metric) {
		return nil
	}
	weights := [kindCount]float64{finishedAt: 1, reachedAt: 1, censoredAt: 1, hungAt: 1, presumedAt: coverage, revisedAt: -coverage}
	var steps []stats.Step
	var parts []part
	for k, weight := range weights {
		var floor uint64
		if kind(k) == hungAt && len(steps) > 0 {
			floor = ticksOf(steps[len(steps)-1].Value)
		}
		for _, phase := range a.parts() {
			p := part{&phase.readingsOf(metric)[k], kind(k), weight * phase.weight, floor}
			if p.calls > 0 && p.weight != 0 {
				steps, parts = p.mergeInto(steps, p.filledBins()), append(parts, p)
			}
		}
	}
	if len(steps) == 0 || len(steps) == 1 && steps[0].Value == 0 && steps[0].Done == 0 { // "more than 0" says nothing
		return nil
	}
	first := bandOf(steps[0].Value)
	return stats.NewSample(steps, bandSteps(steps, first), func(done, censored []float64) (sums stats.PerGroup) {
		for _, p := range parts {
			scores := bandScores{scores: censored, first: first, floor: binOf(p.floor) / binsPerBand, weight: p.weight}
			if p.done() {
				scores.scores = done
			}
			p.addScores(&sums, &scores)
		}
		return sums
	})
}

// part is one kind of reading, as a sample counts it.
type part struct {
	*histogram
	kind   kind
	weight float64
	floor  uint64 // smaller values are raised to this many ticks
}

func (p *part) done() bool { return !p.kind.censored() }

// mergeInto returns the steps with the bins added, a step for each bin.
func (p *part) mergeInto(steps []stats.Step, bins []bin) []stats.Step {
	merged := make([]stats.Step, 0, len(steps)+len(bins))
	last := -1
	for _, b := range bins {
		ticks := max(b.largest, p.floor)
		i := binOf(ticks)
		for len(steps) > 0 {
			next := binOf(ticksOf(steps[0].Value))
			if next > i {
				break
			}
			merged, steps, last = append(merged, steps[0]), steps[1:], next
		}
		if last != i {
			merged, last = append(merged, stats.Step{}), i
		}
		if p.addTo(&merged[len(merged)-1], valueOf(ticks), float64(b.calls)) {
			merged, last = merged[:len(merged)-1], -1
		}
	}
	return append(merged, steps...)
}

// addTo adds calls to a step, and reports whether that left it empty. A step
// with finished calls takes its value from them.
func (p *part) addTo(step *stats.Step, value, calls float64) (empty bool) {
	if p.done() || step.Done == 0 {
		step.Value = max(step.Value, value)
	}
	if p.done() {
		step.Done += p.weight * calls
	} else if step.Censored += p.weight * calls; step.Censored < 1e-9 {
		step.Censored = 0
	}
	return step.Done+step.Censored == 0
}

func bandOf(value float64) int { return binOf(ticksOf(value)) / binsPerBand }

// bandSteps gathers steps into every band from the first to the last.
func bandSteps(steps []stats.Step, first int) []stats.Step {
	bands := make([]stats.Step, bandOf(steps[len(steps)-1].Value)-first+1)
	for _, step := range steps {
		b := &bands[bandOf(step.Value)-first]
		b.Done, b.Censored = b.Done+step.Done, b.Censored+step.Censored
	}
	return bands
}

// bandScores looks up a part's score for a band.
type bandScores struct {
	scores       []float64
	first, floor int
	weight       float64
}

// of returns 0 outside the sample's bands, where only revised readings can lie.
func (s *bandScores) of(band int) float64 {
	if i := uint(max(band, s.floor) - s.first); i < uint(len(s.scores)) {
		return s.weight * s.scores[i]
	}
	return 0
}
