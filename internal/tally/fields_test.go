package tally

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

func TestFieldsAreReadByNameInAnyOrderAndMayBeMissing(t *testing.T) {
	arm := armOf(awkwardCalls(300)...)
	fields := slices.DeleteFunc(arm.fields(), func(f field) bool { return f.name == "error_reasons" })
	slices.Reverse(fields)
	var got Arm
	if err := got.UnmarshalBinary(encodeFields([]byte{format}, fields)); err != nil {
		t.Fatal(err)
	}
	if arm.ErrorReasons = (Named[int64]{}); !bytes.Equal(armBytes(t, &got), armBytes(t, arm)) {
		t.Error("the arms differ")
	}
}

func TestAFieldOfALaterVersionIsRefusedByNameAndNotLost(t *testing.T) {
	later := append(armOf(awkwardCalls(30)...).fields(), field{"turns", countOf(new(int64(3)))})
	if err := NewArm().UnmarshalBinary(encodeFields([]byte{format}, later)); err == nil || !strings.Contains(err.Error(), `field "turns"`) {
		t.Errorf("error = %v", err)
	}
}

func TestEveryFieldHasANameOfItsOwn(t *testing.T) {
	for _, r := range []record{new(Arm), new(Attempts), new(metrics), new(readings), new(Detail), new(Bucket)} {
		taken := map[string]bool{"": true}
		for _, f := range r.fields() {
			if taken[f.name] {
				t.Errorf("%T has a field named %q", r, f.name)
			}
			taken[f.name] = true
		}
	}
}

// A sum that is missing from its record's list would be neither merged nor stored.
func TestNoSumIsMissingFromTheFields(t *testing.T) {
	calls := awkwardCalls(500)
	if arm := armOf(calls...); !reflect.DeepEqual(arm, arm.Clone()) {
		t.Error("an arm differs from its clone")
	}
	if timeline := timelineOf(calls...); !reflect.DeepEqual(timeline, timeline.Clone()) {
		t.Error("a timeline differs from its clone")
	}
}

func TestEachRowOfTheMetricTableIsCensoredByItsRuleInArmsAndPairs(t *testing.T) {
	// It ran for 700 ms, and got no token.
	cut := arms.Call{
		Arm: "b", Unit: "u", StartedAt: time.Unix(1e9, 0), Source: arms.FromProxy, Streamed: true,
		Ending: arms.Timeout, Total: arms.Some(700.0), E2E: arms.Some(700.0), InputTokens: arms.Some[int64](700),
	}
	var arm Arm
	if err := arm.UnmarshalBinary(armBytes(t, armOf(cut))); err != nil {
		t.Fatal(err)
	}
	kept := pairedCallOf(&cut, 0)
	for i, metric := range arms.MetricTable {
		want, inArm, inPairs := "700 true", "", ""
		switch {
		case metric.Censoring == arms.FinishedOnly, metric.Censoring == arms.Uncensored && !metric.Of(&cut).Known:
			want = ""
		case metric.Censoring == arms.Uncensored:
			want = "700 false"
		}
		if sample := arm.Sample(metric.Name, 1); sample != nil {
			inArm = fmt.Sprint(sample.Longest(), math.IsInf(sample.Quantile(0.5), 1))
		}
		if timing := kept.timing(i); timing.Known {
			inPairs = fmt.Sprint(math.Round(math.Exp(timing.Log)), timing.Censored)
		}
		if inArm != want || inPairs != want {
			t.Errorf("%s: value and censoring are %q in an arm and %q in pairs, want %q", metric.Name, inArm, inPairs, want)
		}
	}
}
