package report_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

func inTurnsOfTwo(c *arms.Call, i int) { c.Unit, c.Turn = c.Arm+strconv.Itoa(i/2), "turn" }

func TestAPhaseWithAnEarlierReleasesCallsAndJoinedTurnsSaysHowToStartAfresh(t *testing.T) {
	for name, test := range map[string]struct {
		trial *trial
		since time.Duration
		noted bool
	}{
		"both":              {newTrial().both(100, inTurnsOfTwo), time.Minute, true},
		"only single calls": {newTrial().both(100), time.Minute, false},
		"only later calls":  {newTrial().both(100, inTurnsOfTwo), -time.Minute, false},
	} {
		in := test.trial.Input
		in.Tally = test.trial.folder.Tally()
		in.Tally.JoinedSince = opening.Add(test.since)
		notes := report.Build(in).Notes
		at := slices.IndexFunc(notes, func(n report.Note) bool { return n.Code == "unjoined_calls" })
		if test.noted != (at >= 0) || at >= 0 && !strings.Contains(notes[at].Text, "--since 2027-01-04T00:01:00Z") {
			t.Errorf("%s: notes %+v", name, notes)
		}
	}
}

func TestStreamsAreMeasuredByCallAndTimesByTurn(t *testing.T) {
	paced := func(c *arms.Call, i int) { c.ITL = arms.Some(float64(10 + 30*(1-i%2))) }
	arm := newTrial().both(200, inTurnsOfTwo, taking(500), paced).build(report.Once).Arms[0]
	total, itl := *arm.Metrics[arms.Total][arms.P50].Value, *arm.Metrics[arms.ITL][arms.P95].Value
	if total != 1500 || itl != 40 || arm.Endings.OK != 200 || arm.Turns != 100 {
		t.Errorf("total %g, itl %g, %d finished calls, %d turns", total, itl, arm.Endings.OK, arm.Turns)
	}
}

func TestAGainPerCallOwnsUpToMoreCallsATurn(t *testing.T) {
	tr := newTrial().send("control", 1000).send("variant", 2000, inTurnsOfTwo, times(0.6))
	tr.Per = arms.PerCall
	wantText(t, tr.build(report.Once).Headline, "though that is per call, and it makes 2 calls a turn (1 in control)")
}

func TestAPlanOffersAShadowOnlyWhereTurnsHaveOneCall(t *testing.T) {
	for want, tr := range map[bool]*trial{true: newTrial().both(2000), false: newTrial().both(2000, inTurnsOfTwo)} {
		plan := tr.build(report.Once).Plan(0.1, 0)
		if got := slices.ContainsFunc(plan.Designs, func(d report.Design) bool { return d.Shadow }); got != want {
			t.Errorf("a shadow is offered: %t, want %t\n%s", got, want, plan.Text)
		}
	}
}

func TestACostCannotFallByMoreThanAllOfIt(t *testing.T) {
	tr := newTrial().both(25, func(c *arms.Call, i int) {
		c.InputTokens, c.OutputTokens = arms.Some(int64(1+i*i*i)), arms.Some(int64(10))
	})
	for i := range tr.Experiment.Arms {
		tr.Experiment.Arms[i].Price = &arms.Price{Input: 1, Output: 1}
	}
	if cost := tr.build(report.Live).Comparisons[0].Cost; !is(cost.Low, 0) {
		t.Errorf("the ratio's lower limit is %v, want 0", *cost.Low)
	}
}

func TestAPipelineWithOneMatchingCallIsToldInTurns(t *testing.T) {
	r := newTrial().both(200, inTurnsOfTwo, every(2, flagged(arms.Unmatched))).build(report.Once)
	if arm := r.Arms[0]; arm.Calls != arm.Turns || r.Noun() != "turn" {
		t.Errorf("%d calls in %d turns are told per %s", arm.Calls, arm.Turns, r.Noun())
	}
}
