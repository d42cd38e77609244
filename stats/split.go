package stats

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// priorCounts is the weight of the Dirichlet prior. It makes the test most
// sensitive to shares that are off by a few percent.
const priorCounts = 1000

// Split holds counts beside the weights that they should follow.
type Split struct{ counts, shares []float64 }

// NewSplit divides the counts by their design effect, and leaves out the arms with no weight.
func NewSplit(counts, weights []float64, effect float64) Split {
	var s Split
	for i, count := range counts {
		if weights[i] > 0 {
			s.counts, s.shares = append(s.counts, count/effect), append(s.shares, weights[i])
		}
	}
	floats.Scale(1/floats.Sum(s.shares), s.shares)
	return s
}

// P returns the p-value of Pearson's chi-square test.
func (s Split) P() float64 {
	total, statistic := floats.Sum(s.counts), 0.0
	if total == 0 || len(s.counts) < 2 {
		return 1
	}
	for i, count := range s.counts {
		expected := total * s.shares[i]
		statistic += (count - expected) * (count - expected) / expected
	}
	return distuv.ChiSquared{K: float64(len(s.counts) - 1)}.Survival(statistic)
}

// SequentialP returns the inverse of the Dirichlet-multinomial Bayes factor
// against the weights (Lindon and Malek). Under the weights, the chance that it
// ever falls below alpha is at most alpha.
func (s Split) SequentialP() float64 {
	logFactor := logGamma(priorCounts) - logGamma(priorCounts+floats.Sum(s.counts))
	for i, count := range s.counts {
		prior := priorCounts * s.shares[i]
		logFactor += logGamma(prior+count) - logGamma(prior) - count*math.Log(s.shares[i])
	}
	return min(1, math.Exp(-logFactor))
}

func logGamma(x float64) float64 {
	value, _ := math.Lgamma(x)
	return value
}

// SplitEffect returns the design effect of the arms' shares of the calls, given
// each arm's calls by group. Units are assigned, not calls, so one busy unit
// moves a share by many calls at once.
func SplitEffect(arms []*PerGroup) float64 {
	var all PerGroup
	for _, calls := range arms {
		all.Add(calls)
	}
	total, statistic, degrees := all.Sum(), 0.0, -1.0
	for _, calls := range arms {
		count := calls.Sum()
		if count == 0 {
			continue
		}
		degrees++
		for g := range calls {
			residual := calls[g] - all[g]*count/total
			statistic += residual * residual / count
		}
	}
	return max(all.Clumping(), statistic/max(degrees, 1))
}
