package arms

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Rule is a limit that a gate or a guardrail holds an arm to, written like
// "ttft.p95 <= +10%", "total.p50 <= +200ms", "total.p99 <= 8s" or
// "unfinished <= +1pp". A sign makes the limit relative to control.
type Rule struct {
	Unfinished bool    // the rule is about the share of calls that did not finish
	Measure    Measure // otherwise, what it is about
	Bound      Bound
	// Limit is a ratio (1.1 for +10%), milliseconds, tokens, or a share (0.01 for +1pp).
	Limit float64
}

// Bound says what a rule's limit applies to.
type Bound int

// The bounds.
const (
	Absolute   Bound = iota // the arm's own value
	Difference              // the arm's value less control's
	Ratio                   // the arm's value over control's
)

const unfinished = "unfinished"

func (r Rule) String() string {
	subject, amount, unit := r.Measure.String(), r.Limit, ""
	switch {
	case r.Unfinished && r.Bound == Absolute:
		subject, amount, unit = unfinished, r.Limit*100, "%"
	case r.Unfinished:
		subject, amount, unit = unfinished, r.Limit*100, "pp"
	case r.Bound == Ratio:
		amount, unit = (r.Limit-1)*100, "%"
	case r.Measure.Metric.IsTime() && math.Abs(r.Limit) >= 1000:
		amount, unit = r.Limit/1000, "s"
	case r.Measure.Metric.IsTime():
		unit = "ms"
	}
	sign := ""
	if r.Bound != Absolute && amount >= 0 {
		sign = "+"
	}
	return subject + " <= " + sign + trimFloat(amount) + unit
}

// MarshalText implements encoding.TextMarshaler.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rule) UnmarshalText(data []byte) (err error) {
	*r, err = ParseRule(string(data))
	return err
}

// ParseRule reads a rule.
func ParseRule(text string) (Rule, error) {
	compact := strings.NewReplacer(" ", "", "\t", "", "≤", "<=").Replace(strings.ToLower(text))
	subject, limit, ok := strings.Cut(compact, "<=")
	if !ok || limit == "" {
		return Rule{}, fmt.Errorf(`rule %q: write a measure, "<=" and a limit, like "ttft.p95 <= +10%%"`, text)
	}
	var rule Rule
	if limit[0] == '+' || limit[0] == '-' {
		rule.Bound = Difference
	}
	var err error
	if subject == unfinished {
		err = rule.readShare(limit)
	} else if err = rule.Measure.UnmarshalText([]byte(subject)); err == nil {
		err = rule.readAmount(limit)
	}
	if err != nil {
		return Rule{}, fmt.Errorf("rule %q: %w", text, err)
	}
	return rule, nil
}

func (r *Rule) readShare(limit string) error {
	unit := "%"
	if r.Bound == Difference {
		unit = "pp"
	}
	n, ok := numberIn(limit, unit)
	if !ok || math.Abs(n) > 100 {
		return errors.New("limit the unfinished share in points against control (+1pp) or by itself (2%)")
	}
	r.Unfinished, r.Limit = true, n/100
	return nil
}

func (r *Rule) readAmount(limit string) error {
	if n, ok := numberIn(limit, "%"); ok {
		if r.Bound == Absolute || n <= -100 {
			return errors.New("a percentage is a change against control: give it a sign, like +10% or -5%")
		}
		r.Bound, r.Limit = Ratio, 1+n/100
		return nil
	}
	if r.Measure.Statistic == Typical {
		return errors.New("typical is a ratio against control: limit it like +10%")
	}
	if !r.Measure.Metric.IsTime() {
		n, ok := numberIn(limit, "")
		if !ok {
			return fmt.Errorf("%q is not a number of tokens or a percentage", limit)
		}
		r.Limit = n
		return nil
	}
	d, err := time.ParseDuration(limit)
	if err != nil {
		return fmt.Errorf("%q needs a unit, like +10%%, +200ms or 8s", limit)
	}
	r.Limit = Milliseconds(d).Value
	return nil
}

func numberIn(text, unit string) (float64, bool) {
	number, ok := strings.CutSuffix(text, unit)
	n, err := strconv.ParseFloat(number, 64)
	return n, ok && err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}
