package stats

import "math"

// Strata divides the calls of control and of an arm, in that order, by something
// that neither can change. By chance one gets more of the slow strata. Taking that
// out leaves each arm's own curve, read at a slightly different level and known better.
type Strata struct {
	All   [2]PerGroup // calls in no stratum included, which count as average
	Parts []Stratum
}

// Stratum is the calls of each arm that are alike.
type Stratum struct {
	Calls [2]PerGroup
	// Beyond returns the share of them that outlast their whole arm's percentile. A rough
	// answer costs some precision, and biases nothing.
	Beyond [2]func(level float64) float64
}

// scored is what a score for each stratum, with a mean of zero, comes to in each arm.
type scored struct {
	mean   [2]float64
	pull   [2]PerGroup // of each group on its arm's mean
	shared PerGroup    // on the mean of both
	square float64     // the mean square of the score
}

func (s *Strata) score(of func(i int, calls [2]float64) float64) *scored {
	all := [2]float64{s.All[0].Sum(), s.All[1].Sum()}
	scores, calls := make([]float64, len(s.Parts)), make([]float64, len(s.Parts))
	var sum, total float64
	for i := range s.Parts {
		in := [2]float64{s.Parts[i].Calls[0].Sum(), s.Parts[i].Calls[1].Sum()}
		scores[i], calls[i] = of(i, in), in[0]+in[1]
		sum, total = sum+scores[i]*calls[i], total+calls[i]
	}
	out := new(scored)
	for i := range s.Parts {
		score := scores[i] - sum/total
		out.square += score * score * calls[i] / (all[0] + all[1])
		for arm := range all {
			for g, n := range &s.Parts[i].Calls[arm] {
				out.pull[arm][g] += n * score / all[arm]
			}
		}
	}
	for arm := range all {
		out.mean[arm] = out.pull[arm].Sum()
		for g := range out.shared {
			out.shared[g] += out.pull[arm][g] * all[arm] / (all[0] + all[1])
			out.pull[arm][g] -= out.mean[arm] * s.All[arm][g] / all[arm]
		}
	}
	return out
}

// risk scores a stratum by how much likelier than others its calls are to outlast the percentile.
func (s *Strata) risk(level float64) *scored {
	return s.score(func(i int, calls [2]float64) float64 {
		beyond := calls[0]*s.Parts[i].Beyond[0](level) + calls[1]*s.Parts[i].Beyond[1](level)
		return beyond / max(calls[0]+calls[1], negligible) / (1 - level)
	})
}

// imbalance returns by how many standard errors the arms' mean scores differ.
func (s *Strata) imbalance(x *scored) float64 {
	variance := clusteredVariance(&x.pull[0], &s.All[0]) + clusteredVariance(&x.pull[1], &s.All[1])
	return math.Abs(x.mean[1]-x.mean[0]) / math.Sqrt(variance+negligible*negligible)
}

// Imbalance returns by how many standard errors one arm's calls lie in later strata than the other's.
func (s *Strata) Imbalance() float64 {
	var before float64
	return s.imbalance(s.score(func(_ int, calls [2]float64) float64 {
		before += calls[0] + calls[1]
		return before - (calls[0]+calls[1])/2
	}))
}

// Adjustment is what strata do to one arm's percentile.
type Adjustment struct {
	Move     float64 // of its level
	Gain     float64 // the factor by which its calls are worth more
	residual PerGroup
}

// Adjusted is what strata do to a comparison.
type Adjusted struct {
	Arms [2]Adjustment
	// Variance is what the log ratio owes to the strata's shares being estimates.
	Variance float64
	// Explained is the share of an independent call's variance that its stratum accounts for.
	Explained float64
}

// Adjust returns the adjustment of control's percentile and the arm's. It returns nil if that
// gains next to nothing, or if the arms differ in the slow strata by more than chance would have.
func (s *Strata) Adjust(fits [2]*Percentile) *Adjusted {
	const leastGain, mostImbalance = 1.05, 3.3
	level := fits[0].level
	risk := s.risk(level)
	if s.imbalance(risk) > mostImbalance {
		return nil
	}
	thick := risk
	if level > 0.5 {
		thick = s.risk(thicker(level))
	}
	adjusted := &Adjusted{Explained: min(risk.square*(1-level)/level, 1)}
	var before, after float64
	for arm, p := range fits {
		effect, residual := p.sample.residual(level, &risk.pull[arm])
		borrowed, _ := p.sample.residual(thicker(level), &thick.pull[arm])
		effect = max(effect, math.Sqrt(effect*borrowed), 1-adjusted.Explained)
		adjusted.Arms[arm] = Adjustment{Move: -(1 - level) * risk.mean[arm], Gain: p.DesignEffect / effect, residual: residual}
		before, after = before+1/p.size, after+effect/p.DesignEffect/p.size
		if moved := level + adjusted.Arms[arm].Move; !(effect > 0 && moved > 0 && moved < 1) {
			return nil
		}
	}
	if !(before > leastGain*after) {
		return nil
	}
	// An influence is a pull on the log of the share beyond, which these turn into one on the log percentile.
	control, arm := fits[0].Slope()*(1-level), fits[1].Slope()*(1-level)
	for g, shared := range &risk.shared {
		shared *= arm - control
		adjusted.Variance += shared * (shared + 2*(control*adjusted.Arms[0].residual[g]-arm*adjusted.Arms[1].residual[g]))
	}
	adjusted.Variance = max(adjusted.Variance, 0)
	return adjusted
}

// residual is clustering with the strata's pull taken out. The design effect may be under 1,
// and is NaN when all calls share a band.
func (s *Sample) residual(level float64, pull *PerGroup) (float64, PerGroup) {
	edge, ok := s.nearestEdge(level)
	if !ok {
		return math.NaN(), PerGroup{}
	}
	influence := s.influence(edge)
	influence.Add(pull) // an influence is on the share that has finished, and the pull on the rest
	return clusteredVariance(&influence, &s.sizes) / s.bands[edge].greenwood, influence
}

// Adjusted returns the percentile as it counts in a comparison.
func (p *Percentile) Adjusted(by *Adjustment) *Percentile {
	adjusted := *p
	adjusted.level = min(p.level+by.Move, 1-negligible)
	adjusted.Value, adjusted.influence = p.curve.Quantile(adjusted.level), by.residual
	adjusted.DesignEffect, adjusted.size, adjusted.tailSize = p.DesignEffect/by.Gain, p.size*by.Gain, p.tailSize*by.Gain
	return &adjusted
}

// Slope returns how fast the log of the percentile grows with its level, or 0 if that cannot be told.
func (p *Percentile) Slope() float64 {
	reach := min(0.05, 0.4*(1-p.level))
	low, high := p.level-reach, min(p.level+reach, p.curve.shareBefore(len(p.curve)))
	if slope := math.Log(p.curve.Quantile(high)/p.curve.Quantile(low)) / (high - low); slope > 0 && !math.IsInf(slope, 1) {
		return slope
	}
	return 0
}

// Variance returns that of the log of the percentile.
func (p *Percentile) Variance() float64 {
	slope := p.Slope()
	return slope * slope * p.level * (1 - p.level) / p.size
}
