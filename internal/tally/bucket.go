package tally

import (
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// Bucket sums one arm's calls in one stretch of time.
type Bucket struct {
	Endings
	sketches [len(TimelineMetrics)]sketch
}

func (b *Bucket) fields() []field {
	fields := b.appendFields(make([]field, 0, 16))
	for i, metric := range TimelineMetrics {
		fields = append(fields, field{string(metric), &b.sketches[i]})
	}
	return fields
}

// Calls counts the bucket's calls, running ones included.
func (b *Bucket) Calls() int64 { return b.OK + b.Timeout + b.Abandoned + b.Error + b.Lost + b.Running }

// timelineSpecs spares each call a search of the metric table.
var timelineSpecs = func() (specs []arms.MetricSpec) {
	for _, metric := range TimelineMetrics {
		specs = append(specs, metric.Spec())
	}
	return specs
}()

func (b *Bucket) add(c *arms.Call) {
	b.addEnding(c.Ending)
	for i := range b.sketches {
		b.sketches[i].add(read(c, &timelineSpecs[i]))
	}
}

func (b *Bucket) sketchOf(metric arms.Metric) *sketch {
	return &b.sketches[slices.Index(TimelineMetrics[:], metric)]
}

// Latency describes one metric in a bucket. A percentile beyond Longest is +Inf.
type Latency struct{ P50, P95, Longest float64 }

// LatencyOf returns false if the bucket's calls say nothing of the metric, which
// must be one of the TimelineMetrics.
func (b *Bucket) LatencyOf(metric arms.Metric) (Latency, bool) {
	s, curve := b.sketchOf(metric), b.TimesOf(metric).bins
	return Latency{s.percentile(curve, 0.5), s.percentile(curve, 0.95), s.longest}, len(curve) > 0
}

// Times is the rough distribution of one metric in a bucket.
type Times struct{ bins stats.Curve }

// TimesOf takes one of the TimelineMetrics.
func (b *Bucket) TimesOf(metric arms.Metric) Times {
	s := b.sketchOf(metric)
	coverage := 1.0 // as for Arm.Sample
	if b.OK > 0 {
		coverage = min(s.finished.calls()/float64(b.OK), 1)
	}
	return Times{stats.KaplanMeier(s.steps(coverage))}
}

// Calls counts the calls that say something of the metric.
func (t Times) Calls() float64 { return t.bins.Calls() }

// Beyond returns the share of them that take longer, taking the calls of a bin to lie evenly within it.
func (t Times) Beyond(ms float64) float64 {
	if len(t.bins) == 0 {
		return 0
	}
	bin := sketchBin(ms)
	below, within := t.bins.Share(float64(bin-1)), min(max((ms-sketchEdge(bin))/(sketchEdge(bin+1)-sketchEdge(bin)), 0), 1)
	return 1 - below - within*(t.bins.Share(float64(bin))-below)
}

// steps returns a step for each bin in use, whose value is the bin's number.
func (s *sketch) steps(coverage float64) []stats.Step {
	from, to := sketchBin(s.shortest), sketchBin(s.longest)
	steps := make([]stats.Step, 0, max(to-from+1, 0))
	for bin := from; bin <= to; bin++ {
		step := stats.Step{Value: float64(bin), Done: s.finished.at(bin), Censored: s.censored.at(bin) + coverage*s.presumed.at(bin)}
		if bin == to {
			step.Censored += float64(s.hung)
		}
		if step.Done+step.Censored > 0 {
			steps = append(steps, step)
		}
	}
	return steps
}

// percentile takes the calls of a bin to lie evenly within it.
func (s *sketch) percentile(curve stats.Curve, level float64) float64 {
	number := curve.Quantile(level)
	if math.IsInf(number, 1) {
		return number
	}
	bin, below := int(number), curve.Share(number-1)
	calls := s.finished.at(bin)
	rank := math.Ceil((level-below)/(curve.Share(number)-below)*calls - 1e-6)
	from, to := max(sketchEdge(bin), s.shortest), min(sketchEdge(bin+1), s.longest)
	return min(from+(to-from)*(rank-0.5)/calls, s.longest)
}
