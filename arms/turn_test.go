package arms_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tailgate-ab/tailgate/arms"
)

type edit func(*arms.Call)

// at is a finished call of one user that starts so many ms in, and takes 100.
func at(id string, startMs int, edits ...edit) *arms.Call {
	start := time.Date(2027, 1, 4, 0, 0, 0, startMs*1e6, time.UTC)
	c := &arms.Call{ID: id, StartedAt: start, Arm: "a", Unit: "user", Ending: arms.OK, Total: arms.Some(100.0)}
	for _, edit := range edits {
		edit(c)
	}
	return c
}

func asks(tool uint64) edit {
	return func(c *arms.Call) { c.Links.Asks[0], c.Flags = tool, c.Flags|arms.AskedTool|arms.NoText }
}
func follows(tool uint64) edit   { return func(c *arms.Call) { c.Links.Follows = tool } }
func named(turn string) edit     { return func(c *arms.Call) { c.Turn = turn } }
func ends(e arms.Ending) edit    { return func(c *arms.Call) { c.Ending = e } }
func flagged(f arms.Flags) edit  { return func(c *arms.Call) { c.Flags |= f } }
func by(unit string) edit        { return func(c *arms.Call) { c.Unit = unit } }
func takes(ms float64) edit      { return func(c *arms.Call) { c.Total = arms.Some(ms) } }
func sameRequest(c *arms.Call)   { c.Links.Repeats = 7 }
func secondAttempt(c *arms.Call) { c.Attempt = 1 }

func streams(ttft, answer float64) edit {
	return func(c *arms.Call) { c.Streamed, c.TTFT, c.FirstAnswer = true, arms.Some(ttft), arms.Some(answer) }
}

func TestCallsJoinByToolResultsRetriesAndIDsInAnyOrder(t *testing.T) {
	failed, replayed := ends(arms.Error), func(c *arms.Call) { c.Source = arms.FromReplay }
	for name, test := range map[string]struct {
		want  string
		calls []*arms.Call
	}{
		"tool rounds":                 {"abc", []*arms.Call{at("a", 0, asks(1)), at("b", 500, follows(1), asks(2)), at("c", 900, follows(2))}},
		"two agents at once":          {"ad bc", []*arms.Call{at("a", 0, asks(1)), at("b", 1, asks(2)), at("c", 500, follows(2)), at("d", 600, follows(1))}},
		"a tool call with no own id":  {"ab cd", []*arms.Call{at("a", 0, asks(1)), at("b", 200, follows(1)), at("c", 400, asks(1)), at("d", 600, follows(1))}},
		"a tool that takes the gap":   {"ab", []*arms.Call{at("a", 0, asks(1)), at("b", 60_100, follows(1))}},
		"a tool that takes longer":    {"a b", []*arms.Call{at("a", 0, asks(1)), at("b", 60_101, follows(1))}},
		"retries, then asking again":  {"abc d", []*arms.Call{at("a", 0, sameRequest, failed), at("b", 200, sameRequest, ends(arms.Timeout)), at("c", 400, sameRequest), at("d", 600, sameRequest)}},
		"asking twice":                {"a b", []*arms.Call{at("a", 0, sameRequest), at("b", 200, sameRequest)}},
		"a second sample meanwhile":   {"a b", []*arms.Call{at("a", 0, sameRequest, failed, takes(9000)), at("b", 10, sameRequest)}},
		"a replay's repeat":           {"a b", []*arms.Call{at("a", 0, sameRequest, failed, replayed), at("b", 200, sameRequest, replayed)}},
		"a stranger's same request":   {"a b", []*arms.Call{at("a", 0, by(""), sameRequest, failed), at("b", 200, by(""), sameRequest)}},
		"an SDK's retry with no unit": {"ab", []*arms.Call{at("a", 0, by(""), sameRequest, failed), at("b", 200, by(""), sameRequest, secondAttempt)}},
		"an id and a tool round":      {"abc", []*arms.Call{at("a", 0, named("t")), at("b", 200, named("t"), asks(1)), at("c", 400, follows(1))}},
		"an id that is used again":    {"ab c", []*arms.Call{at("a", 0, named("t")), at("b", 200, named("t")), at("c", 90_000, named("t"))}},
		"two users' first turns":      {"a b", []*arms.Call{at("a", 0, named("1")), at("b", 200, named("1"), by("other"))}},
		"a shadow's copy":             {"a b", []*arms.Call{at("a", 0, named("t")), at("b", 0, named("t"), flagged(arms.Copy))}},
	} {
		for seed := range uint64(5) {
			calls := test.calls
			rand.New(rand.NewPCG(seed, 0)).Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
			var got strings.Builder
			for _, turn := range arms.Join(calls, time.Minute) {
				for _, c := range turn {
					got.WriteString(c.ID)
				}
				got.WriteString(" ")
			}
			if got := strings.TrimSpace(got.String()); got != test.want {
				t.Errorf("%s: joined as %q, want %q", name, got, test.want)
			}
		}
	}
}

func TestATurnStopsGrowingAtItsLimits(t *testing.T) {
	for stepMs, want := range map[int]int{100: arms.MaxTurnCalls, 30_000: 121} {
		var calls []*arms.Call
		for i := range 10_000 {
			calls = append(calls, at(fmt.Sprint(i), i*stepMs, named("always")))
		}
		turns := arms.Join(calls, time.Minute)
		if len(turns[0]) != want || len(turns[1]) != want || !arms.TurnOf(turns[0], time.Minute).AtLimit {
			t.Errorf("a call every %d ms: turns of %d and %d calls, want %d and marked", stepMs, len(turns[0]), len(turns[1]), want)
		}
	}
}

func TestATurnIsTimedAsThePersonWaits(t *testing.T) {
	type figures struct {
		Ending                   arms.Ending
		TTFT, Answer, Total, E2E float64 // 0 if unknown
		Tools, Retries           float64
		Unanswered, Mixed        bool
	}
	e2e := func(ms float64) edit { return func(c *arms.Call) { c.E2E = arms.Some(ms) } }
	elapsed, inArmB := flagged(arms.FromElapsed), func(c *arms.Call) { c.Arm = "b" }
	undated := func(c *arms.Call) { c.StartedAt = time.Time{} }
	for name, test := range map[string]struct {
		want  figures
		calls []*arms.Call
	}{
		"a tool round, a failure and an answer": {
			figures{Ending: arms.OK, TTFT: 10, Answer: 1030, Total: 1100, Tools: 300, Retries: 600},
			[]*arms.Call{at("a", 0, streams(10, 20), asks(1)), at("b", 400, ends(arms.Error)), at("c", 1000, streams(25, 30))}},
		"no text at all": {
			figures{Ending: arms.OK, TTFT: 10, Answer: 240, Total: 300, Tools: 100, Unanswered: true},
			[]*arms.Call{at("a", 0, streams(10, 20), asks(1)), at("b", 200, streams(10, 40), asks(2))}},
		"a tool round and a timeout": {
			figures{Ending: arms.Timeout, TTFT: 10, Total: 5200, Tools: 100},
			[]*arms.Call{at("a", 0, streams(10, 20), asks(1)), at("b", 200, takes(5000), ends(arms.Timeout))}},
		"a retry that ends before the hang-up is seen": {
			figures{Ending: arms.OK, Total: 2100, Retries: 2000},
			[]*arms.Call{at("a", 0, takes(2200), ends(arms.Abandoned)), at("b", 2000)}},
		"calls side by side": {
			figures{Ending: arms.OK, Total: 900}, []*arms.Call{at("a", 0, takes(900)), at("b", 50)}},
		"one of them still running": {
			figures{Ending: arms.Running, Total: 150}, []*arms.Call{at("a", 0, ends(arms.Running)), at("b", 50)}},
		"time elapsed, sent with each call": {
			figures{Ending: arms.OK, Total: 300, E2E: 340, Tools: 100}, []*arms.Call{at("a", 0, e2e(140), elapsed), at("b", 200, e2e(140), elapsed)}},
		"the app's own measure": {
			figures{Ending: arms.OK, Total: 300, E2E: 700, Tools: 100}, []*arms.Call{at("a", 0, e2e(700)), at("b", 200)}},
		"a log without start times": {
			figures{Ending: arms.OK, Total: 350}, []*arms.Call{at("a", 0, undated), at("b", 0, undated, takes(250))}},
		"two arms": {
			figures{Ending: arms.OK, Total: 200, Mixed: true}, []*arms.Call{at("a", 0), at("b", 100, inArmB)}},
	} {
		turn := arms.TurnOf(test.calls, time.Minute)
		got := figures{turn.Ending, turn.TTFT.Value, turn.FirstAnswer.Value, turn.Total.Value, turn.E2E.Value, turn.ToolMs, turn.RetryMs, turn.Unanswered(), turn.Mixed}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestUnmatchedCallsCountOnlyInATurnWithAMatchingOne(t *testing.T) {
	router, matching := at("a", 0, flagged(arms.Unmatched)), at("b", 200)
	with, without := arms.TurnOf([]*arms.Call{router, matching}, time.Minute), arms.TurnOf([]*arms.Call{router, router}, time.Minute)
	if router.Counted() || without.Counted() || !with.Counted() || with.Total.Value != 300 {
		t.Errorf("counted: alone %t, with another %t, with a match %t, in %g ms", router.Counted(), without.Counted(), with.Counted(), with.Total.Value)
	}
}

func TestATurnThatIsLeftOutKeepsTheReason(t *testing.T) {
	const noArm = arms.Unchangeable | arms.UnreadArm
	turn := arms.TurnOf([]*arms.Call{at("a", 0, flagged(noArm)), at("b", 1000, flagged(noArm))}, time.Minute)
	if turn.Flags&noArm != noArm {
		t.Errorf("the turn has the flags %b", turn.Flags)
	}
}
