package arms

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func callWith(t *testing.T, field string, value int) *Call {
	t.Helper()
	c := &Call{Arm: "a", Ending: Timeout}
	if err := json.Unmarshal(fmt.Appendf(nil, `{%q: %d}`, field, value), c); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEachMetricReadsItsOwnFieldOfTheRecord(t *testing.T) {
	for _, set := range MetricTable {
		c := callWith(t, set.Field(), 7)
		for _, read := range MetricTable {
			if got := read.Of(c); (got == Some(7.0)) != (read.Name == set.Name) {
				t.Errorf("with %s set, %s reads %v", set.Field(), read.Name, got)
			}
		}
	}
}

func TestAMetricOutOfRangeIsRefusedByItsFieldsName(t *testing.T) {
	for _, spec := range MetricTable {
		for _, value := range []int{-1, 1 << 40} {
			if err := callWith(t, spec.Field(), value).Check(); err == nil || !strings.HasPrefix(err.Error(), spec.Field()+" is ") {
				t.Errorf("%s of %d: error = %v", spec.Field(), value, err)
			}
		}
	}
}

func TestCacheTokensCostTheInputPriceUnlessTheyHaveTheirOwn(t *testing.T) {
	for text, want := range map[string][2]float64{
		`{"input": 3}`: {3, 3},
		`{"input": 3, "cached": 0, "cache_write": 3.75}`: {0, 3.75},
	} {
		var price Price
		if err := json.Unmarshal([]byte(text), &price); err != nil || [2]float64{price.OfCached(), price.OfCacheWrite()} != want {
			t.Errorf("%s: %g and %g, want %v; error %v", text, price.OfCached(), price.OfCacheWrite(), want, err)
		}
	}
}
