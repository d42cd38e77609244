package tally

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

func callOfUnit(arm, unit string, total float64) *arms.Call {
	return &arms.Call{Arm: arm, Unit: unit, Ending: arms.OK, Total: arms.Some(total)}
}

func timingText(t stats.Timing) string {
	switch {
	case !t.Known:
		return "none"
	case t.Censored:
		return fmt.Sprintf(">%.3g", math.Exp(t.Log))
	}
	return fmt.Sprintf("%.3g", math.Exp(t.Log))
}

func matchedText(m *Matched, metric arms.Metric) (units []string) {
	for pairs := range m.Of(metric) {
		text := ""
		for _, pair := range pairs {
			text += "(" + timingText(pair.Control) + " " + timingText(pair.Arm) + ")"
		}
		units = append(units, text)
	}
	slices.Sort(units)
	return units
}

func TestAUnitsCallsArePairedInOrder(t *testing.T) {
	retry := callOfUnit("b", "y", 666)
	retry.Attempt = 1
	calls := []*arms.Call{
		callOfUnit("a", "x", 10), callOfUnit("a", "x", 20), callOfUnit("a", "x", 30), retry, callOfUnit("a", "y", 40),
		callOfUnit("b", "x", 11), callOfUnit("b", "y", 41), callOfUnit("b", "x", 21), callOfUnit("b", "alone", 50),
		callOfUnit("a", "", 60), callOfUnit("b", "", 61), callOfUnit("c", "x", 70),
	}
	pairs := NewPairs()
	for _, c := range calls {
		pairs.Add(c)
	}
	matched := pairs.Match("a", "b")
	if got := matchedText(matched, arms.Total); !slices.Equal(got, []string{"(10 11)(20 21)", "(40 41)"}) || matched.Units != 2 || matched.Len() != 3 {
		t.Errorf("%d units, %v", matched.Units, got)
	}
	if pairs.Match("a", "absent").Len() != 0 {
		t.Error("an absent arm has pairs")
	}
}

func TestAnUnfinishedCallIsPairedAtTheTimeItIsKnownToExceed(t *testing.T) {
	some := arms.Some[float64]
	for name, c := range map[string]struct {
		call        arms.Call
		ttft, total string
	}{
		"timed out while writing": {arms.Call{Ending: arms.Timeout, TTFT: some(70), Total: some(900)}, "70", ">900"},
		"never began":             {arms.Call{Ending: arms.Timeout, Deadline: arms.FirstTokenDeadline, Total: some(200), Timeout: some(900)}, ">200", ">900"},
		"refused":                 {arms.Call{Ending: arms.Error, Total: some(3)}, "none", "none"},
	} {
		pairs, control := NewPairs(), callOfUnit("a", "x", 500)
		control.TTFT = some(50)
		c.call.Arm, c.call.Unit, c.call.Streamed = "b", "x", true
		pairs.Add(control)
		pairs.Add(&c.call)
		matched := pairs.Match("a", "b")
		got := slices.Concat(matchedText(matched, arms.TTFT), matchedText(matched, arms.Total))
		if want := []string{"(50 " + c.ttft + ")", "(500 " + c.total + ")"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestPairedValuesKeepTheirSizeFromAMicrosecondToAMonth(t *testing.T) {
	for value := 0.001; value < arms.MaxCallMs; value *= 1.7 {
		kept := pairedCallOf(callOfUnit("a", "x", value), 0)
		if got := math.Exp(kept.timing(arms.Total.Index()).Log); math.Abs(got/value-1) > 0.0005 {
			t.Fatalf("%v came back as %v", value, got)
		}
	}
}

func BenchmarkPairsOfAMillionCalls(b *testing.B) {
	units := make([]string, 500_000)
	for i := range units {
		units[i] = strconv.Itoa(i)
	}
	fill := func() *Pairs {
		pairs, c := NewPairs(), arms.Call{Ending: arms.OK, TTFT: arms.Some(300.0), Total: arms.Some(2000.0), OutputTokens: arms.Some[int64](90)}
		for _, c.Unit = range units {
			for _, c.Arm = range []string{"a", "b"} {
				pairs.Add(&c)
			}
		}
		return pairs
	}
	b.Run("add", func(b *testing.B) {
		for b.Loop() {
			fill()
		}
	})
	b.Run("match and read one metric", func(b *testing.B) {
		pairs := fill()
		for b.Loop() {
			units := pairs.Match("a", "b").Of(arms.Total)
			stats.CountBlowUps(units, stats.TypicalOf(units))
		}
	})
}
