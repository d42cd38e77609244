package stats_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/tailgate-ab/tailgate/stats"
)

func wantClose(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.9g, want %.9g", what, got, want)
	}
}

// meanOfGroups is the mean of one value in each group.
func meanOfGroups(value func(group float64) float64) stats.Figure {
	return func(without int) float64 {
		var values []float64
		for group := range stats.JackknifeGroups {
			if group != without {
				values = append(values, value(float64(group)))
			}
		}
		return stat.Mean(values, nil)
	}
}

func fixed(value float64) stats.Figure { return func(int) float64 { return value } }

func TestTheJackknifeOfAMeanIsItsTextbookError(t *testing.T) {
	// The numbers 0 to 31 have a variance of 32 * 33 / 12 = 88. Without the factor
	// 31/32 the error is sqrt(88 / 31), and Student's t on 31 degrees is 2.039513.
	mean := meanOfGroups(func(g float64) float64 { return g })
	limits := mean.Limits(stats.Normal(0.05), 32)
	wantClose(t, "the error", mean.StdErr(), math.Sqrt(88.0/31), 1e-12)
	wantClose(t, "the lower limit", limits.Low(), 15.5-2.039513*math.Sqrt(88.0/31), 1e-5)
	wantClose(t, "the error of a paired difference", meanOfGroups(func(g float64) float64 { return g + 3 }).Minus(mean).StdErr(), 0, 1e-12)
	if thin := mean.Limits(2, stats.FewestGroups-1); !limits.Shown(15) || limits.Shown(16) || thin.Shown(0) {
		t.Errorf("%+v should be shown up to its size, and %+v never", limits, thin)
	}
}

func TestTheSlopeIsThatOfAnscombesFirstSet(t *testing.T) {
	xs := []float64{10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5}
	ys := []float64{8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68}
	var x, y, xx, xy float64
	for i := range xs {
		x, y, xx, xy = x+xs[i]/11, y+ys[i]/11, xx+xs[i]*xs[i]/11, xy+xs[i]*ys[i]/11
	}
	_, want := stat.LinearRegression(xs, ys, nil, false)
	wantClose(t, "the slope", stats.Slope(x, y, xx, xy), want, 1e-12)
	wantClose(t, "the slope", stats.Slope(x, y, xx, xy), 0.5001, 1e-4)
	if flat, zero := stats.Slope(0.1, 5, 0.1*0.1+1e-17, 0.6), stats.Slope(0, 5, 0, 0); !math.IsNaN(flat) || !math.IsNaN(zero) {
		t.Errorf("an x that does not vary gives slopes of %g and %g", flat, zero)
	}
}

func TestLeesBoundsTrimTheFullerArm(t *testing.T) {
	// Scores of 0 to 9, trimmed to eight, average 3.5 or 5.5. The thinner arm's mean is 5.
	fuller := stats.Scored{Mean: fixed(4.5), Share: fixed(1)}
	for score := range 10 {
		s := float64(score)
		fuller.Bins = append(fuller.Bins, stats.Bin{Calls: 1, Sum: s, Least: s, Most: s})
	}
	thinner := stats.Scored{Mean: meanOfGroups(func(g float64) float64 { return g - 10.5 }), Share: fixed(0.8)}
	worst, best := stats.LeeBounds(thinner, fuller, stats.Normal(0.05), 32)
	wantClose(t, "the worst", worst.Value, -1.5, 1e-12)
	wantClose(t, "the best", best.Value, 0.5, 1e-12)
	wantClose(t, "the reach", best.Reach, 2.039513*math.Sqrt(88.0/31), 1e-5)
	worst, best = stats.LeeBounds(fuller, thinner, 2, 32)
	wantClose(t, "the worst, with the arms swapped", worst.Value, -0.5, 1e-12)
	wantClose(t, "the best, with the arms swapped", best.Value, 1.5, 1e-12)

	// In one bin, the eight lowest sum to at least 45 - 2 * 9, and the highest to at most 45.
	fuller.Bins = []stats.Bin{{Calls: 10, Sum: 45, Least: 0, Most: 9}}
	worst, best = stats.LeeBounds(thinner, fuller, 2, 32)
	wantClose(t, "the worst of a wide bin", worst.Value, 27.0/8-5, 1e-12)
	wantClose(t, "the best of a wide bin", best.Value, 45.0/8-5, 1e-12)
}
