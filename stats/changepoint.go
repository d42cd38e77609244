package stats

import "math"

// leastCutZ is how many standard errors must part the calls on the two sides of
// a cut. It is high because many cuts are tried.
const leastCutZ = 4.5

// Portion is some calls, and how many of them count towards a share.
type Portion struct{ Hits, Calls float64 }

// Plus returns the two portions together.
func (p Portion) Plus(q Portion) Portion { return Portion{p.Hits + q.Hits, p.Calls + q.Calls} }

func (p Portion) minus(q Portion) Portion { return Portion{p.Hits - q.Hits, p.Calls - q.Calls} }
func (p Portion) share() float64          { return p.Hits / p.Calls }

// CutSearch looks for the cut of the calls that best confines a share that is
// off: off inside the cut, and close to healthy outside it.
type CutSearch struct {
	Healthy, DesignEffect float64
	// Inside and Outside are the shares at the best cut so far, and Z the standard errors between them.
	Inside, Outside, Z float64
}

// Try reports whether setting these calls against the rest of all is the best cut so far.
func (s *CutSearch) Try(inside, all Portion) bool {
	outside := all.minus(inside)
	if inside.Calls == 0 || outside.Calls == 0 || math.Abs(outside.share()-s.Healthy) > math.Abs(inside.share()-s.Healthy)/3 {
		return false
	}
	z := math.Abs(RateWithEffect(inside.Hits, inside.Calls, s.DesignEffect).Over(RateWithEffect(outside.Hits, outside.Calls, s.DesignEffect)))
	if z <= max(s.Z, leastCutZ) {
		return false
	}
	s.Inside, s.Outside, s.Z = inside.share(), outside.share(), z
	return true
}

// ChangePoint tries every cut of a sequence. It returns the bucket at which the
// fault begins, or ends, or -1 if no cut is the best so far.
func (s *CutSearch) ChangePoint(buckets []Portion) (at int, ends bool) {
	var all, before Portion
	for _, bucket := range buckets {
		all = all.Plus(bucket)
	}
	at = -1
	for i, bucket := range buckets {
		if s.Try(all.minus(before), all) {
			at, ends = i, false
		}
		if s.Try(before, all) {
			at, ends = i, true
		}
		before = before.Plus(bucket)
	}
	return at, ends
}
