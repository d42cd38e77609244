package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestLooksUpToABudgetAndItsLastOneTogetherKeepAlpha(t *testing.T) {
	const runs, alpha = 40_000, 0.05
	random := rand.New(rand.NewPCG(1, 2))
	for _, looks := range []int{2, 25, 100} {
		critical := make([]float64, looks)
		for i := range critical {
			critical[i] = Sequential(alpha, float64(i+1), float64(looks))
		}
		critical[looks-1] = LastLook(alpha)
		misses := 0
		for range runs {
			sum := 0.0
			for i, z := range critical {
				if sum += random.NormFloat64(); math.Abs(sum) > z*math.Sqrt(float64(i+1)) {
					misses++
					break
				}
			}
		}
		if share := float64(misses) / runs; share > alpha+0.002 || share < alpha*0.6 {
			t.Errorf("%d looks missed in %.4f of runs", looks, share)
		}
	}
}
