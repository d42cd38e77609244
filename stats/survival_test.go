package stats

import (
	"encoding/csv"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats/scalar"
)

type observation struct {
	group int
	time  float64
	done  bool
}

// unbinned gives every distinct time a band of its own.
func unbinned(calls []observation) *Sample {
	byTime := map[float64]Step{}
	for _, c := range calls {
		step := byTime[c.time]
		if step.Value = c.time; c.done {
			step.Done++
		} else {
			step.Censored++
		}
		byTime[c.time] = step
	}
	times := slices.Sorted(maps.Keys(byTime))
	var steps []Step
	for _, time := range times {
		steps = append(steps, byTime[time])
	}
	return NewSample(steps, steps, func(done, censored []float64) (sums PerGroup) {
		for _, c := range calls {
			if band, _ := slices.BinarySearch(times, c.time); c.done {
				sums[c.group] += done[band]
			} else {
				sums[c.group] += censored[band]
			}
		}
		return sums
	})
}

// readNumbers returns a file's rows of numbers by the name in their first column.
func readNumbers(t *testing.T, path string) map[string][][]float64 {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string][][]float64{}
	for _, row := range rows[1:] {
		numbers := make([]float64, len(row)-1)
		for i := range numbers {
			if numbers[i], err = strconv.ParseFloat(row[i+1], 64); err != nil {
				t.Fatal(err)
			}
		}
		byName[row[0]] = append(byName[row[0]], numbers)
	}
	return byName
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !scalar.EqualWithinRel(got, want, tolerance) {
		t.Errorf("%s = %.12g, want %.12g", what, got, want)
	}
}

func TestPercentilesAndVariancesMatchRSurvival(t *testing.T) {
	samples, expected := readNumbers(t, "testdata/survival_calls.csv"), readNumbers(t, "testdata/survival_expected.csv")
	if len(expected) != 3 {
		t.Fatalf("%d samples have expected values, want 3", len(expected))
	}
	for name, rows := range expected {
		var calls []observation
		for _, row := range samples[name] {
			calls = append(calls, observation{int(row[0]), row[1], row[2] == 1})
		}
		sample := unbinned(calls)
		for _, row := range rows {
			level, percentile, greenwood, clustered := row[0], row[1], row[2], row[3]
			what := name + " at " + strconv.FormatFloat(level, 'g', -1, 64)
			near(t, what+": percentile", sample.Percentile(level).Value, percentile, 0)
			if math.IsInf(percentile, 1) {
				continue
			}
			band, squares := sample.bands.index(level), 0.0
			for _, u := range sample.influence(band) {
				squares += u * u
			}
			near(t, what+": Greenwood's variance", sample.bands[band].greenwood, greenwood, 1e-9)
			near(t, what+": clustered variance", squares, clustered, 1e-9)
		}
	}
}
