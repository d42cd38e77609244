package main

import (
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// usualLimits returns the limits of each arm's ratio to control as most tools
// find them: from finished calls only, by order statistics, first as if calls
// were independent and then clustered by user.
func (l *look) usualLimits() (independent, clustered []limits) {
	if l.usualSettled {
		return nil, nil
	}
	z := stats.Normal(0.05 / float64(len(l.weights)-1))
	control := l.orderStatistics(0, z)
	for arm := 1; arm < len(l.weights); arm++ {
		own := l.orderStatistics(arm, z)
		independent = append(independent, limitsOf(stats.Ratio(control[0], own[0], 0)))
		clustered = append(clustered, limitsOf(stats.Ratio(control[1], own[1], 0)))
	}
	return independent, clustered
}

func (l *look) orderStatistics(arm int, z float64) (estimates [2]stats.Estimate) {
	var times []float64
	for _, d := range l.draws {
		if d.arm == arm && d.ending == arms.OK {
			times = append(times, d.ms)
		}
	}
	if len(times) == 0 {
		return [2]stats.Estimate{{High: math.Inf(1)}, {High: math.Inf(1)}}
	}
	slices.Sort(times)
	level, n := l.statistic.Level(), float64(len(times))
	atRank := func(rank float64) float64 { return times[int(min(max(math.Ceil(rank), 1), n))-1] }
	value := atRank(level * n)
	for i, variance := range [...]float64{n * level * (1 - level), l.rankVariance(arm, value)} {
		reach := z * math.Sqrt(variance)
		estimates[i] = stats.Estimate{Value: value, Worst: value, Low: atRank(level*n - reach), High: atRank(level*n + reach + 1)}
	}
	return estimates
}

// rankVariance is that of the number of calls at or below the value, over users.
func (l *look) rankVariance(arm int, value float64) (variance float64) {
	residuals, level := make([]float64, l.units), l.statistic.Level()
	for _, d := range l.draws {
		if d.arm == arm && d.ending == arms.OK {
			if residuals[d.unit] -= level; d.ms <= value {
				residuals[d.unit]++
			}
		}
	}
	for _, residual := range residuals {
		variance += residual * residual
	}
	return variance
}

// usualAlarms runs a chi-square test on finished calls, and on the users that have one.
func (l *look) usualAlarms() (onCalls, onUsers bool) {
	calls, users, seen := make([]float64, len(l.weights)), make([]float64, len(l.weights)), make([]bool, l.units)
	for i := range l.draws {
		if d := &l.draws[i]; d.ending == arms.OK {
			if calls[d.arm]++; !seen[d.unit] {
				seen[d.unit] = true
				users[d.arm]++
			}
		}
	}
	return stats.NewSplit(calls, l.weights, 1).P() < 0.001, stats.NewSplit(users, l.weights, 1).P() < 0.001
}
