package report

import (
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

const (
	// toleratedShare is how much more of an arm's answers may be cut off, or missing.
	toleratedShare = 0.02
	// toleratedScore is how much lower it may score, as a part of control's mean.
	toleratedScore = 0.02
)

// Harm is a limit that an arm is shown to break.
type Harm struct {
	// Measure is a percentile, like total.p50, or one of arms.Subjects.
	Measure string `json:"measure"`
	// Interval and Limit are in the rule's terms: mostly a ratio to control, or for a share its excess.
	Interval
	Limit float64   `json:"limit"`
	Rule  arms.Rule `json:"rule"`
	// InTail is true when a few very slow pairs break the rule, and not the interval.
	InTail bool `json:"in_tail,omitempty"`
	// Where names the segment that breaks a gate's rule, as in "region=eu".
	Where string `json:"where,omitempty"`
	Text  string `json:"text"`
}

// Limits returns the rules that an arm does harm by breaking, on what was measured
// of it. A gate implies the same ones.
func (r *Report) Limits(c *Comparison) []arms.Rule {
	var rules []arms.Rule
	add := func(measured bool, rule arms.Rule) {
		if measured && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	for _, metric := range []arms.Metric{r.Primary.Metric, arms.Total, arms.E2E} {
		for _, statistic := range []arms.Statistic{r.Primary.Statistic, arms.P50, arms.P95, arms.Typical} {
			_, measured := c.Metrics[metric][statistic]
			add(measured, r.WithinMargin(arms.Measure{Metric: metric, Statistic: statistic}))
		}
	}
	add(true, arms.Rule{Subject: arms.UnfinishedShare, Bound: arms.Difference})
	add(c.CutOff != nil, arms.Rule{Subject: arms.CutOffShare, Bound: arms.Difference, Limit: toleratedShare})
	add(c.Unanswered != nil, arms.Rule{Subject: arms.UnansweredShare, Bound: arms.Difference, Limit: toleratedShare})
	add(c.Score != nil, arms.Rule{Subject: arms.MeanScore, Bound: arms.Ratio, Limit: 1 - toleratedScore})
	// No percentage can be taken of a mean of zero.
	add(c.Score == nil && c.Why.Score != nil, arms.Rule{Subject: arms.MeanScore, Bound: arms.Difference})
	for _, guardrail := range r.Guardrails {
		add(true, guardrail)
	}
	return rules
}

// WithinMargin returns the rule that a measure be no more than the margin above control's.
func (r *Report) WithinMargin(measure arms.Measure) arms.Rule {
	return arms.Rule{Measure: measure, Bound: arms.Ratio, Limit: 1 + float64(r.Margin)}
}

// Measured returns the figure of an arm that a rule limits. What is not known is null.
func (r *Report) Measured(name string, rule arms.Rule) Interval {
	arm, c := r.Arm(name), r.Comparison(name)
	gap := c.Metrics[rule.Measure.Metric][rule.Measure.Statistic]
	absolute, difference := new(arm.Metrics[rule.Measure.Metric][rule.Measure.Statistic].Interval), &gap.Difference
	ratio := &Interval{gap.Ratio, gap.Low, gap.High}
	switch rule.Subject {
	case arms.UnfinishedShare:
		absolute, difference = &arm.Unfinished, &c.Unfinished
	case arms.CutOffShare:
		absolute, difference = arm.CutOff, c.CutOff
	case arms.UnansweredShare:
		absolute, difference = arm.Unanswered, c.Unanswered
	case arms.MeanCost:
		ratio = c.Cost
	case arms.MeanScore:
		if ratio = c.Score; c.Why.Score != nil {
			difference = &Interval{&c.Why.Score.Observed, c.Why.Score.Low, c.Why.Score.High}
		}
	}
	if figure := [...]*Interval{arms.Absolute: absolute, arms.Difference: difference, arms.Ratio: ratio}[rule.Bound]; figure != nil {
		return *figure
	}
	return Interval{}
}

// Breach returns the harm of an arm's breaking the rule, or nil unless it is shown to.
func (r *Report) Breach(arm string, rule arms.Rule) *Harm {
	c := r.Comparison(arm)
	if c.Incomparable && rule.Subject == "" && rule.Bound != arms.Absolute && rule.Measure.Metric.IsTime() {
		return nil
	}
	h := &Harm{Measure: rule.On(), Interval: r.Measured(arm, rule), Limit: rule.Limit, Rule: rule}
	switch {
	case rule.BrokenBy(h.Low, h.High):
	case c.Failing && rule == arms.Rule{Subject: arms.UnfinishedShare, Bound: arms.Difference}:
	case rule.Measure.Statistic == arms.Typical && c.Pairing != nil && c.Pairing.FinishedBlowUps[rule.Measure.Metric].Verdict == Slower:
		h.InTail = true
	default:
		return nil
	}
	h.Text = r.harmText(arm, h)
	return h
}

func (r *Report) harms(c *Comparison) []Harm {
	harms := []Harm{}
	for _, rule := range r.Limits(c) {
		if h := r.Breach(c.Arm, rule); h != nil {
			harms = append(harms, *h)
		}
	}
	return harms
}

// compareAnswers sets what an arm's answers were like, and cost, against control's.
func (a *analysis) compareAnswers(c *Comparison, s *armData) {
	control, both := a.control(), a.contrast(s)
	c.CutOff = excess(s.summary.CutOff, control.summary.CutOff)
	if !a.stopsAtTools() {
		c.Unanswered = excess(s.summary.Unanswered, control.summary.Unanswered)
	}
	if cost := both.estimate(s.cost().Over(control.cost()), tally.OutputLength); finite(cost.Value) != nil {
		if c.Cost = new(intervalOf(cost)); c.Cost.Low != nil {
			*c.Cost.Low = max(*c.Cost.Low, 0) // nothing costs less than nothing
		}
	}
	if scale := math.Abs(control.mean(tally.Score).Value()); c.Why.Score != nil && scale > scoreResolution {
		relative := func(difference *float64) *float64 {
			if difference == nil {
				return nil
			}
			return finite(1 + *difference/scale)
		}
		c.Score = &Interval{relative(&c.Why.Score.Observed), relative(c.Why.Score.Low), relative(c.Why.Score.High)}
	}
}

// shareOf estimates a share, if any call tells.
func shareOf(series tally.Series, z float64) *Interval {
	rate := series.Rate()
	if rate.Calls == 0 {
		return nil
	}
	share := rate.Estimate(z)
	return &Interval{&share.Value, &share.Low, &share.High}
}

// excess returns one share less another.
func excess(own, base *Interval) *Interval {
	if own == nil || base == nil || own.Value == nil || base.Value == nil {
		return nil
	}
	estimate := func(i *Interval) stats.Estimate {
		return stats.Estimate{Value: *i.Value, Worst: *i.Value, Low: *i.Low, High: *i.High}
	}
	low, high := stats.Difference(estimate(base), estimate(own), 0)
	return &Interval{finite(*own.Value - *base.Value), finite(low), finite(high)}
}
