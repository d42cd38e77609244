package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// agentLog has 300 turns an arm. Control's make two calls of about 500 ms, and the
// variant's five of about 300, with 50 ms for each tool.
func agentLog(turnColumn string) string {
	var log strings.Builder
	fmt.Fprintf(&log, "arm,user_id,%s,timestamp,total_ms,output_tokens,finish_reason,score\n", turnColumn)
	for i := range 600 {
		arm, calls, ms := "control", 2, 490+i%20
		if i%2 == 1 {
			arm, calls, ms = "variant", 5, 290+i%20
		}
		start := time.Unix(1.8e9+int64(i), 0).UTC()
		for n := range calls {
			end := "tool_calls,"
			if n == calls-1 {
				end = "stop,0.9"
			}
			fmt.Fprintf(&log, "%s,u%d,t%d,%s,%d,10,%s\n", arm, i, i, start.Format(time.RFC3339Nano), ms, end)
			start = start.Add(time.Duration(ms+50) * time.Millisecond)
		}
	}
	return log.String()
}

func TestCompareJudgesALogsTurnsUnlessAskedForCalls(t *testing.T) {
	for _, column := range []string{"trace_id", "turn", "Turn ID"} {
		r := compareReport(t, agentLog(column), "-")
		variant := r.Arms[1]
		p, median := variant.Profile, *variant.Metrics[arms.Total][arms.P50].Value
		if r.Per != arms.PerTurn || r.Comparisons[0].Verdict != report.Slower || variant.Turns != 300 || variant.Calls != 1500 || math.Abs(median-1700) > 20 {
			t.Errorf("%s: per %s, %s, %d turns of %d calls, median %g", column, r.Per, r.Comparisons[0].Verdict, variant.Turns, variant.Calls, median)
		}
		if *p.CallsPerTurn != 5 || *p.MeanOutputTokens != 50 || *p.UnansweredShare != 0 || p.Score.Share != 1 {
			t.Errorf("%s: a turn has %g calls and %g tokens; %g unanswered, %g scored", column, *p.CallsPerTurn, *p.MeanOutputTokens, *p.UnansweredShare, p.Score.Share)
		}
	}
	r := compareReport(t, agentLog("turn"), "-", "--per", "call")
	if median := *r.Arms[1].Metrics[arms.Total][arms.P50].Value; r.Per != arms.PerCall || math.Abs(median-300) > 5 {
		t.Errorf("per %s, the median is %g", r.Per, median)
	}
	text, _ := runCompare(t, agentLog("turn"), 0, "-")
	if want := "2,100 calls in 600 turns"; !strings.Contains(text, want) {
		t.Errorf("the report does not say %q:\n%s", want, text)
	}
}

func TestCompareLeavesOutAndCountsATurnInTwoArms(t *testing.T) {
	r := compareReport(t, agentLog("turn")+"variant,u0,t0,2027-01-15T08:00:02Z,100,10,stop,\n", "-")
	noted := slices.ContainsFunc(r.Notes, func(n report.Note) bool { return n.Code == "mixed_turns" && n.Count == 1 })
	if !noted || r.Arms[0].Turns != 299 || r.Arms[1].Turns != 300 {
		t.Errorf("%d and %d turns, with notes %+v", r.Arms[0].Turns, r.Arms[1].Turns, r.Notes)
	}
}

func TestAColumnThatNumbersAConversationsTurnsJoinsNothing(t *testing.T) {
	r := compareReport(t, "arm,turn,latency_ms\na,1,100\na,2,100\na,1,100\nb,1,100\nb,2,100\n", "-")
	if r.Arms[0].Turns != 3 || r.Arms[1].Turns != 2 {
		t.Errorf("%d and %d turns, want one for each row", r.Arms[0].Turns, r.Arms[1].Turns)
	}
}
