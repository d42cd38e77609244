package report

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// byRegion deals the calls over regions r0, r1 and so on, and breaks the report down by them.
func byRegion(seed, regions, calls int, change func(c *chat, region string)) *Report {
	var app *chatApp
	app = newChatApp(seed, 1, func(c *chat) {
		c.Tags = map[string]string{"region": "r" + strconv.Itoa(app.made%regions)}
		change(c, c.Tags["region"])
	})
	segments := map[string]*tally.Tally{}
	app.record = func(c *arms.Call) {
		region := c.Tags["region"]
		if segments[region] == nil {
			segments[region] = tally.New()
		}
		app.folder.Add(c)
		segments[region].Arm(c.Arm).Add(c)
		segments[region].Units[c.Arm]++
	}
	in := app.run(calls).input()
	in.Look, in.By, in.Segments = Once, "region", segments
	return Build(in)
}

func TestABreakdownNamesTheSegmentsThatDiffer(t *testing.T) {
	r := byRegion(1, 3, 6001, func(c *chat, region string) {
		switch {
		case c.variant && region == "r1":
			c.perToken *= 1.5
		case c.variant && region == "r2" && c.random.Float64() < 0.2:
			c.Ending = arms.Error
		}
	})
	want := "A mismatch shows where region is r2. Where region is r1, variant is slower. Where region is r2, variant is failing. " +
		"Intervals are widened to hold for every value at once."
	if r.Breakdown.Text != want {
		t.Errorf("text = %q", r.Breakdown.Text)
	}
	if first := r.Breakdown.Segments[0]; first.Value != "r0" || first.Calls != 4002 || first.Arms[1].Verdict != Same || first.Arms[0].Gap != nil {
		t.Errorf("first segment = %+v", first)
	}
	tags := []Tag{{Name: "region", Values: []TagValue{{"r0", 4002}, {"r1", 4000}, {"r2", 4000}}}}
	if diff := cmp.Diff(tags, r.Tags); diff != "" {
		t.Error(diff)
	}
}

func TestABreakdownSaysWhenCallsLackItsTag(t *testing.T) {
	in := newChatApp(1, 1, nil).run(10).input()
	in.By = "plan"
	if text := Build(in).Breakdown.Text; !strings.Contains(text, "No call has the tag plan") {
		t.Errorf("text = %q", text)
	}
	in.Segments = map[string]*tally.Tally{"pro": newChatApp(1, 1, nil).run(4).folder.Tally()}
	if text := Build(in).Breakdown.Text; !strings.Contains(text, "leaves out 12 calls without the tag") {
		t.Errorf("text = %q", text)
	}
}

func TestManySegmentsFindNoMoreFalseWinnersThanOne(t *testing.T) {
	var winner chatRate
	for seed := range chatRuns(t, 60) {
		winner.count(slices.ContainsFunc(byRegion(seed, 20, 2000, func(*chat, string) {}).Breakdown.Segments, func(s Segment) bool {
			return s.Arms[1].Verdict != Undecided && s.Arms[1].Verdict != Same
		}))
	}
	winner.within(t, "any of 20 equal segments gets a winner", 0, 0.07)
}

func TestATagWithTooManyValuesAcrossArmsListsNone(t *testing.T) {
	r := newChatApp(1, 1, func(c *chat) { c.Tags = map[string]string{"user": c.Unit} }).run(arms.MaxTagValues/2 + 1).report(Once)
	if diff := cmp.Diff([]Tag{{Name: "user", Values: []TagValue{}, TooMany: true}}, r.Tags); diff != "" {
		t.Error(diff)
	}
}

func TestTheTimelineShowsWhenThingsChanged(t *testing.T) {
	hour := func(n int) time.Time { return chatStart.Add(time.Duration(n) * time.Hour) }
	in := newChatApp(1, 1, func(c *chat) {
		switch at := c.StartedAt; {
		case c.variant && at.Before(hour(10)):
			c.Arm = "retired"
		case c.variant && !at.Before(hour(40)) && at.Minute() < 6:
			c.perToken, c.deadline = 1000, 30e3
		}
	}).run(48 * 60).input()
	delete(in.Tally.Arms, "retired")
	in.Phases = []arms.Phase{{Number: 1, StartedAt: hour(0)}, {Number: 2, StartedAt: hour(10)}, {Number: 3, StartedAt: hour(100)}}
	timeline := Build(in).Timeline
	if diff := cmp.Diff([]PhaseMark{{2, hour(10)}}, timeline.Phases); diff != "" || timeline.Step != 3600e3 {
		t.Errorf("step %g; phases: %s", timeline.Step, diff)
	}
	for i, name := range []string{"control", "variant", "retired"} {
		if arm := timeline.Arms[i]; arm.Name != name || len(arm.Points) != 48 {
			t.Fatalf("arm %d is %s with %d points, want %s with 48", i, arm.Name, len(arm.Points), name)
		}
	}
	points := timeline.Arms[1].Points
	if diff := cmp.Diff(TimelinePoint{Start: hour(9)}, points[9]); diff != "" {
		t.Error(diff)
	}
	if before := points[39]; *before.Unfinished != 0 || before.Metrics[arms.Total].P95 == nil {
		t.Errorf("before the timeouts: %+v", before)
	}
	after := points[40]
	if total := after.Metrics[arms.Total]; *after.Unfinished != 0.1 || after.Calls != 60 || total.P50 == nil || total.P95 != nil || *total.MoreThan != 30e3 {
		t.Errorf("with the timeouts: %+v", after)
	}
}
