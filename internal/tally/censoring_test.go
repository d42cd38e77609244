package tally

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

func TestWhatAnUnfinishedCallSaysOfEachMetric(t *testing.T) {
	ms := arms.Some[float64]
	streamed := func(c arms.Call) arms.Call {
		c.Source, c.Streamed, c.Timeout = arms.FromProxy, true, ms(60_000)
		return c
	}
	for name, c := range map[string]struct {
		call arms.Call
		want string // ttft, first_answer, total, output_tokens
	}{
		"left before the first token": {streamed(arms.Call{Ending: arms.Abandoned, Total: ms(100)}), ">100 >100 >100 -"},
		"left after it":               {streamed(arms.Call{Ending: arms.Abandoned, TTFT: ms(300), FirstAnswer: ms(300), Total: ms(1000), OutputTokens: arms.Some[int64](9)}), "300 300 >1000 -"},
		"still reasoning":             {streamed(arms.Call{Ending: arms.Running, TTFT: ms(200), Total: ms(900)}), "200 >900 >900 -"},
		"reasoned to the token cap":   {streamed(arms.Call{Ending: arms.OK, TTFT: ms(200), Total: ms(900), OutputTokens: arms.Some[int64](50)}), "200 >900 900 50"},
		"first-token deadline":        {streamed(arms.Call{Ending: arms.Timeout, Deadline: arms.FirstTokenDeadline, Total: ms(3000)}), ">3000 >3000 >60000 -"},
		"idle deadline":               {streamed(arms.Call{Ending: arms.Timeout, Deadline: arms.IdleDeadline, TTFT: ms(200), FirstAnswer: ms(200), Total: ms(5000)}), "200 200 >60000 -"},
		"instant error":               {streamed(arms.Call{Ending: arms.Error, Total: ms(5)}), "- - - -"},
		"error in the stream":         {streamed(arms.Call{Ending: arms.Error, TTFT: ms(200), FirstAnswer: ms(200), Total: ms(700)}), "200 200 - -"},
		"lost":                        {streamed(arms.Call{Ending: arms.Lost, Total: ms(60_000)}), "- - - -"},
		"timeout, not streamed":       {arms.Call{Source: arms.FromProxy, Ending: arms.Timeout, Total: ms(5000)}, "- - >5000 -"},
		"timeout with no time":        {arms.Call{Source: arms.FromApp, Ending: arms.Timeout, Timeout: ms(5000)}, ">5000 >5000 >5000 -"},
		"nothing but its ending":      {arms.Call{Ending: arms.Timeout}, "- - - -"},
		"streamed, with no time":      {arms.Call{Source: arms.FromApp, Streamed: true, Ending: arms.Timeout, Timeout: ms(5000)}, ">5000 >5000 >5000 -"},
	} {
		arm, got := armOf(c.call), ""
		for _, metric := range []arms.Metric{arms.TTFT, arms.FirstAnswer, arms.Total, arms.OutputTokens} {
			switch sample := arm.Sample(metric, 1); {
			case sample == nil:
				got += " -"
			case math.IsInf(sample.Quantile(0.5), 1):
				got += fmt.Sprint(" >", sample.Longest())
			default:
				got += fmt.Sprint(" ", sample.Quantile(0.5))
			}
		}
		if got[1:] != c.want {
			t.Errorf("%s: %s, want %s", name, got[1:], c.want)
		}
	}
}

func TestAHungCallOutlastsTheRestEvenWithNoTimeoutOnRecord(t *testing.T) {
	finished := slices.Repeat([]arms.Call{{Ending: arms.OK, Total: arms.Some(8000.0)}}, 90)
	for name, hung := range map[string]arms.Call{
		"a first-token deadline":    {Ending: arms.Timeout, Deadline: arms.FirstTokenDeadline, Total: arms.Some(3000.0)},
		"a stream that never began": {Ending: arms.Timeout, Streamed: true, Total: arms.Some(3000.0)},
		"a timeout with no time":    {Ending: arms.Timeout},
	} {
		sample := armOf(slices.Concat(finished, slices.Repeat([]arms.Call{hung}, 10))...).Sample(arms.Total, 1)
		if p95 := sample.Quantile(0.95); !math.IsInf(p95, 1) || sample.Longest() != 8000 {
			t.Errorf("%s: p95 = %g, longest %g; want more than 8000", name, p95, sample.Longest())
		}
	}
}

func TestTimeoutsCensorEndToEndInProportionToTheCallsThatReportIt(t *testing.T) {
	reported := slices.Repeat([]arms.Call{{Ending: arms.OK, Total: arms.Some(900.0), E2E: arms.Some(1000.0)}}, 45)
	silent := slices.Repeat([]arms.Call{{Ending: arms.OK, Total: arms.Some(900.0)}}, 405)
	timeout := arms.Call{ID: "t", Ending: arms.Timeout, Total: arms.Some(5000.0)}
	arm := armOf(slices.Concat(reported, silent, slices.Repeat([]arms.Call{timeout}, 50))...)
	if share := arm.Sample(arms.E2E, 0.1).Share(1000); math.Abs(share-0.9) > 1e-9 {
		t.Errorf("%g of calls finish by 1,000 ms, want 0.9 as among all calls", share)
	}

	arm = armOf(reported[0], timeout)
	arm.AddOutcome(&timeout, &arms.Outcome{E2E: arms.Some(5400.0)})
	if sample := arm.Sample(arms.E2E, 1); sample.Calls() != 2 || sample.Longest() != 5400 {
		t.Errorf("after its outcome: %g calls, longest %g; want 2 and 5400", sample.Calls(), sample.Longest())
	}
}
