package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

// ranked returns calls that take 1 to n, dealt out over the groups.
func ranked(n int) (calls []observation) {
	for i := range n {
		calls = append(calls, observation{i % Groups, float64(i + 1), true})
	}
	return calls
}

func TestLimitsOfIndependentCallsAreJeffreysRanks(t *testing.T) {
	// R: qbeta(c(.025, .975), 950.5, 50.5) is 0.9352 and 0.9622.
	p := unbinned(ranked(1000)).Percentile(0.95)
	if low, high := p.Low(1.96), p.High(1.96); p.Value != 950 || low != 936 || high != 963 {
		t.Errorf("p95 = %g (%g to %g), want 950 (936 to 963)", p.Value, low, high)
	}
}

func TestAnUpperLimitNeedsEnoughCalls(t *testing.T) {
	// 0.95^72 and 0.99^368 are the first powers below 0.025.
	for level, enough := range map[float64]int{0.95: 72, 0.99: 368} {
		for _, calls := range []int{enough - 1, enough} {
			curve := unbinned(ranked(calls)).Curve
			p := Percentile{Value: curve.Quantile(level), curve: curve, level: level, tailSize: float64(calls)}
			if bounded := !math.IsInf(p.High(1.96), 1); bounded != (calls == enough) {
				t.Errorf("level %g with %d calls: upper limit %g", level, calls, p.High(1.96))
			}
		}
	}
}

func TestRepeatedCallsCountAsOne(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var calls []observation
	for group := range Groups {
		time := rng.Float64()
		for range 10 {
			calls = append(calls, observation{group, time, true})
		}
	}
	near(t, "design effect", unbinned(calls).Percentile(0.5).DesignEffect, 10, 0.02)
}

func TestEqualTimesFallBackOnCallsPerUnit(t *testing.T) {
	var calls []observation
	for i := range 600 {
		calls = append(calls, observation{i % 6, 100, true})
	}
	near(t, "design effect", unbinned(calls).Percentile(0.95).DesignEffect, 100, 0.05)
}

func TestOneLongRunningCallDoesNotRaiseTheLowerLimit(t *testing.T) {
	calls := ranked(900)
	for i := range 99 {
		calls = append(calls, observation{i, 1000, false})
	}
	p := unbinned(append(calls, observation{0, 50_000, false})).Percentile(0.99)
	if low := p.Low(1.96); !math.IsInf(p.Value, 1) || low != 1000 {
		t.Errorf("p99 = %g from %g, want beyond what was seen, from 1000", p.Value, low)
	}
}

func TestCriticalValuesMatchR(t *testing.T) {
	near(t, "Normal(0.05)", Normal(0.05), 1.959963985, 1e-9)
	near(t, "Student(1.96, 127)", Student(1.959964, 127), 1.97881955055, 1e-7)
	near(t, "Student(3.1, 19)", Student(3.1, 19), 3.59387952336, 1e-7)
	near(t, "Student(5, 4)", Student(5, 4), 56.84835349074, 1e-7)
	// k = 5.9915 + ln 6.9915 = 7.9362, and z² = (1 + 1/k) * 2 * ln(sqrt(k+1) / 0.05) = 9.2126.
	near(t, "Sequential at its tuning size", Sequential(0.05, 5000, 5000), 3.0352, 1e-4)
}

func TestStudentIsGoodToFiveDigits(t *testing.T) {
	for degrees := 4; degrees < Groups; degrees++ {
		for _, z := range []float64{1.96, 3, 4.5, 7} {
			near(t, "Student", Student(z, degrees), -distuv.StudentsT{Sigma: 1, Nu: float64(degrees)}.Quantile(Tail(z)), 1e-5)
		}
	}
}

func TestBetaQuantileIsWithinAFifthOfACall(t *testing.T) {
	for _, size := range []float64{5, 21, 200, 1000, 30_000} {
		for _, level := range []float64{0.5, 0.9, 0.95, 0.99} {
			beta := distuv.Beta{Alpha: size*level + 0.5, Beta: size*(1-level) + 0.5}
			for _, z := range []float64{-4, -2, 2, 4} {
				got, want := betaQuantile(beta.Alpha, beta.Beta, z), beta.Quantile(Tail(-z))
				if math.Abs(got-want)*size > 0.2 {
					t.Errorf("%+v at z = %g: %g, want %g", beta, z, got, want)
				}
			}
		}
	}
	near(t, "p99 of ten million calls", betaQuantile(9_900_000.5, 100_000.5, 4), 0.990125318620, 1e-9)
}

func TestRatioLimits(t *testing.T) {
	inf, e := math.Inf(1), math.Exp
	control := Estimate{Value: 100, Worst: 100, Low: 100 * e(-0.04), High: 100 * e(0.04)}
	arm := Estimate{Value: 120, Worst: 120, Low: 120 * e(-0.03), High: 120 * e(0.03)}
	beyond := Estimate{Value: inf, Worst: inf, Low: 500, High: inf}
	tied := Estimate{Value: 7, Worst: 7, Low: 6, High: 8, Grain: 1}
	for name, c := range map[string]struct {
		a, b         Estimate
		r, low, high float64
	}{
		"errors of 0.03 and 0.04 make 0.05": {control, arm, 0, 1.2 * e(-0.05), 1.2 * e(0.05)},
		"shared errors cancel":              {control, arm, 1, 1.2 * e(-0.01), 1.2 * e(0.01)},
		"the arm is beyond what was seen":   {control, beyond, 0, 500 / control.High, inf},
		"control is beyond what was seen":   {beyond, arm, 0, 0, arm.High / 500},
		"both are":                          {beyond, beyond, 0, 0, inf},
		"steps of tied values add up":       {tied, tied, 0, 6.0 / 8, 8.0 / 6},
		"both are zero":                     {Estimate{}, Estimate{}, 0, 0, inf},
		"a bias adds to the error":          {control, Estimate{Value: 120, Low: arm.Low, Worst: 150, High: 150 * e(0.03)}, 0, 1.2 * e(-0.05), 1.5 * e(0.05)},
	} {
		low, high := Ratio(c.a, c.b, c.r)
		near(t, name+": low", low, c.low, 1e-9)
		near(t, name+": high", high, c.high, 1e-9)
	}
}

func TestOnlyACutTailLooksCut(t *testing.T) {
	lognormal := distuv.LogNormal{Mu: 7.6, Sigma: 0.7}.Quantile
	for name, c := range map[string]struct {
		quantile   func(float64) float64
		stops, cut bool
	}{
		"a natural tail":        {lognormal, false, false},
		"the slowest tenth cut": {func(p float64) float64 { return lognormal(0.9 * p) }, true, true},
		"evenly spread":         {func(p float64) float64 { return 1000 + 1000*p }, true, false},
		"all equal":             {func(float64) float64 { return 1000 }, false, false},
	} {
		for _, calls := range []int{2000, 200_000} {
			steps := make([]Step, calls)
			for i := range steps {
				steps[i] = Step{Value: c.quantile((float64(i) + 0.5) / float64(calls)), Done: 1}
			}
			if curve := KaplanMeier(steps); curve.StopsShort() != c.stops || curve.LooksCut() != c.cut {
				t.Errorf("%s, %d calls: stops short %t, looks cut %t", name, calls, curve.StopsShort(), curve.LooksCut())
			}
		}
	}
}
