package stats

import (
	"math"
	"sort"
)

// Percentile is one percentile of a sample, and how much is known about it.
type Percentile struct {
	Value float64
	// DesignEffect is how many of these calls are worth one independent call.
	DesignEffect float64

	sample    *Sample
	curve     Curve
	level     float64
	size      float64 // the worth of all calls, in independent uncensored ones
	tailSize  float64 // the same for the upper limit, which rests on the calls still at risk
	influence PerGroup
}

// Percentile estimates the percentile at a level between 0 and 1.
func (s *Sample) Percentile(level float64) *Percentile {
	p := &Percentile{Value: s.Quantile(level), sample: s, curve: s.Curve, level: level}
	p.DesignEffect, p.influence = s.clustering(level)
	if level > 0.5 {
		borrowed, _ := s.clustering(thicker(level))
		p.DesignEffect = max(p.DesignEffect, math.Sqrt(p.DesignEffect*borrowed))
	}
	i := min(s.index(level), len(s.Curve)-1)
	at, size := s.Curve[i], s.Calls()
	if at.share > 0 && at.share < 1 {
		size = min(size, at.share/((1-at.share)*at.greenwood))
	}
	p.size = size / p.DesignEffect
	p.tailSize = p.sizeAt(i)
	return p
}

// thicker returns the level to borrow a design effect from, since a thin tail hides its own clustering.
func thicker(level float64) float64 { return max(0.5, 1-3*(1-level)) }

// Grain returns the step to the next value when calls are tied at the
// percentile, as under a coarse clock, and otherwise 0.
func (p *Percentile) Grain() float64 {
	const fewestTied, leastStep = 3, 0.01
	i := p.curve.index(p.level)
	if i == len(p.curve) || p.curve[i].atRisk-p.curve[i].passed < fewestTied {
		return 0
	}
	step := p.Value - p.curve.Quantile(p.curve.shareBefore(i))
	if above := p.curve.Quantile(p.curve[i].share + 2*negligible); !math.IsInf(above, 1) {
		step = max(step, above-p.Value)
	}
	if step < leastStep*p.Value {
		return 0
	}
	return step
}

// sizeAt is Peto's effective size: the calls at risk, scaled back to a whole sample.
func (p *Percentile) sizeAt(i int) float64 {
	return min(p.size, p.curve[i].atRisk/(1-p.curve.shareBefore(i))/p.DesignEffect)
}

// Low returns the lower limit at critical value z, or 0 if there is none.
func (p *Percentile) Low(z float64) float64 {
	level := p.lowLevel(p.size, z)
	if level == 0 {
		return 0
	}
	if low := p.curve.Quantile(level); !math.IsInf(low, 1) {
		return low
	}
	// Past the last finished call the curve is flat, and can be believed only as
	// far as enough calls were still being watched.
	reached := p.curve.shareBefore(len(p.curve))
	doubtful := sort.Search(len(p.curve), func(i int) bool {
		return p.curve.shareBefore(i) == reached && p.lowLevel(p.sizeAt(i), z) <= reached
	})
	if doubtful == 0 {
		return 0
	}
	return p.curve[doubtful-1].value
}

func (p *Percentile) lowLevel(size, z float64) float64 {
	if !(size >= sizeToBound(1-p.level, z)) {
		return 0
	}
	return betaQuantile(size*p.level+0.5, size*(1-p.level)+0.5, -z)
}

// High returns the upper limit at critical value z.
func (p *Percentile) High(z float64) float64 {
	if math.IsInf(p.Value, 1) || p.tailSize < sizeToBound(p.level, z) {
		return math.Inf(1)
	}
	level := betaQuantile(p.tailSize*p.level+0.5, p.tailSize*(1-p.level)+0.5, z)
	return p.curve.Quantile(max(level, p.level))
}

// CallsNeeded returns about how many calls like these give an upper limit, when
// the critical value for that many calls is z(calls). It is 0 past a billion.
func (p *Percentile) CallsNeeded(z func(calls float64) float64) float64 {
	calls := p.curve.Calls()
	callsEach := calls / p.tailSize
	if math.IsInf(p.Value, 1) {
		callsEach = p.DesignEffect
	}
	const most = 1 << 30
	enough := sort.Search(most, func(n int) bool { return float64(n) >= callsEach*sizeToBound(p.level, z(float64(n))) })
	needed := math.Ceil(callsEach * sizeToBound(p.level, Student(z(float64(enough)), Groups-1)))
	if !(needed < most) {
		return 0
	}
	return needed
}

// sizeToBound is the fewest independent calls that bound a percentile from
// above. With fewer, even the slowest call too often falls short of it.
func sizeToBound(level, z float64) float64 { return math.Log(Tail(z)) / math.Log(level) }

// Correlation returns that of two percentiles whose samples share their units.
func (p *Percentile) Correlation(other *Percentile) float64 {
	return correlation(&p.influence, &other.influence)
}
