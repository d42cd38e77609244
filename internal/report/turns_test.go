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
