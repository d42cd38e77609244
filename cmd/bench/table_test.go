package main

import "testing"

func TestARatioIsThatOfTheMedians(t *testing.T) {
	for want, f := range map[string]figure{
		"1.50x":          {ours: samples{900, 150, 100}, baseline: samples{100, 90, 110}},
		"1.60x":          {ours: samples{140, 180}, baseline: samples{100, 100}},
		"too noisy":      {ours: samples{-1}, baseline: samples{0.5}},
		"60.00x as fast": {measure: race("", ""), ours: samples{200}, baseline: samples{12000}},
		"0.30x as fast":  {measure: race("", ""), ours: samples{10}, baseline: samples{3}},
		"":               {ours: samples{300}},
	} {
		if got := f.ratio(); got != want {
			t.Errorf("%v against %v gave %q, want %q", f.ours, f.baseline, got, want)
		}
	}
}
