package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// Noise is how much the primary measure varies by chance, judged from the arm with the most calls.
// Each variance is that of its logarithm, times the calls.
type Noise struct {
	Plain    float64 `json:"plain"`
	Adjusted float64 `json:"adjusted"` // among requests of like size
	Paired   float64 `json:"paired"`   // what a copy of the same request does not share, at most
	Fewest   float64 `json:"fewest"`   // the calls that an arm needs for an interval

	Share       float64  `json:"share"` // of the traffic that the smallest compared arm has now, if there is one
	CallsPerDay *float64 `json:"calls_per_day"`
}

// Plan is the traffic by which four live experiments in five show a change in the primary measure.
type Plan struct {
	Change  float64  `json:"change"`
	Designs []Design `json:"designs"`
	Text    string   `json:"text"`
}

// Design is one way to run an experiment. Its calls count all arms together, but not a shadow's copies.
type Design struct {
	Share  float64 `json:"share,omitempty"` // of the traffic, for each arm but control
	Shadow bool    `json:"shadow,omitempty"`
	Wait
}

// noise returns nil until the primary percentile has an interval.
func (a *analysis) noise() *Noise {
	if len(a.arms) == 0 {
		return nil
	}
	s := slices.MaxFunc(a.arms, func(x, y *armData) int { return cmp.Compare(x.Calls, y.Calls) })
	p, ok := s.percentile(a.report.Primary)
	if !ok || math.IsInf(p.fit.High(stats.Normal(reportAlpha)), 1) || math.IsInf(p.z, 1) || p.fit.Variance() == 0 {
		return nil
	}
	calls := s.WeightedAttempts(true).Started.Sum()
	plain, live := p.fit.Variance()*calls, Report{Sequential: true}
	independent := plain / p.fit.DesignEffect
	if s.units >= s.Calls {
		plain = independent // any design effect is chance
	}
	n := &Noise{Plain: plain, Adjusted: plain, Paired: independent, CallsPerDay: a.callsPerDay()}
	n.Fewest = p.fit.CallsNeeded(func(calls float64) float64 { return live.critical(a.alphaEach(reportAlpha), int64(calls)) })
	if strata := strataOf(pair{s, s}).of(a.report.Primary.Metric); strata != nil {
		if by := strata.Adjust([2]*stats.Percentile{p.fit, p.fit}); by != nil {
			if n.Paired *= 1 - by.Explained; !a.appBuildsArms() {
				n.Adjusted = min(plain, p.fit.Variance()*calls/by.Arms[0].Gain)
			}
		}
	}
	all := float64(a.total(func(s *armData) int64 { return s.Calls }))
	for _, other := range a.arms[1:] {
		if share := either(a.Experiment.Observational, float64(other.Calls)/all, other.share); share > 0 && !a.report.Paired {
			n.Share = min(cmp.Or(n.Share, share), share)
		}
	}
	return n
}

// callsPerDay is that of the latest phase, since a ramp changes it. It is nil for
// calls without dates, and for arms that ran one after the other.
func (a *analysis) callsPerDay() *float64 {
	a = a.latestPhase()
	span := a.report.LastCall.Sub(a.report.FirstCall)
	if span.Seconds() < 1 || slices.ContainsFunc(a.arms, a.apart) {
		return nil
	}
	return new(float64(a.total(func(s *armData) int64 { return s.Calls })) / span.Hours() * 24)
}

// Plan returns what it takes to show a change: when each arm but control has that share of the
// traffic (0 for today's), at an even split, and as a shadow. It is nil if the report has no Noise.
func (r *Report) Plan(change, share float64) *Plan {
	n := r.Noise
	if n == nil {
		return nil
	}
	variants := float64(max(len(r.Comparisons), 1))
	plan, even := &Plan{Change: change}, 1/(variants+1)
	shares := []float64{cmp.Or(share, n.Share, even), even}
	if math.Abs(shares[0]-even) < 0.02 {
		shares = shares[:1]
	}
	add := func(d Design, calls float64) {
		if calls < math.MaxInt64 {
			if d.Calls = int64(math.Ceil(calls)); n.CallsPerDay != nil {
				d.Days = new(calls / *n.CallsPerDay * either(r.Shadow, variants+1, 1))
			}
			plan.Designs = append(plan.Designs, d)
		}
	}
	for _, share := range shares {
		control := 1 - variants*share
		adjusted := max(r.callsToShow(change, n.Adjusted, control, share), fewestToAdjust/min(control, share))
		add(Design{Share: share}, min(adjusted, r.callsToShow(change, n.Plain, control, share)))
	}
	if r.Noun() == "call" || r.Arms[0].Profile.callsPerTurn() <= 1+rareTurns { // a shadow cannot time turns
		add(Design{Shadow: true}, r.callsToShow(change, n.Paired, 1, 1))
	}
	plan.Text = plan.text(r)
	return plan
}

// callsToShow forecasts from the interval that the fewest calls would give, with those shares of them in each arm.
func (r *Report) callsToShow(change, variance, control, arm float64) float64 {
	fewest := max(r.Noise.Fewest, 1)
	calls, live := fewest/min(control, arm), Report{Sequential: true, Comparisons: r.Comparisons}
	f := live.Forecast(Interval{Value: new(1.0)}, true, int64(fewest))
	f.High = f.Critical(1)*math.Sqrt(variance/calls*(1/control+1/arm)) + tally.BinWidth
	f.Low = -f.High
	return calls * f.ToDetect(math.Abs(math.Log1p(change)))
}

func (p *Plan) text(r *Report) string {
	change := fmt.Sprintf("a change of %s in %s", phrase.Percent(p.Change), phrase.MeasureLabel(r.Primary))
	if p.Designs == nil {
		return "No amount of traffic is likely to show " + change + "."
	}
	var ways []string
	for _, d := range p.Designs {
		ways = append(ways, phrase.Roughly(d.Calls)+" "+r.Noun()+"s"+d.daysText()+" "+d.Label())
	}
	return fmt.Sprintf("From the start, to show %s takes about %s.", change, phrase.Choice(ways))
}

// Label writes "with 5% in each variant" or "as a shadow".
func (d *Design) Label() string {
	return either(d.Shadow, "as a shadow", "with "+phrase.Percent(d.Share)+" in each variant")
}
