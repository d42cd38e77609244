package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// Normal returns the two-sided critical value for data that is read once.
func Normal(alpha float64) float64 { return -distuv.UnitNormal.Quantile(alpha / 2) }

// Sequential returns the two-sided critical value of an asymptotic confidence
// sequence (Waudby-Smith and others), which holds at every sample size at once.
// It is smallest near size = tuning.
func Sequential(alpha, size, tuning float64) float64 {
	surprise := -2 * math.Log(alpha)
	k := max(size, 1) / tuning * (surprise + math.Log(1+surprise))
	return math.Sqrt((1 + 1/k) * 2 * math.Log(math.Sqrt(k+1)/alpha))
}

// LastLook returns the critical value for the end of a budget, when the looks
// before it used Sequential tuned to that budget. Those keep most of alpha for
// looks that will never come, so the last one may spend it (Haybittle and Peto).
func LastLook(alpha float64) float64 { return Normal(0.7 * alpha) }

// Student returns the value of Student's t with the same tail probability as z.
func Student(z float64, degrees int) float64 {
	tail := Tail(z)
	if degrees < 1 || tail < 1e-100 {
		return math.Inf(1)
	}
	n, zz := float64(degrees), z*z
	if n < 2*zz+10 {
		return -distuv.StudentsT{Sigma: 1, Nu: n}.Quantile(tail)
	}
	// Abramowitz and Stegun's 26.7.5, good here to five digits and a hundred times quicker.
	g1, g2 := (zz+1)/4, ((5*zz+16)*zz+3)/96
	g3, g4 := (((3*zz+19)*zz+17)*zz-15)/384, ((((79*zz+776)*zz+1482)*zz-1920)*zz-945)/92160
	return z * (1 + (g1+(g2+(g3+g4/n)/n)/n)/n)
}

// Tail returns the probability that a standard normal variable exceeds z.
func Tail(z float64) float64 { return distuv.UnitNormal.CDF(-z) }

// betaQuantile returns the quantile of Beta(a, b) at the normal score z.
// Inverting the incomplete beta function is slow, and unreliable for millions of
// calls, so large shapes use Abramowitz and Stegun's 26.5.22.
func betaQuantile(a, b, z float64) float64 {
	if min(a, b) < 10 {
		if z > 0 {
			return 1 - betaQuantile(b, a, -z)
		}
		return distuv.Beta{Alpha: a, Beta: b}.Quantile(Tail(-z))
	}
	ia, ib := 1/(2*a-1), 1/(2*b-1)
	h, lambda := 2/(ia+ib), (z*z-3)/6
	w := -z*math.Sqrt(h+lambda)/h - (ib-ia)*(lambda+5.0/6-2/(3*h))
	return a / (a + b*math.Exp(2*w))
}
