package main

import (
	"cmp"
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// The methods that a case compares. For a mismatch, the usual two are chi-square tests on calls and on users.
const (
	Independent = iota
	Clustered
	Tailgate
	methods
)

// event says for each method whether something happened at a look.
type event func(*look) [methods]bool

type limits struct{ low, high float64 }

func limitsOf(low, high float64) limits { return limits{low, high} }

func (l *look) reportedLimits() (all []limits) {
	for _, c := range l.Comparisons {
		gap := c.Metrics[arms.Total][l.statistic]
		all = append(all, limits{*cmp.Or(gap.Low, new(0.0)), *cmp.Or(gap.High, new(math.Inf(1)))})
	}
	return all
}

// anyLimits happens when some arm's limits pass the test.
func anyLimits(test func(limits) bool) event {
	return func(l *look) [methods]bool {
		independent, clustered := l.usualLimits()
		return [methods]bool{slices.ContainsFunc(independent, test), slices.ContainsFunc(clustered, test), slices.ContainsFunc(l.reportedLimits(), test)}
	}
}

func misses(truth float64) event {
	return anyLimits(func(l limits) bool { return truth < l.low || truth > l.high })
}

// called happens when the second arm gets one of the verdicts. The usual methods know only faster and slower.
func called(verdicts ...report.Verdict) event {
	usual := anyLimits(func(l limits) bool {
		return l.low > 1 && slices.Contains(verdicts, report.Slower) || l.high < 1 && slices.Contains(verdicts, report.Faster)
	})
	return func(l *look) [methods]bool {
		happened := usual(l)
		happened[Tailgate] = slices.Contains(verdicts, l.Comparisons[0].Verdict)
		return happened
	}
}

func alarms(l *look) [methods]bool {
	onCalls, onUsers := l.usualAlarms()
	return [methods]bool{onCalls, onUsers, l.SRM.Diagnosis != report.Healthy}
}

func diagnosed(diagnosis report.Diagnosis) event {
	return func(l *look) [methods]bool {
		return [methods]bool{Tailgate: l.SRM.Diagnosis == diagnosis && l.SRM.Arm == l.Arms[1].Name}
	}
}

func ceilingNoted(l *look) [methods]bool {
	return [methods]bool{Tailgate: notesCeiling(l.Report)}
}
