package arms

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Rule is a limit that a gate or a guardrail holds an arm to, written like
// "ttft.p95 <= +10%", "total.p50 <= +200ms", "total.p99 <= 8s", "unfinished <= +1pp"
// or "score >= -2%". A sign makes the limit relative to control.
type Rule struct {
	Subject Subject // what the rule is about, or empty for a Measure
	Measure Measure
	Bound   Bound
	// Limit is a ratio (1.1 for +10%), milliseconds, tokens, points of score, or a share (0.01 for +1pp).
	Limit float64
}

// Subject is a figure of an arm, other than a percentile, that a rule can limit.
type Subject string

// The subjects.
const (
	UnfinishedShare Subject = "unfinished"
	CutOffShare     Subject = "cut_off"
	UnansweredShare Subject = "unanswered"
	MeanScore       Subject = "score"
	MeanCost        Subject = "cost"
)

// Subjects lists the subjects.
var Subjects = []Subject{UnfinishedShare, CutOffShare, UnansweredShare, MeanScore, MeanCost}

// IsShare reports whether the subject is a part of the calls or turns.
func (s Subject) IsShare() bool { return s != "" && s != MeanScore && s != MeanCost }

// Bound says what a rule's limit applies to.
type Bound int

// The bounds.
const (
	Absolute   Bound = iota // the arm's own value
	Difference              // the arm's value less control's
	Ratio                   // the arm's value over control's
)

// On names what the rule limits, like "total.p95" or "score".
func (r Rule) On() string { return string(r.Subject) + r.Measure.String() }

// IsFloor reports whether more is better, so that the limit is the least allowed.
func (r Rule) IsFloor() bool { return r.Subject == MeanScore }

// BrokenBy reports whether an interval, whose limits are nil when open, lies wholly beyond the rule's limit.
func (r Rule) BrokenBy(low, high *float64) bool {
	if r.IsFloor() {
		return high != nil && *high < r.Limit
	}
	return low != nil && *low > r.Limit
}

// KeptBy reports whether the interval lies wholly within it.
func (r Rule) KeptBy(low, high *float64) bool {
	if r.IsFloor() {
		return low != nil && *low >= r.Limit
	}
	return high != nil && *high <= r.Limit
}

func (r Rule) operator() string {
	if r.IsFloor() {
		return ">="
	}
	return "<="
}

func (r Rule) String() string {
	amount, unit := r.Limit, ""
	switch {
	case r.Subject.IsShare() && r.Bound == Absolute:
		amount, unit = r.Limit*100, "%"
	case r.Subject.IsShare():
		amount, unit = r.Limit*100, "pp"
	case r.Bound == Ratio:
		amount, unit = (r.Limit-1)*100, "%"
	case r.Subject != "":
	case r.Measure.Metric.IsTime() && math.Abs(r.Limit) >= 1000:
		amount, unit = r.Limit/1000, "s"
	case r.Measure.Metric.IsTime():
		unit = "ms"
	}
	sign := ""
	if r.Bound != Absolute && amount >= 0 {
		sign = "+"
	}
	return r.On() + " " + r.operator() + " " + sign + trimFloat(amount) + unit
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
	compact := strings.NewReplacer(" ", "", "\t", "", "≤", "<=", "≥", ">=").Replace(strings.ToLower(text))
	on, _, _ := strings.Cut(strings.Replace(compact, ">", "<", 1), "<")
	var rule Rule
	if slices.Contains(Subjects, Subject(on)) {
		rule.Subject = Subject(on)
	}
	limit, ok := strings.CutPrefix(compact, on+rule.operator())
	switch {
	case rule.IsFloor() && (!ok || limit == ""):
		return Rule{}, fmt.Errorf(`rule %q: a higher score is better, so write ">=" and a limit, like "score >= -2%%"`, text)
	case !ok || limit == "":
		return Rule{}, fmt.Errorf(`rule %q: write a measure, "<=" and a limit, like "ttft.p95 <= +10%%"`, text)
	case limit[0] == '+' || limit[0] == '-':
		rule.Bound = Difference
	}
	var err error
	switch {
	case rule.Subject.IsShare():
		err = rule.readShare(limit)
	case rule.Subject != "":
		err = rule.readAmount(limit)
	case !strings.Contains(on, ".") && Metric(on).Index() < 0:
		err = fmt.Errorf("%q is neither a measure, like total.p95, nor one of %s", on, list(Subjects))
	default:
		if err = rule.Measure.UnmarshalText([]byte(on)); err == nil {
			err = rule.readAmount(limit)
		}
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
		return fmt.Errorf("limit the %s share in points against control (+1pp) or by itself (2%%)", r.Subject)
	}
	r.Limit = n / 100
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
	switch n, ok := numberIn(limit, ""); {
	case r.Measure.Statistic == Typical, r.Subject == MeanCost:
		return fmt.Errorf("%s is a ratio against control: limit it like +10%%", cmp.Or(string(r.Subject), string(Typical)))
	case r.Subject == MeanScore && (!ok || r.Bound == Absolute):
		return errors.New("limit the score against control's, like -2% or -0.05")
	case r.Subject == "" && r.Measure.Metric.IsTime():
	case !ok:
		return fmt.Errorf("%q is not a number of tokens or a percentage", limit)
	default:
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
