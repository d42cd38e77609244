package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// quickRuns gives each case about the same time.
func quickRuns(c Case) int {
	cost := float64(c.world.units+1000) * (1 + float64(c.looks)/4)
	if testing.Short() {
		cost *= 25
	}
	return int(min(max(200_000/cost, 2), 200))
}

// holdToBound fails when so few runs would stray this far from the bound less than once in a thousand.
func holdToBound(t *testing.T, c Case) {
	t.Helper()
	runs := float64(quickRuns(c))
	happened := math.Round(runs * c.Run(int(runs), 1)[Tailgate])
	unlikely := func(count, share float64) bool {
		return count > 0 && (share == 0 || share < 1 && distuv.Binomial{N: runs, P: share}.Survival(count-1) < 0.001)
	}
	if unlikely(happened, c.Most) || unlikely(runs-happened, 1-c.Least) {
		t.Errorf("%s: %g of %g runs, outside %g to %g", c.Name, happened, runs, c.Least, c.Most)
	}
}

func TestEveryCaseKeepsItsBoundOnAFewRuns(t *testing.T) {
	for _, table := range Tables(nil) {
		for _, c := range table.Cases {
			if c.Least > 0 || c.Most < 1 {
				holdToBound(t, c)
			}
		}
	}
}

func TestRealOutputLengthsKeepTheBounds(t *testing.T) {
	lengths, err := ReadLengths(testenv.SharedPath(t, "data/traces/AzureLLMInferenceTrace_conv.csv"))
	if err != nil || len(lengths) != 19_366 {
		t.Fatalf("%d lengths: %v", len(lengths), err)
	}
	without := Tables(nil)
	for i, table := range Tables(lengths) {
		for _, c := range table.Cases {
			if !slices.ContainsFunc(without[i].Cases, func(other Case) bool { return other.Name == c.Name }) {
				holdToBound(t, c)
			}
		}
	}
}

func TestTheTrapFoolsTheUsualMethods(t *testing.T) {
	for _, c := range power() {
		if c.Most == 0 && c.looks == 0 {
			if shares := c.Run(10, 1); shares != [methods]float64{Independent: 1, Clustered: 1} {
				t.Errorf("%s: %v", c.Name, shares)
			}
			return
		}
	}
	t.Fatal("no such case")
}

func TestThePlainWorldIsAsDescribed(t *testing.T) {
	draws := world{units: 20_000}.withDefaults().draws(rand.New(rand.NewPCG(1, 1)))
	var times []float64
	for _, d := range draws {
		times = append(times, d.ms)
	}
	slices.Sort(times)
	// A mean of e^1.5 + 0.5 calls a user, and a p95 of 2000 * exp(1.645 * 0.707).
	for what, ratio := range map[string]float64{
		"calls": float64(len(times)) / 20_000 / 4.98, "p50": times[len(times)/2] / 2000, "p95": times[len(times)*95/100] / 6400,
	} {
		if math.Abs(ratio-1) > 0.04 {
			t.Errorf("%s is off by a factor of %.3f", what, ratio)
		}
	}
}
