package report

import (
	"math"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// curveLevels are the shares at which a curve is drawn, closer together in the tail.
var curveLevels = func() (levels []float64) {
	for _, run := range []struct{ from, to, step int }{{0, 20, 10}, {20, 900, 20}, {900, 990, 5}, {990, 1001, 2}} {
		for thousandths := run.from; thousandths < run.to; thousandths += run.step {
			levels = append(levels, float64(thousandths)/1000)
		}
	}
	return levels
}()

func (a *analysis) drawCurves() {
	for _, s := range a.arms {
		s.summary.Curves = map[arms.Metric]Distribution{}
		for metric, m := range s.metrics {
			// Those that can be censored have two curves worth comparing.
			if how := metric.Spec().Censoring; how != arms.FinishedOnly && how != arms.Uncensored || metric == a.report.Primary.Metric {
				s.summary.Curves[metric] = Distribution{All: drawCurve(m.Curve), FinishedOnly: drawCurve(m.finished)}
			}
		}
	}
}

// drawCurve ends at the longest time seen, so that a curve that stops short of 1
// runs on flat to its deadline.
func drawCurve(curve stats.Curve) []CurvePoint {
	points := make([]CurvePoint, 0, min(len(curve), len(curveLevels)+2))
	if len(curve) == 0 {
		return points
	}
	add := func(value float64) {
		if len(points) == 0 || value > points[len(points)-1].Value {
			points = append(points, CurvePoint{value, math.Round(curve.Share(value)*1e6) / 1e6})
		}
	}
	reached := curve.Share(curve.Longest())
	for _, level := range curveLevels {
		add(min(curve.Quantile(min(level, reached)), curve.Longest()))
	}
	add(curve.Longest())
	return points
}
