package report

import (
	"math"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// measurement is one arm's calls on one metric.
type measurement struct {
	*stats.Sample
	finished    stats.Curve
	percentiles map[arms.Statistic]percentile
	kept        float64 // see keptShare
}

type percentile struct {
	stats.Estimate
	fit          *stats.Percentile
	finishedOnly float64
}

func (a *analysis) describeArm(s *armData, metrics []arms.Metric) ArmSummary {
	calls := s.calls
	attempts := calls.First
	attempts.Merge(&calls.Retries)
	s.unfinished = s.unfinishedIn(&attempts).Estimate(s.z)
	arm := ArmSummary{
		Name: s.name, Units: s.units, Turns: s.turns.Calls, Calls: calls.Calls, Running: calls.Running, Errors: s.errorCauses(),
		Endings: endingsOf(calls.Endings),
		Funnel:  Funnel{Units: s.units, Started: calls.Calls, FirstToken: calls.FirstToken, Finished: calls.OK},
		Metrics: map[arms.Metric]Percentiles{}, Stuck: s.stuck,
		CutOff: shareOf(s.Detail.Of(tally.CutOff), s.z), Unanswered: shareOf(s.turns.Detail.Of(tally.Unanswered), s.z),
	}
	if calls.Calls+s.stuck > calls.Running {
		arm.Unfinished = Interval{finite(s.unfinished.Value), finite(s.unfinished.Low), finite(s.unfinished.High)}
	}
	s.metrics = map[arms.Metric]*measurement{}
	for _, metric := range metrics {
		if m := a.measure(s, metric); m != nil {
			s.metrics[metric], arm.Metrics[metric] = m, a.describePercentiles(s, m)
		}
	}
	return arm
}

func (s *armData) ended() int64 { return s.Calls - s.Running }

func (a *analysis) measure(s *armData, metric arms.Metric) *measurement {
	sums := s.sumsFor(metric)
	sample := sums.Sample(metric, a.presumedWeight(s, metric))
	if sample == nil {
		return nil
	}
	m := &measurement{Sample: sample, finished: sample.Curve, percentiles: map[arms.Statistic]percentile{}}
	if sample.Calls() != float64(sums.Finished(metric)) {
		m.finished = sums.FinishedOnly(metric)
	}
	z := math.Inf(1)
	if groups := sample.Groups(); groups >= stats.FewestGroups {
		z = stats.Student(s.z, groups-1)
	}
	kept := a.keptShare(s, metric)
	m.kept = kept
	for _, statistic := range arms.Percentiles {
		level := statistic.Level()
		fit := sample.Percentile(level)
		e := stats.Estimate{Value: fit.Value, Low: fit.Low(z), Worst: math.Inf(1), High: math.Inf(1), Grain: fit.Grain()}
		switch {
		case kept == 1:
			e.Worst, e.High = fit.Value, fit.High(z)
		case level < kept:
			worst := sample.Percentile(level / kept)
			e.Worst, e.High = worst.Value, worst.High(z)
		}
		m.percentiles[statistic] = percentile{e, fit, m.finished.Quantile(level)}
	}
	return m
}

func (a *analysis) describePercentiles(s *armData, m *measurement) Percentiles {
	described := make(Percentiles, len(m.percentiles))
	for statistic, p := range m.percentiles {
		out := Percentile{Interval: Interval{finite(p.Value), positive(p.Low), finite(p.High)}, FinishedOnly: finite(p.finishedOnly)}
		if out.Value == nil {
			out.MoreThan = new(m.Longest())
		}
		if out.High == nil {
			out.CallsNeeded = a.callsNeeded(s, m, p)
		}
		described[statistic] = out
	}
	return described
}

// callsNeeded returns 0 when the number of calls is not what the percentile lacks.
func (a *analysis) callsNeeded(s *armData, m *measurement, p percentile) int64 {
	if m.Groups() < stats.FewestGroups && m.Calls() > 4*stats.FewestGroups {
		return 0
	}
	perMeasured := float64(s.Calls) / m.Calls()
	needed := perMeasured * p.fit.CallsNeeded(func(calls float64) float64 {
		return a.report.critical(a.alphaEach(a.alpha), int64(calls*perMeasured))
	})
	switch {
	case needed > float64(s.Calls):
		return int64(math.Ceil(needed))
	case needed > 0 && s.OK == s.Calls:
		// The forecast assumes every group in use, and with fewer it falls just short.
		return s.Calls + s.Calls/10 + 1
	}
	return 0
}

func (s *armData) percentile(measure arms.Measure) (percentile, bool) {
	if m := s.metrics[measure.Metric]; m != nil {
		p, ok := m.percentiles[measure.Statistic]
		return p, ok
	}
	return percentile{}, false
}
