package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// Decision says what to do with an arm.
type Decision string

// The decisions. An arm gets the first that applies.
const (
	DecisionBroken   Decision = "broken"
	DecisionReject   Decision = "reject"
	DecisionTradeOff Decision = "trade_off"
	DecisionShip     Decision = "ship"
	DecisionEither   Decision = "either"
	DecisionWait     Decision = "wait"
)

// byPromise ranks the decisions. An arm that may yet win comes before one that cannot.
var byPromise = []Decision{DecisionShip, DecisionTradeOff, DecisionWait, DecisionEither, DecisionReject, DecisionBroken}

// Fault is why a report is broken.
type Fault string

// The faults.
const (
	FaultStale    Fault = "stale"
	FaultMismatch Fault = "mismatch" // calls are missing or wrongly assigned
	FaultErrors   Fault = "errors"   // in every arm
)

// Freshness says how up to date a server's data is. A file has the zero value.
type Freshness struct {
	AsOf  time.Time // every call that ended before this is in the tally
	Stale bool      // later calls are being held up
	Cause string    // why, as a clause: "Postgres is read-only"; may be empty
}

// decide is the one place where evidence becomes a decision.
func decide(fault Fault, verdict Verdict, harmful, held bool) Decision {
	switch {
	case fault != "":
		return DecisionBroken
	case verdict == Slower, verdict == Failing, harmful && verdict != Faster:
		return DecisionReject
	case harmful:
		return DecisionTradeOff
	case held:
		return DecisionWait
	case verdict == Faster:
		return DecisionShip
	case verdict == Same:
		return DecisionEither
	}
	return DecisionWait
}

// decideAll gives each comparison its harms and its decision.
func (a *analysis) decideAll() {
	r := a.report
	for i := range r.Comparisons {
		c, s := &r.Comparisons[i], a.arms[i+1]
		a.compareAnswers(c, s)
		if c.Harms = []Harm{}; r.Fault != FaultMismatch {
			c.Harms, c.Hold = r.harms(c), a.hold(c, s)
		}
		c.Decision = decide(r.Fault, c.Verdict, len(c.Harms) > 0, c.Hold != nil)
		if s.Calls > 0 || s.share > 0 {
			r.Ranking = append(r.Ranking, c.Arm)
		}
	}
	r.rank()
}

func (a *analysis) fault() Fault {
	const mostErrors, fewestErrors = 0.2, 5
	var errors, sound int64
	for _, s := range a.report.Arms {
		switch ended := s.Calls - s.Running; {
		case ended == 0:
		case s.Endings.Error == ended, s.Endings.Error >= fewestErrors && float64(s.Endings.Error) > mostErrors*float64(ended):
			errors += s.Endings.Error
		default:
			sound++
		}
	}
	switch {
	case a.whole != nil && a.whole.Fault != "":
		return a.whole.Fault
	case a.report.Stale:
		return FaultStale
	case a.report.SRM.Diagnosis.Untrustworthy():
		return FaultMismatch
	case errors >= fewestErrors && sound == 0 && a.control().Calls > a.control().Running:
		return FaultErrors
	}
	return ""
}

// rank orders the arms by their decisions, and then by their gaps.
func (r *Report) rank() {
	ratio := func(c *Comparison) float64 { return *cmp.Or(r.primaryGap(c).Ratio, new(math.Inf(1))) }
	slices.SortStableFunc(r.Ranking, func(x, y string) int {
		a, b := r.Comparison(x), r.Comparison(y)
		return cmp.Or(slices.Index(byPromise, a.Decision)-slices.Index(byPromise, b.Decision), cmp.Compare(ratio(a), ratio(b)))
	})
	if r.Decision = decide(r.Fault, Undecided, false, false); len(r.Ranking) > 0 {
		r.Decision = r.Comparison(r.Ranking[0]).Decision
	}
}

// Ruling is what a gate found of one arm.
type Ruling struct {
	Harms []Harm // the rules that it breaks
	Kept  bool   // it is shown to keep them all
}

// Under returns the report as a gate's rules decide it, which may be stricter than
// its own limits or allow a harm. It keeps only the ruled arms in its ranking.
func (r *Report) Under(rulings map[string]Ruling) *Report {
	if r.Fault != "" || len(r.Ranking) == 0 {
		return r
	}
	ruled := new(*r)
	ruled.Comparisons, ruled.Ranking = slices.Clone(r.Comparisons), nil
	for i := range ruled.Comparisons {
		c := &ruled.Comparisons[i]
		// An outlook forecasts the verdict, which is not what a gate waits for.
		c.Outlook = nil
		ruling, ok := rulings[c.Arm]
		if !ok {
			continue
		}
		c.Allowed = slices.DeleteFunc(slices.Clone(c.Harms), func(h Harm) bool {
			return slices.ContainsFunc(ruling.Harms, func(still Harm) bool { return still.Measure == h.Measure })
		})
		verdict := c.Verdict
		switch {
		case verdict == Faster:
		case ruling.Kept:
			verdict = Same
		default:
			verdict = Undecided
		}
		c.Harms, c.Ruled = ruling.Harms, true
		c.Decision = decide("", verdict, len(c.Harms) > 0, !ruling.Kept)
		ruled.Ranking = append(ruled.Ranking, c.Arm)
	}
	if len(ruled.Ranking) == 0 {
		return r
	}
	if r.Breakdown != nil && len(r.Breakdown.Segments) > 0 {
		ruled.Breakdown = r.Breakdown.undecided()
	}
	ruled.rank()
	ruled.summarise()
	return ruled
}

// undecided returns the figures without the decisions, which a gate's own rules replace.
func (b *Breakdown) undecided() *Breakdown {
	bare := &Breakdown{Tag: b.Tag, Text: "Each value of " + b.Tag + " is held to the gate's rules.", Segments: slices.Clone(b.Segments)}
	for i := range bare.Segments {
		segment := &bare.Segments[i]
		segment.Arms = slices.Clone(segment.Arms)
		for j := range segment.Arms {
			segment.Arms[j].Decision = ""
		}
	}
	return bare
}

// Arm returns the arm of that name, which is empty if the report has none.
func (r *Report) Arm(name string) *ArmSummary {
	if at := slices.IndexFunc(r.Arms, func(arm ArmSummary) bool { return arm.Name == name }); at >= 0 {
		return &r.Arms[at]
	}
	return &ArmSummary{Name: name}
}

// Comparison returns that of the named arm, which is empty if the report has none.
func (r *Report) Comparison(arm string) *Comparison {
	if at := slices.IndexFunc(r.Comparisons, func(c Comparison) bool { return c.Arm == arm }); at >= 0 {
		return &r.Comparisons[at]
	}
	return &Comparison{Arm: arm}
}

// primaryGap has no Verdict unless both arms have the primary measure.
func (r *Report) primaryGap(c *Comparison) Gap {
	return c.Metrics[r.Primary.Metric][r.Primary.Statistic]
}

func (r *Report) primaryOf(arm string) Percentile {
	return r.Arm(arm).Metrics[r.Primary.Metric][r.Primary.Statistic]
}

// noChange is the rule that tolerates nothing but rounding.
func noChange(rule arms.Rule) arms.Rule {
	if rule.Limit = 1e-6; rule.IsFloor() {
		rule.Limit = -rule.Limit
	}
	if rule.Bound == arms.Ratio {
		rule.Limit++
	}
	return rule
}
