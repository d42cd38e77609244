package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

const (
	// reportAlpha is the chance that any arm's interval on one measure misses.
	reportAlpha = 0.05
	// checkAlpha is the chance that one check for a mismatch alarms falsely.
	checkAlpha = 0.001
	// liveTuning is the calls an arm at which a live report's intervals are tightest.
	liveTuning = 2500
)

// Look says how often the data is read, which sets how wide intervals must be.
type Look int

// The looks.
const (
	Live   Look = iota // again and again, with no end
	Once               // a file
	Replay             // after every round, up to a budget
)

// Input is what a report is built from.
type Input struct {
	Experiment *arms.Experiment
	Tally      *tally.Tally
	Filter     arms.Filter
	Phases     []arms.Phase
	Look       Look
	Budget     int64 // a replay's most calls for one arm
	Per        arms.Per
	Freshness  Freshness
	// Withheld gives a reason, which the calls cannot show, why no arm may be called as fast as control.
	Withheld string

	// Earlier holds, oldest first, what may be pooled with Tally or else quoted.
	Earlier []Period
	History *tally.Timeline // to show, where that reaches back further than the tally's

	By       string // the tag of a breakdown
	Segments map[string]*tally.Tally

	whole *Report // for a segment, which shares the faults that show only in all the calls together
}

// Build returns the report. It only reads its input, and whatever the calls, no
// figure in it is NaN or infinite.
func Build(in Input) *Report {
	in, phases, earlier := in.pool()
	a := analyse(in, reportAlpha)
	a.report.Phases, a.report.Earlier = phases, earlier
	a.choosePrimary()
	a.judge()
	a.drawCurves()
	a.addNotes()
	a.explain()
	a.detailMismatch()
	a.report.summarise()
	return a.report
}

// explain adds what describes the result and decides nothing.
func (a *analysis) explain() {
	r := a.report
	r.Noise = a.noise()
	for i := range r.Comparisons {
		c, s := &r.Comparisons[i], a.arms[i+1]
		c.Outlook, c.ColdCache = a.outlook(c, s), a.coldCache(c, s)
	}
	r.Breakdown, r.Timeline, r.Tags = breakdownOf(r, a.Input), timelineOf(cmp.Or(a.History, a.Tally.Timeline), r.Arms, a.Phases), a.tags()
}

// compare is the core of Build, for one segment: figures, checks and decisions.
func compare(in Input, alpha float64) *Report {
	a := analyse(in, alpha)
	a.judge()
	a.detailMismatch()
	if in.whole == nil || in.whole.Fault == "" {
		a.report.summarise()
	}
	return a.report
}

// analysis is a report in the making.
type analysis struct {
	Input
	alpha    float64
	report   *Report
	arms     []*armData // control first
	mismatch mismatch
}

// armData is an arm's tally, what was planned for it, and what has been estimated so far.
type armData struct {
	*tally.Arm              // over turns, unless the report is per call
	turns, calls *tally.Arm // whatever the report is per

	name     string
	units    int64
	share    float64 // as planned
	price    *arms.Price
	provider string

	z             float64
	unfinished    stats.Estimate
	stuck         int64
	metrics       map[arms.Metric]*measurement
	hiddenCeiling *ceiling // where its finished calls stop, although the counts are even
	hungUpAfter   float64  // the share of its finished calls that count as unfinished
	summary       *ArmSummary
}

func analyse(in Input, alpha float64) *analysis {
	turns := cmp.Or(in.Tally, tally.New())
	calls := turns.Per(arms.PerCall)
	e := in.Experiment
	if e.Shadow {
		in.Per = arms.PerCall
	}
	in.Tally = turns.Per(in.Per)
	a := &analysis{Input: in, alpha: alpha, report: &Report{
		Experiment: e.Name, Description: e.Description, State: e.State, Winner: e.Winner, Phase: e.Phase, Filter: in.Filter,
		Primary: e.PrimaryMeasure(), Margin: cmp.Or(e.Margin, arms.DefaultMargin),
		Sequential: in.Look != Once, Paired: in.Tally.Pairs != nil || e.Shadow, Shadow: e.Shadow,
		Per: cmp.Or(in.Per, arms.PerTurn), DataAsOf: in.Freshness.AsOf, Stale: in.Freshness.Stale, StaleCause: in.Freshness.Cause,
		Guardrails: e.Guardrails, Decision: DecisionWait, Ranking: []string{},
		Arms: []ArmSummary{}, Comparisons: []Comparison{}, Notes: []Note{},
	}}
	if in.Look == Replay {
		a.report.Budget = in.Budget
	}
	if e.Timeout > 0 {
		a.report.Timeout = new(arms.Milliseconds(time.Duration(e.Timeout)).Value)
	}
	for i, share := range e.Shares() {
		planned := &e.Arms[i]
		s := &armData{
			Arm: cmp.Or(in.Tally.Arms[planned.Name], tally.NewArm()), name: planned.Name, units: in.Tally.Units[planned.Name],
			share: share, price: planned.Price, provider: e.ProviderOf(planned),
		}
		s.turns, s.calls = cmp.Or(turns.Arms[s.name], s.Arm), cmp.Or(calls.Arms[s.name], s.Arm)
		s.z = a.report.critical(in.alphaEach(alpha), s.Calls)
		a.arms = append(a.arms, s)
		s.hungUpAfter = a.hungUpAfter(s)
		a.report.cover(s.Span())
	}
	return a
}

func (r *Report) cover(first, last time.Time) {
	if r.FirstCall.IsZero() || !first.IsZero() && first.Before(r.FirstCall) {
		r.FirstCall = first
	}
	if last.After(r.LastCall) {
		r.LastCall = last
	}
}

func (a *analysis) control() *armData { return a.arms[0] }

// rivals returns the arms that one is compared with.
func (a *analysis) rivals(s *armData) []*armData {
	if s == a.control() {
		return a.arms[1:]
	}
	return a.arms[:1]
}

func (a *analysis) arm(name string) *armData {
	return a.arms[slices.IndexFunc(a.arms, func(s *armData) bool { return s.name == name })]
}

// describe fills in the arms, and their gaps from control on some metrics.
func (a *analysis) describe(metrics []arms.Metric) {
	r := a.report
	r.SRM = SRM{Diagnosis: Healthy, Checks: []Check{}}
	if len(a.arms) == 0 {
		return
	}
	r.Control = a.control().name
	r.Arms = make([]ArmSummary, len(a.arms))
	a.countStuck()
	for i, s := range a.arms {
		r.Arms[i], s.summary = a.describeArm(s, metrics), &r.Arms[i]
		if s.summary.Profile = s.profile(r.critical(a.alpha, s.Calls)); a.stopsAtTools() {
			s.summary.Profile.UnansweredShare = nil
		}
	}
	for _, s := range a.arms[1:] {
		r.Comparisons = append(r.Comparisons, a.compareArm(s))
	}
}

// judge fills in the arms, the checks and the comparisons.
func (a *analysis) judge() {
	r := a.report
	if a.describe(arms.Metrics); len(a.arms) == 0 {
		return
	}
	if a.Tally.Pairs != nil {
		a.addTypical()
	}
	a.diagnose()
	r.Fault = a.fault()
	for i := range r.Comparisons {
		c, s := &r.Comparisons[i], a.arms[i+1]
		a.giveVerdict(c, s)
		c.Why = a.why(c, s)
	}
	a.decideAll()
}

// critical returns the critical value, on the normal scale, for an arm with that many calls.
func (r *Report) critical(alpha float64, calls int64) float64 {
	if !r.Sequential {
		return stats.Normal(alpha)
	}
	return stats.Sequential(alpha, float64(calls), float64(cmp.Or(r.Budget, liveTuning)))
}

// alphaEach splits alpha over the arms that are compared with control.
func (in Input) alphaEach(alpha float64) float64 {
	return alpha / float64(max(len(in.Experiment.Arms)-1, 1))
}

// finite returns nil for what JSON cannot hold.
func finite(x float64) *float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return &x
}

func positive(x float64) *float64 {
	if x <= 0 {
		return nil
	}
	return finite(x)
}
