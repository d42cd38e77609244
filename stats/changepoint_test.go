package stats_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tailgate-ab/tailgate/stats"
)

func bucketsOf(hits ...float64) (buckets []stats.Portion) {
	for _, n := range hits {
		buckets = append(buckets, stats.Portion{Hits: n, Calls: 1000})
	}
	return buckets
}

func TestAChangePointIsWhereTheShareGoesOff(t *testing.T) {
	for name, c := range map[string]struct {
		hits   []float64
		effect float64
		at     int
		ends   bool
	}{
		"begins":            {[]float64{500, 500, 500, 400, 400}, 1, 3, false},
		"ends":              {[]float64{400, 400, 500, 500, 500}, 1, 2, true},
		"off all along":     {[]float64{400, 400, 400, 300, 300}, 1, -1, false},
		"only repeat users": {[]float64{500, 500, 500, 400, 400}, 3, -1, false},
	} {
		search := stats.CutSearch{Healthy: 0.5, DesignEffect: c.effect}
		if at, ends := search.ChangePoint(bucketsOf(c.hits...)); at != c.at || ends != c.ends {
			t.Errorf("%s: at %d, ends %t", name, at, ends)
		} else if at >= 0 {
			// Each side's variance is the larger of its own and that at the pooled share of 0.46.
			wantClose(t, name+": z", search.Z, 0.1/math.Sqrt(0.46*0.54/2000+0.25/3000), 1e-9)
			wantClose(t, name+": the share inside", search.Inside, 0.4, 1e-12)
		}
	}
}

func TestASteadyShareHasNoChangePoint(t *testing.T) {
	draw, found := distuv.Binomial{N: 1000, P: 0.5, Src: rand.NewPCG(1, 1)}, 0
	for range 1000 {
		hits := make([]float64, 90)
		for i := range hits {
			hits[i] = draw.Rand()
		}
		search := stats.CutSearch{Healthy: 0.5, DesignEffect: 1}
		if at, _ := search.ChangePoint(bucketsOf(hits...)); at >= 0 {
			found++
		}
	}
	if found > 2 {
		t.Errorf("found in %d of 1,000 runs", found)
	}
}
