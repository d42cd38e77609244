package main

import (
	"slices"
	"testing"
)

func TestATargetIsJudgedByTheMedians(t *testing.T) {
	for _, c := range []struct {
		target         target
		ours, baseline samples
		want           []string
	}{
		{target{costAtMost: 1.5}, samples{900, 150, 100}, samples{100, 90, 110}, []string{"1.50x", "at most 1.5x", "yes"}},
		{target{costAtMost: 1.5}, samples{140, 180}, samples{100, 100}, []string{"1.60x", "at most 1.5x", "NO"}},
		{target{costAtMost: 2}, samples{-1}, samples{0.5}, []string{"", "at most 2x", "too noisy"}},
		{target{speedupAtLeast: 50}, samples{200}, samples{12000}, []string{"60.00x as fast", "at least 50x", "yes"}},
		{target{speedupAtLeast: 0.4}, samples{10}, samples{3}, []string{"0.30x as fast", "at least 0.4x", "NO"}},
		{target{under: 300}, samples{300}, nil, []string{"", "under 300", "NO"}},
	} {
		ratio, required, verdict := (&result{target: c.target, ours: c.ours, baseline: c.baseline}).judge()
		if got := []string{ratio, required, verdict}; !slices.Equal(got, c.want) {
			t.Errorf("%v against %v gave %q, want %q", c.ours, c.baseline, got, c.want)
		}
	}
}
