package stats

import (
	"iter"
	"math"
)

const (
	// BlowUpFactor is how many times longer than its partner a call must take to blow up.
	BlowUpFactor = 2.5
	// blowUpAllowance is the share of pairs by which an arm's blow-ups may exceed control's.
	blowUpAllowance = 0.01
)

// Timing is what one call of a pair says about a metric.
type Timing struct {
	Log      float64 // of the value
	Known    bool    // false when the call never reached the metric
	Censored bool    // the true value is at least this one
	Finished bool    // the call as a whole ended well
}

// Pair is the same unit's call in control and in an arm.
type Pair struct{ Control, Arm Timing }

// logRatio returns the arm's value over control's. An unfinished call counts at
// the time it ran, but never as the quicker of the two.
func (p *Pair) logRatio() (float64, bool) {
	ratio := p.Arm.Log - p.Control.Log
	switch {
	case !p.Control.Known || !p.Arm.Known || p.Control.Censored && p.Arm.Censored:
		return 0, false
	case p.Arm.Censored:
		return max(ratio, 0), true
	case p.Control.Censored:
		return min(ratio, 0), true
	}
	return ratio, true
}

// Typical is the mean over units of an arm's log ratio to control.
type Typical struct {
	LogRatio float64
	StdErr   float64
	Units    int // those with a pair that gives a ratio
}

// TypicalOf takes the pairs of each unit. Every unit weighs the same, however
// many pairs it has.
func TypicalOf(units iter.Seq[[]Pair]) Typical {
	var typical Typical
	var squares float64
	for pairs := range units {
		if ratio, ok := meanLogRatio(pairs); ok {
			typical.Units++
			step := ratio - typical.LogRatio // Welford's update
			typical.LogRatio += step / float64(typical.Units)
			squares += step * (ratio - typical.LogRatio)
		}
	}
	if n := float64(typical.Units); n > 1 {
		typical.StdErr = math.Sqrt(squares / (n - 1) / n)
	}
	return typical
}

func meanLogRatio(pairs []Pair) (float64, bool) {
	var sum, count float64
	for i := range pairs {
		if ratio, ok := pairs[i].logRatio(); ok {
			sum, count = sum+ratio, count+1
		}
	}
	return sum / count, count > 0
}

// Limits returns the ratio's limits for the normal critical value z, which it
// turns into Student's t at the same tail probability.
func (t Typical) Limits(z float64) (low, high float64, ok bool) {
	if t.Units < FewestGroups {
		return 0, 0, false
	}
	reach := Student(z, t.Units-1) * t.StdErr
	return math.Exp(t.LogRatio - reach), math.Exp(t.LogRatio + reach), true
}

// BlowUps counts the pairs in which one call went far worse than its partner.
type BlowUps struct{ Arm, Control, Pairs int64 }

// CountBlowUps returns the blow-ups among all pairs, and among those in which
// both calls finished. The bars move with the typical gap, so that the counts
// speak of the tail alone, but a faster arm is never held to a lower one.
func CountBlowUps(units iter.Seq[[]Pair], typical Typical) (all, finished BlowUps) {
	above := max(0, typical.LogRatio) + math.Log(BlowUpFactor)
	below := typical.LogRatio - math.Log(BlowUpFactor)
	for pairs := range units {
		for i := range pairs {
			pair := &pairs[i]
			if !pair.Arm.Finished || !pair.Control.Finished {
				all.count(pair.Control.Finished, pair.Arm.Finished)
			} else if ratio, ok := pair.logRatio(); ok {
				all.count(ratio > above, ratio < below)
				finished.count(ratio > above, ratio < below)
			}
		}
	}
	return all, finished
}

func (b *BlowUps) count(arm, control bool) {
	b.Pairs++
	if arm {
		b.Arm++
	}
	if control {
		b.Control++
	}
}

func (b BlowUps) pastAllowance() float64 {
	return float64(b.Arm-b.Control) - blowUpAllowance*float64(b.Pairs)
}

// Tolerable reports whether the arm's excess is within the allowance. Control's
// count shows how often noise alone blows a call up, so one standard deviation
// of that noise is allowed on top: without it, equal arms on an erratic provider
// would pass by the toss of a coin.
func (b BlowUps) Tolerable() bool {
	return b.pastAllowance() <= math.Sqrt(2*float64(b.Control))
}

// Excessive reports whether a sign test at critical value z shows the arm's
// excess to be past the allowance.
func (b BlowUps) Excessive(z float64) bool {
	return b.pastAllowance() > z*math.Sqrt(float64(b.Arm+b.Control))
}
