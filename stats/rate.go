package stats

import "math"

// Rate is the share of calls that had something happen to them.
type Rate struct {
	Hits, Calls float64
	variance    float64 // over the groups, and at least binomial
}

// NewRate takes the hits and the calls of each group.
func NewRate(hits, calls *PerGroup) Rate {
	r := Rate{Hits: hits.Sum(), Calls: calls.Sum()}
	if r.Calls == 0 {
		return r
	}
	share := r.Share()
	var influence PerGroup
	for g := range influence {
		influence[g] = (hits[g] - share*calls[g]) / r.Calls
	}
	r.variance = max(clusteredVariance(&influence, calls), r.binomial(share))
	return r
}

// RateWithEffect is for counts that are not known by group, given their design effect.
func RateWithEffect(hits, calls, effect float64) Rate {
	r := Rate{Hits: hits / effect, Calls: calls / effect}
	if calls > 0 {
		r.variance = r.binomial(r.Share())
	}
	return r
}

// Share returns the rate, which is 0 with no calls.
func (r Rate) Share() float64 { return r.Hits / max(r.Calls, negligible) }

func (r Rate) binomial(share float64) float64 { return share * (1 - share) / r.Calls }

// Estimate gives Wilson's limits at critical value z, on the calls' effective number.
func (r Rate) Estimate(z float64) Estimate {
	share, size := r.Share(), r.Calls
	if size == 0 {
		return Estimate{High: 1}
	}
	if r.variance > 0 {
		size = share * (1 - share) / r.variance
	}
	centre := (size*share + z*z/2) / (size + z*z)
	reach := z * math.Sqrt(size*share*(1-share)+z*z/4) / (size + z*z)
	return Estimate{Value: share, Worst: share, Low: min(max(centre-reach, 0), share), High: max(min(centre+reach, 1), share)}
}

// Over returns by how many standard errors the rate exceeds the other.
func (r Rate) Over(other Rate) float64 {
	if r.Calls == 0 || other.Calls == 0 || r.Share() == other.Share() {
		return 0
	}
	return (r.Share() - other.Share()) / math.Sqrt(r.varianceAgainst(other)+other.varianceAgainst(r))
}

// varianceAgainst takes the clustered variance at no more than the rate midway
// to the other, as the arcsine transform would: at its own rate, an arm that
// fails more would raise its own bar. It is at least binomial at both its own
// rate and the pooled one, or a small arm with no hits would look certain.
func (r Rate) varianceAgainst(other Rate) float64 {
	own, midway := r.binomial(r.Share()), r.binomial((r.Share()+other.Share())/2)
	pooled := r.binomial((r.Hits + other.Hits) / (r.Calls + other.Calls))
	return max(r.variance*min(1, midway/own), own, pooled)
}
