package arms

import (
	"cmp"
	"math"
	"strconv"
	"unicode/utf16"
)

// buckets is the number of values that Hash takes.
const buckets = 10_000

// Shares returns the arms' planned shares of the counted calls, which add up to 1.
func (e *Experiment) Shares() []float64 {
	shares, total := make([]float64, len(e.Arms)), e.totalWeight()
	for i := range e.Arms {
		if shares[i] = e.Arms[i].weight() / total; e.Shadow {
			shares[i] = 1 / float64(len(e.Arms))
		}
	}
	return shares
}

// Assign returns the arm that a unit is served: its own while the experiment
// runs, and the winner once it has finished. It is the control during a pause,
// in a shadow, and for a unit outside the traffic.
func (e *Experiment) Assign(unit string) *Arm {
	if fixed := e.FixedArm(); fixed != nil {
		return fixed
	}
	if e.Shadow {
		return e.Control()
	}
	return cmp.Or(e.armAt(Hash(e.Seed, unit)), e.Control())
}

// Counts reports whether a unit's calls count: the experiment runs, and the unit is in its traffic.
func (e *Experiment) Counts(unit string) bool { return e.FixedArm() == nil && e.Covers(unit) }

// Covers reports whether a unit is in the traffic.
func (e *Experiment) Covers(unit string) bool {
	return e.Coverage() == 1 || e.armAt(Hash(e.Seed, unit)) != nil
}

// Choose returns the arm for a call: the one to preview if any, else the one
// that the app named or that the unit is assigned. A fault is a *FieldError.
func (e *Experiment) Choose(unit, named, preview string) (*Arm, error) {
	switch fixed := e.FixedArm(); {
	case preview != "":
		return e.named("preview", preview)
	case fixed != nil:
		return fixed, nil
	case e.Assignment == External && named == "":
		return nil, fieldError("arm", "the app assigns the arms of %s, so it must name one of %s", e.Name, list(e.ArmNames()))
	case e.Assignment == External:
		return e.named("arm", named)
	case named != "":
		return nil, fieldError("arm", "Tailgate assigns the arms of %s: preview one instead, or set assignment: external", e.Name)
	}
	return e.Assign(unit), nil
}

func (e *Experiment) named(field, name string) (*Arm, error) {
	if arm := e.Arm(name); arm != nil {
		return arm, nil
	}
	return nil, fieldError(field, "%.100q is not one of the arms of %s: %s", name, e.Name, list(e.ArmNames()))
}

// FixedArm returns the arm that everyone gets, or nil while the experiment runs.
func (e *Experiment) FixedArm() *Arm {
	switch e.State {
	case StatePaused:
		return e.Control()
	case StateFinished:
		return e.Arm(e.Winner)
	default:
		return nil
	}
}

// armAt returns nil for a point outside the traffic. Each arm's range starts where
// it would at full traffic, so raising traffic moves nobody between arms. The sums
// are GrowthBook's, in its order, so that both round alike at a boundary.
func (e *Experiment) armAt(point float64) *Arm {
	total, coverage, start := e.totalWeight(), e.Coverage(), 0.0
	for i := range e.Arms {
		share := e.Arms[i].weight() / total
		if point >= start && point < start+float64(coverage*share) { // the conversion forbids a fused multiply-add
			return &e.Arms[i]
		}
		start += share
	}
	return nil
}

func (e *Experiment) totalWeight() (total float64) {
	for i := range e.Arms {
		total += e.Arms[i].weight()
	}
	return total
}

func (a *Arm) weight() float64 {
	if a.Weight == nil {
		return 1
	}
	return *a.Weight
}

// Hash places a unit in [0, 1) by GrowthBook's hash version 2. Like their
// JavaScript SDK it hashes UTF-16 code units, which hash/fnv cannot do.
func Hash(seed, unit string) float64 {
	const offsetBasis = 0x811c9dc5
	inner := fnv1a(fnv1a(offsetBasis, seed), unit)
	digits := strconv.AppendUint(make([]byte, 0, 10), uint64(inner), 10)
	return float64(fnv1a(offsetBasis, string(digits))%buckets) / buckets
}

func fnv1a(hash uint32, text string) uint32 {
	const prime = 0x01000193
	for _, r := range text {
		if r > math.MaxUint16 {
			high, low := utf16.EncodeRune(r)
			hash, r = (hash^uint32(high))*prime, low
		}
		hash = (hash ^ uint32(r)) * prime
	}
	return hash
}
