package report

import (
	"cmp"
	"math"

	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// Outlook says what an undecided comparison still needs. Calls are counted over
// all arms together, at today's split.
type Outlook struct {
	// Likely holds if the gap stays as it now looks, and AtMost whatever it is.
	// AtLeast stands in for them while there is no interval to project.
	Likely  *Wait `json:"likely,omitempty"`
	AtMost  *Wait `json:"at_most,omitempty"`
	AtLeast *Wait `json:"at_least,omitempty"`
	// Obstacle is what more calls will not cure: the margin, or Arm's units, unfinished calls or missing figures.
	Obstacle string `json:"obstacle,omitempty"`
	Arm      string `json:"arm,omitempty"`

	CallsPerDay *float64  `json:"calls_per_day"`
	Horizons    []Horizon `json:"horizons,omitempty"`
	Text        string    `json:"text"`
	Plan        *Plan     `json:"plan,omitempty"` // what other designs would take
}

// plannedChange is what an outlook's plan is for.
const plannedChange = 0.1

// Wait is an amount of further traffic. Days is null when calls have no dates.
type Wait struct {
	Calls int64    `json:"calls"`
	Days  *float64 `json:"days"`
}

// Horizon is the smallest change, as a fraction, that four experiments in five
// would show after this many more days.
type Horizon struct {
	Days   int     `json:"days"`
	Change float64 `json:"change"`
}

// Forecast projects one of the report's intervals, which must have a value. It
// rests on that many calls in the smaller arm. A ratio is projected as its logarithm.
func (r *Report) Forecast(measured Interval, ratio bool, calls int64) stats.Forecast {
	f := stats.Forecast{Value: *measured.Value, Low: *cmp.Or(measured.Low, new(math.Inf(-1))), High: *cmp.Or(measured.High, new(math.Inf(1)))}
	if ratio {
		f.Value, f.Low, f.High, f.Floor = math.Log(f.Value), math.Log(max(f.Low, 0)), math.Log(f.High), tally.BinWidth
	}
	f.Critical = func(growth float64) float64 {
		z := r.critical(reportAlpha/float64(max(len(r.Comparisons), 1)), int64(growth*float64(calls)))
		if ratio { // its limits were widened to Student's t, which matters while z is large
			return stats.Student(z, stats.Groups-1)
		}
		return z
	}
	return f
}

// outlook returns nil unless the comparison is undecided and there is something to say of more traffic.
func (a *analysis) outlook(c *Comparison, s *armData) *Outlook {
	r, smaller := a.report, min(s.Calls, a.control().Calls)
	gap := r.primaryGap(c)
	if c.Decision != DecisionWait || c.Hold != nil || c.Withheld != "" || a.Look == Replay || r.Paired && !r.Shadow || smaller == 0 || gap.Verdict == "" {
		return nil
	}
	o, calls := &Outlook{CallsPerDay: a.callsPerDay(), Plan: r.Plan(plannedChange, 0)}, a.callsAtPresentSplit(s)
	if lacking := a.lacksTooMany(s); lacking != nil {
		o.Obstacle, o.Arm = "missing", lacking.name
	} else if gap.Ratio != nil && gap.Low != nil && gap.High != nil {
		o.project(r.Forecast(Interval{gap.Ratio, gap.Low, gap.High}, true, smaller), math.Log1p(float64(r.Margin)), calls)
	} else if a.awaitInterval(o, s, calls); o.Obstacle == "" && o.AtLeast == nil {
		return nil
	}
	o.Text = a.outlookText(o, s.name)
	return o
}

// callsAtPresentSplit returns how many calls, over all arms, the evidence on one arm is worth.
// A pooled phase with a more lopsided split is worth fewer than it has.
func (a *analysis) callsAtPresentSplit(s *armData) float64 {
	control := a.control()
	if a.Tally.Phases == nil || a.Experiment.Observational || s.share == 0 {
		return float64(a.total(func(s *armData) int64 { return s.Calls }))
	}
	var weight float64
	for _, phase := range a.Tally.Phases {
		weight += phase.Weight([]string{control.name, s.name})
	}
	return weight * (1/control.share + 1/s.share)
}

// project forecasts the verdict, which comes when the limits exclude no change or
// lie within the margin. Once they reach half the margin, one of the two must hold.
func (o *Outlook) project(f stats.Forecast, margin, calls float64) {
	likely := f.ToExclude(0)
	if math.Abs(f.Value) < margin {
		likely = min(likely, max(f.ToExclude(-margin), f.ToExclude(margin)))
	}
	if o.Likely, o.AtMost = o.wait(calls, likely), o.wait(calls, max(likely, f.ToNarrow(margin/2))); o.Likely == nil {
		o.Obstacle = "margin"
	}
	for _, days := range []int{7, 14, 28} {
		if o.CallsPerDay != nil {
			o.Horizons = append(o.Horizons, Horizon{Days: days, Change: math.Expm1(f.Detectable(1 + float64(days)**o.CallsPerDay/calls))})
		}
	}
}

func (o *Outlook) wait(calls, growth float64) *Wait {
	if math.IsInf(growth, 1) {
		return nil
	}
	wait := &Wait{Calls: int64(math.Ceil(calls * (growth - 1)))}
	if o.CallsPerDay != nil {
		wait.Days = new(float64(wait.Calls) / *o.CallsPerDay)
	}
	return wait
}

// awaitInterval says what stands between the arms and an interval.
func (a *analysis) awaitInterval(o *Outlook, arm *armData, calls float64) {
	primary, growth := a.report.Primary, 1.0
	for _, s := range []*armData{arm, a.control()} {
		switch p := s.summary.Metrics[primary.Metric][primary.Statistic]; {
		case s.units < stats.FewestGroups && s.Calls > 4*stats.FewestGroups:
			o.Obstacle, o.Arm = "units", s.name
			return
		case p.CallsNeeded > s.Calls:
			growth = max(growth, float64(p.CallsNeeded)/float64(s.Calls))
		case p.High == nil && float64(s.Timeout+s.Abandoned) > float64(s.Calls)*(1-primary.Statistic.Level())/2:
			o.Obstacle, o.Arm = "unfinished", s.name
			return
		}
	}
	if growth > 1 {
		o.AtLeast = o.wait(calls, growth)
	}
}
