package stats_test

import (
	"math"
	"testing"

	"github.com/tailgate-ab/tailgate/stats"
)

func readOnce(float64) float64 { return stats.Normal(0.05) }

func TestAForecastFollowsTheSquareRootOfTheCalls(t *testing.T) {
	inf := math.Inf(1)
	for name, c := range map[string]struct {
		stats.Forecast
		limit, want float64
	}{
		"a fifth of the reach": {stats.Forecast{Low: -10, High: 10}, 2, 25},
		"below the value":      {stats.Forecast{Value: 5, Low: -5, High: 15}, 0, 4},
		"with a floor":         {stats.Forecast{Low: -10, High: 10, Floor: 1}, 2, 81},
		"open on the far side": {stats.Forecast{Low: -inf, High: 10}, 2, 25},
		"lopsided":             {stats.Forecast{Low: -6, High: 14}, 5.5, 4}, // (10 + 4/4) / 2
		"no events":            {stats.Forecast{High: 10, NoEvents: true}, 2, 5},
		"within the floor":     {stats.Forecast{Low: -10, High: 10, Floor: 1}, 1, inf},
		"on the limit":         {stats.Forecast{Low: -10, High: 10}, 0, inf},
	} {
		c.Critical = readOnce
		if got := c.ToExclude(c.limit); !(got >= c.want && got <= 1.02*c.want) {
			t.Errorf("%s: growth %g, want %g", name, got, c.want)
		}
	}
}

func TestAForecastAgreesWithTheTextbookSampleSize(t *testing.T) {
	// Showing half a standard deviation with 80% power takes 2 * (1.96 + 0.8416)² / 0.5² = 62.79 calls an arm.
	reach := readOnce(1) * math.Sqrt(2.0/10)
	fromTen := stats.Forecast{Low: -reach, High: reach, Critical: readOnce}
	wantClose(t, "the change shown", fromTen.Detectable(6.279), 0.5, 1e-4)
}

func TestAForecastAllowsForTheCriticalValueMoving(t *testing.T) {
	// From 100 calls to 2,500, z falls from 5.10 to 3.04 and the error to a fifth.
	f := stats.Forecast{Low: -5.10, High: 5.10, Critical: func(growth float64) float64 { return stats.Sequential(0.05, 100*growth, 2500) }}
	wantClose(t, "the growth", f.ToNarrow(3.04/5), 25, 0.6)
}
