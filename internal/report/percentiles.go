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
	z           float64 // the arm's, widened for the groups in use
}

type percentile struct {
	stats.Estimate
	// worst is fit with the calls that are not kept counted as slowest, or nil if it is among them.
	fit, worst   *stats.Percentile
	z            float64
	finishedOnly float64
}

func (p *percentile) estimate() {
	p.Estimate = stats.Estimate{Value: p.fit.Value, Low: p.fit.Low(p.z), Worst: math.Inf(1), High: math.Inf(1), Grain: p.fit.Grain()}
	if p.worst != nil {
		p.Worst, p.High = p.worst.Value, p.worst.High(p.z)
	}
}

func (a *analysis) describeArm(s *armData, metrics []arms.Metric) ArmSummary {
	calls := s.calls
	s.unfinished = s.unfinishedIn(calls.WeightedAttempts(true)).Estimate(s.z)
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
	m.z, m.kept = math.Inf(1), a.keptShare(s, metric)
	if groups := sample.Groups(); groups >= stats.FewestGroups {
		m.z = stats.Student(s.z, groups-1)
	}
	for _, statistic := range arms.Percentiles {
		level := statistic.Level()
		p := percentile{fit: sample.Percentile(level), z: m.z, finishedOnly: m.finished.Quantile(level)}
		switch {
		case m.kept == 1:
			p.worst = p.fit
		case level < m.kept:
			p.worst = sample.Percentile(level / m.kept)
		}
		p.estimate()
		m.percentiles[statistic] = p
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
