package report

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// step is a call of a turn, and the wait after it, in milliseconds.
type step struct {
	ms, wait float64
	ending   arms.Ending
}

func reportOnTurns(per arms.Per, steps func(turn int, variant bool) []step) *Report {
	app := newChatApp(1, 1, nil)
	for turn := range 400 {
		for _, arm := range []string{"control", "variant"} {
			at := chatStart.Add(time.Duration(turn) * time.Minute)
			for i, s := range steps(turn, arm == "variant") {
				app.folder.Add(&arms.Call{
					ID: fmt.Sprint(arm, turn, "-", i), Arm: arm, Unit: fmt.Sprint(arm, turn), Turn: "t", StartedAt: at, Noted: true, Ending: s.ending,
					Streamed: true, TTFT: arms.Some(s.ms / 2), Total: arms.Some(s.ms), InputTokens: arms.Some[int64](1000), OutputTokens: arms.Some[int64](11),
				})
				at = at.Add(time.Duration(s.ms+s.wait) * time.Millisecond)
			}
		}
	}
	in := app.input()
	in.Per = per
	return Build(in)
}

func TestAGapBetweenTurnsSplitsIntoCallsTheirTimeToolsAndRetries(t *testing.T) {
	steps := func(turn int, variant bool) []step {
		quick, failed := step{300, 100, arms.OK}, step{50, 450, arms.Error}
		switch {
		case !variant && turn%4 == 0:
			return []step{{50, 50, arms.Error}, {500, 100, arms.OK}, {500, 0, arms.OK}}
		case !variant:
			return []step{{500, 100, arms.OK}, {500, 0, arms.OK}}
		case turn%2 == 0:
			return []step{quick, failed, quick, quick, quick, quick}
		}
		return []step{quick, quick, quick, quick, quick}
	}
	why := reportOnTurns(arms.PerTurn, steps).Comparisons[0].Why
	want := map[Cause]float64{
		CauseCalls: (5 - 2) * (300 + 500) / 2.0, CauseCallTime: (300 - 500) * (5 + 2) / 2.0, CauseTools: 400 - 100, CauseRetries: 500/2.0 - 100/4.0,
	}
	parts := partsOf(why.Split)
	for cause, ms := range want {
		if math.Abs(parts[cause].Value-ms) > 1e-6 {
			t.Errorf("%s = %g, want %g", cause, parts[cause].Value, ms)
		}
	}
	if gap := (1900 + 250) - (1100 + 25.0); len(parts) != len(want) || math.Abs(why.Split.Gap-gap) > 1e-6 {
		t.Errorf("the split is %+v, want a gap of %g", why.Split, gap)
	}
	for _, part := range []string{"a finished turn takes", "more calls (5 a turn against 2) adds 1.2 s", "(300 ms against 500 ms) saves 700 ms", "tools adds 300 ms", "retries adds 225 ms"} {
		if text := findingOn(why, TopicSplit); !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
	if text := findingOn(why, TopicPrompt); text != "" {
		t.Errorf("every prompt has 1,000 tokens, but: %s", text)
	}
	if parts := partsOf(reportOnTurns(arms.PerCall, steps).Comparisons[0].Why.Split); parts[CauseWaiting].Value != -100 {
		t.Errorf("per call, the split is %+v", parts)
	}
}

func TestARareRetryLeavesTheSplitOfACall(t *testing.T) {
	why := reportOnTurns(arms.PerTurn, func(turn int, variant bool) []step {
		answer := step{map[bool]float64{false: 1000, true: 800}[variant], 0, arms.OK}
		if turn == 0 {
			return []step{{50, 500, arms.Error}, answer}
		}
		return []step{answer}
	}).Comparisons[0].Why
	// In the one turn that was retried, both arms had their first token from the failed call.
	if parts := partsOf(why.Split); parts[CauseWaiting].Value != -100*399/400.0 {
		t.Errorf("the split is %+v", parts)
	}
}
