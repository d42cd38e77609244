package report

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// Hold is why an arm must wait although it may look faster, or the same: a harm could be hidden.
type Hold struct {
	Cause HoldCause `json:"cause"`
	// Rule is the limit that the arm could be breaking unseen.
	Rule arms.Rule `json:"rule"`
	// InArm and InControl are the shares of finished calls that have it, or else the calls of a unit.
	InArm     float64 `json:"in_arm"`
	InControl float64 `json:"in_control"`
	// Text is a clause that gives the cause, and Advice a sentence that gives the cure.
	Text   string `json:"text"`
	Advice string `json:"advice"`
}

// HoldCause names a kind of Hold.
type HoldCause string

// The causes.
const (
	HoldMissing   HoldCause = "missing"
	HoldMoreCalls HoldCause = "more_calls"
	HoldShadow    HoldCause = "shadow"
)

func (a *analysis) hold(c *Comparison, s *armData) *Hold {
	for _, find := range []func(*Comparison, *armData) *Hold{a.holdForShadow, a.holdForMissing, a.holdForMoreCalls} {
		if h := find(c, s); h != nil {
			h.Rule = cmp.Or(h.Rule, a.report.WithinMargin(arms.Measure{Metric: arms.Total, Statistic: arms.P50}))
			h.describe(a.report.Control)
			return h
		}
	}
	return nil
}

// rareTurns is the share of calls in longer turns up to which a shadow still speaks for the app.
const rareTurns = 0.01

// stopsAtTools reports whether the calls are a shadow's, live or exported, whose tool calls say nothing of how turns end.
func (a *analysis) stopsAtTools() bool { return a.report.Shadow || a.control().PartOfTurn > 0 }

// holdForShadow is for copies whose tool calls were never run, so that the rest of their turns is unknown.
func (a *analysis) holdForShadow(c *Comparison, s *armData) *Hold {
	control := a.control()
	// Only a shadow flags calls so, and the flags stay with them through an export.
	several := float64(control.PartOfTurn) > rareTurns*float64(control.Calls+control.Unchangeable)
	if (c.Verdict == Faster || c.Verdict == Same) && (several || a.report.Shadow && a.contrast(s).gap(tally.Unanswered).Value() > rareTurns) {
		return &Hold{Cause: HoldShadow}
	}
	return nil
}

// holdForMissing finds a figure that the arm reports less often than control, and that could be past its limit for that.
func (a *analysis) holdForMissing(c *Comparison, s *armData) *Hold {
	const leastLoss = 0.02
	r, both := a.report, a.contrast(s)
	for _, fact := range []struct {
		quantity tally.Quantity
		rule     arms.Rule
	}{
		{tally.TotalTime, r.WithinMargin(arms.Measure{Metric: arms.Total, Statistic: arms.P95})},
		{reportedWith[r.Primary.Metric], r.WithinMargin(r.Primary)},
		{tally.E2ETime, r.WithinMargin(arms.Measure{Metric: arms.E2E, Statistic: arms.P95})},
		{tally.Score, arms.Rule{Subject: arms.MeanScore, Bound: arms.Ratio, Limit: 1 - toleratedScore}},
	} {
		if r.Shadow && (fact.quantity == tally.Score || fact.quantity == tally.E2ETime) {
			continue // a copy gets no outcome
		}
		own, base := s.reported(fact.quantity), a.control().reported(fact.quantity)
		loss := base.Minus(own).Limits(max(both.z, stats.Normal(checkAlpha)), both.groups(tally.Finished))
		if m := r.Measured(c.Arm, fact.rule); loss.Low() > 0 && loss.Value > leastLoss*base.Value() && !fact.rule.KeptBy(m.Low, m.High) {
			return &Hold{Cause: HoldMissing, Rule: fact.rule, InArm: own.Value(), InControl: base.Value()}
		}
	}
	return nil
}

// holdForMoreCalls is for an arm whose units make more calls, which may be steps of
// turns that could not be joined. Each may be quicker, and the whole wait longer.
//
// It looks at each phase by itself, since a unit makes more calls in a longer one.
func (a *analysis) holdForMoreCalls(_ *Comparison, s *armData) (hold *Hold) {
	if a.Per == arms.PerCall || a.Look == Replay || a.report.Paired || s.namesTurns() {
		return nil
	}
	for _, sums := range a.Tally.EachPhase() {
		phase := a.ofPhase(sums)
		arm, control := phase.arm(s.name), phase.control()
		if !phase.callsMore(arm, control) {
			continue
		}
		if phase.contrast(arm).estimate(arm.wholeWait().Over(control.wholeWait()), tally.TotalTime).High() < 1 {
			return nil
		}
		hold = &Hold{Cause: HoldMoreCalls}
		hold.InArm, _ = arm.callsPerUnit()
		hold.InControl, _ = control.callsPerUnit()
	}
	return hold
}

// namesTurns reports whether the app says where its turns end, so that more of them is more use.
func (s *armData) namesTurns() bool {
	return float64(s.turns.NamedTurn) > nearlyAll*float64(s.turns.Calls)
}

func (s *armData) callsPerUnit() (mean, stdErr float64) {
	return stats.CallsPerUnit(&s.First.Started, s.units)
}

// callsMore reports whether one arm's units are shown to make more calls than the other's.
func (a *analysis) callsMore(s, other *armData) bool {
	const leastExcess, leastZ = 1.05, 3
	own, ownError := s.callsPerUnit()
	base, baseError := other.callsPerUnit()
	return own > leastExcess*base && own-base > max(s.z, other.z, leastZ)*math.Hypot(ownError, baseError)
}

// wholeWait is the time that a unit spends in all its calls.
func (s *armData) wholeWait() stats.Figure {
	return func(without int) (ms float64) {
		for _, q := range []tally.Quantity{tally.TotalTime, tally.TimedOutTime, tally.CutShortTime} {
			ms += s.Detail.Of(q).Without(without).Sum
		}
		return ms / float64(s.units)
	}
}

func (h *Hold) describe(control string) {
	switch h.Cause {
	case HoldShadow:
		h.Text = "a shadow times single calls, and this app's turns have several"
		h.Advice = "Turn the shadow off and give the arm real traffic to measure whole turns."
	case HoldMissing:
		what := either(h.Rule.IsFloor(), "a score", "a figure for "+string(h.Rule.Measure.Metric))
		h.Text = fmt.Sprintf("only %s of its finished calls have %s, against %s in %s, and the missing ones may be its worst",
			phrase.Share(h.InArm), what, phrase.Share(h.InControl), control)
		h.Advice = "More calls will not settle that: report it alike in every arm, also for requests that run late or go badly."
	case HoldMoreCalls:
		h.Text = fmt.Sprintf("its units make %s calls each, against %s in %s, and their whole wait is not shown to be shorter",
			phrase.Number(h.InArm), phrase.Number(h.InControl), control)
		h.Advice = "Give the calls that serve one request the same turn id, in the Tailgate-Turn header or a record's turn, so that they are timed together."
	}
}
