package report_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// About a tenth of a trial's calls take longer than this.
const slowestTenth = 3800

func TestTheTrapIsSlowerAndSaysWhatFinishedCallsWouldClaim(t *testing.T) {
	r := newTrial().send("control", 2000, timeoutAt(10_000)).send("variant", 2000, over(slowestTenth, times(4)), times(0.9), timeoutAt(10_000)).build(report.Live)
	wantOutcome(t, r, report.Slower, report.Timeouts)
	wantText(t, r.Summary, "Reject variant: ", "Total time p95 is more than 10 s against 4.", "and it leaves 10.3% of its calls unfinished")
	wantText(t, r.SRM.Finding, "variant leaves", "timed out), against")
	wantText(t, r.SRM.Effect, "Finished calls alone would have called variant 3", "% faster than control at total time p95")
	if r.SRM.Arm != "variant" || r.SRM.Against != "control" || r.SRM.Bent != r.Primary {
		t.Errorf("%+v", r.SRM)
	}
	if funnel := r.Arms[1].Funnel; !r.Comparisons[0].Failing || funnel.Started != 2000 || funnel.Finished != 2000-r.Arms[1].Endings.Timeout {
		t.Errorf("failing %t, funnel %+v", r.Comparisons[0].Failing, funnel)
	}
}

func TestInstantErrorsAreFailingAndNeverFaster(t *testing.T) {
	for _, look := range []report.Look{report.Live, report.Once} {
		r := newTrial().send("control", 600).send("variant", 600, times(0.7), every(3, taking(5), ending(arms.Error))).build(look)
		wantOutcome(t, r, report.Failing, report.Errors)
		wantText(t, r.Summary, "Reject variant: it leaves 33.3% of its calls unfinished (0% in control).")
		for statistic, gap := range r.Comparisons[0].Metrics[arms.Total] {
			if gap.Verdict == report.Faster {
				t.Errorf("total %s is called faster", statistic)
			}
		}
	}
}

func TestAFailingControlIsInTheSummary(t *testing.T) {
	r := newTrial().send("control", 3000, over(slowestTenth, ending(arms.Error))).send("variant", 3000).build(report.Live)
	wantOutcome(t, r, report.Undecided, report.Errors)
	if want := "The control is failing"; !strings.Contains(r.Summary, want) || r.SRM.Arm != "control" {
		t.Errorf("suspect %s, summary %q", r.SRM.Arm, r.Summary)
	}
}

func TestLostCallsAreDiagnosedAsTimeouts(t *testing.T) {
	r := newTrial().send("control", 2000).send("variant", 2000, over(slowestTenth, ending(arms.Lost))).build(report.Live)
	wantOutcome(t, r, report.Failing, report.Timeouts)
	wantText(t, r.SRM.Advice, "lost calls started and no end was reported")
}

func TestRetriesOfTimeoutsAreNoCountMismatch(t *testing.T) {
	for _, unit := range []bool{true, false} {
		tr := newTrial()
		anonymous := func(c *arms.Call, _ int) {
			if c.Noted = false; !unit {
				c.Unit = ""
			}
		}
		retryTwice := func(c *arms.Call, _ int) {
			for retry := *c; c.Ending == arms.Timeout && retry.Attempt < 2; tr.folder.Add(&retry) {
				retry.Attempt++
			}
		}
		r := tr.send("control", 5000, anonymous).send("variant", 5000, anonymous, timeoutAt(3000), retryTwice).build(report.Live)
		for _, check := range r.SRM.Checks[:2] {
			if check.Mismatch || check.Arms[1].Count != 5000 {
				t.Errorf("with a unit %t: %+v", unit, check)
			}
		}
		if arm := r.Arms[1]; (arm.Calls > 5000) != unit || r.SRM.Diagnosis != report.Timeouts {
			t.Errorf("with a unit %t: %d calls compared, diagnosis %s", unit, arm.Calls, r.SRM.Diagnosis)
		}
	}
}

func TestEachPhaseOfARampIsHeldToItsOwnWeights(t *testing.T) {
	first := newTrial().send("control", 1000)
	first.Experiment.Arms[1].Weight = new(0.0)
	r := first.build(report.Live)
	wantOutcome(t, r, report.Undecided, report.Healthy)
	wantText(t, r.Summary, "Only control has calls")
	if r = newTrial().both(500).build(report.Live); r.SRM.Diagnosis != report.Healthy {
		t.Errorf("the second phase: %s", r.SRM.Finding)
	}
	// Pooled, the two phases would look like a fault.
	wantOutcome(t, newTrial().send("control", 1000).both(500).build(report.Live), report.Untrustworthy, report.Assignment)
}

func TestUnloggedTimeoutsAreEstimatedAndPutBack(t *testing.T) {
	r := newTrial().send("control", 10_000, unnoted).send("variant", 10_000, unnoted, over(slowestTenth, vanish)).build(report.Live)
	wantOutcome(t, r, report.Untrustworthy, report.UnloggedTimeouts)
	missing := r.SRM.Missing
	if missing.Calls != 10_000-r.Arms[1].Calls || missing.Ceiling < 0.99*slowestTenth || missing.Ceiling > slowestTenth {
		t.Errorf("%d calls missing above %g ms", missing.Calls, missing.Ceiling)
	}
	if p50, p95 := missing.Restored[arms.P50], missing.Restored[arms.P95]; *p50.Value < 1960 || *p50.Value > 2040 || *p50.FinishedOnly > 1920 || p95.Value != nil {
		t.Errorf("p50 put back is %g from %g, want about 2000, and p95 beyond the ceiling", *p50.Value, *p50.FinishedOnly)
	}
	wantText(t, r.SRM.Effect, "With them put back", "p95 is more than 3.")
}

func TestACeilingInBothArmsWithholdsSame(t *testing.T) {
	r := newTrial().both(10_000, unnoted, over(slowestTenth, vanish)).build(report.Once)
	wantOutcome(t, r, report.Undecided, report.Healthy)
	wantText(t, noteOn(r, "ceiling"), "ceiling of about 3.")
	wantText(t, r.Comparisons[0].Withheld, "no timeouts recorded")
	wantOutcome(t, newTrial().both(10_000, over(slowestTenth, vanish)).build(report.Once), report.Same, report.Healthy)
	wantOutcome(t, newTrial().both(10_000, unnoted).build(report.Once), report.Same, report.Healthy)
}

func TestAnArmWithACeilingIsNotCalledFaster(t *testing.T) {
	build := func(control, variant change) *report.Report {
		tr := newTrial()
		tr.Experiment.Observational = true
		return tr.send("control", 5000, unnoted, control).send("variant", 5000, unnoted, variant).build(report.Once)
	}
	r := build(times(1), over(slowestTenth, vanish))
	wantOutcome(t, r, report.Undecided, report.Healthy)
	wantText(t, r.Comparisons[0].Withheld, "slowest calls may be missing")
	// A ceiling in control only understates the gain.
	wantOutcome(t, build(over(slowestTenth, vanish), times(0.5)), report.Faster, report.Healthy)
}

func TestTimeoutsLoggedWithNoTimeStayInThePercentiles(t *testing.T) {
	blank := over(slowestTenth, ending(arms.Timeout), func(c *arms.Call, _ int) { c.Total = arms.Maybe[float64]{} })
	r := newTrial().send("control", 5000, unnoted).send("variant", 5000, unnoted, blank).build(report.Once)
	wantOutcome(t, r, report.Failing, report.Timeouts)
	if p95 := r.Arms[1].Metrics[arms.Total][arms.P95]; p95.Value != nil || noteOn(r, "ceiling") != "" {
		t.Errorf("p95 = %+v, notes = %v", p95, r.Notes)
	}
}

func TestRecordedTimeoutsExplainACeiling(t *testing.T) {
	logged := newTrial().send("control", 10_000, unnoted, timeoutAt(slowestTenth)).send("variant", 9000, unnoted, timeoutAt(slowestTenth))
	wantOutcome(t, logged.build(report.Live), report.Untrustworthy, report.Assignment)
	if r := newTrial().both(10_000, unnoted, timeoutAt(slowestTenth)).build(report.Live); noteOn(r, "ceiling") != "" {
		t.Errorf("notes = %v", r.Notes)
	}
	someLeave := every(30, times(0.5), ending(arms.Abandoned))
	unlogged := newTrial().send("control", 10_000, unnoted, someLeave).send("variant", 10_000, unnoted, someLeave, over(slowestTenth, vanish))
	wantOutcome(t, unlogged.build(report.Live), report.Untrustworthy, report.UnloggedTimeouts)
}

func TestAnArmThatMakesMoreCallsWaitsUnlessItsWholeWaitIsShorter(t *testing.T) {
	build := func(control, variant int, factor float64, changes ...change) *report.Report {
		each := func(calls int) []change {
			return append(changes, func(c *arms.Call, i int) { c.Unit = fmt.Sprint(c.Arm, i/calls) })
		}
		return newTrial().send("control", 2000*control, each(control)...).send("variant", 2000*variant, append(each(variant), times(factor))...).build(report.Live)
	}
	for _, r := range []*report.Report{build(2, 4, 0.7), build(2, 4, 0.7, unnoted)} {
		wantOutcome(t, r, report.Faster, report.Healthy)
		wantDecision(t, r, report.DecisionWait, "its units make 4 calls each, against 2", "Tailgate-Turn")
		wantText(t, noteOn(r, "calls_per_unit"), "2 in control and 4 in variant")
	}
	wantDecision(t, build(2, 4, 0.3), report.DecisionShip)
	wantDecision(t, build(2, 4, 0.7, func(c *arms.Call, i int) { c.Turn = fmt.Sprint(i) }), report.DecisionShip)

	// Fewer calls could be calls that went missing, which must not help the arm.
	fewer := build(4, 2, 0.7, unnoted)
	wantOutcome(t, fewer, report.Untrustworthy, report.Assignment)
	wantText(t, fewer.SRM.Finding, "The units are in balance")
}

func TestAMismatchIsTracedToItsTimeOrSegment(t *testing.T) {
	late := func(_ *arms.Call, i int) bool { return i >= 7200 }
	region := func(c *arms.Call, i int) { c.Tags = map[string]string{"region": []string{"eu", "us", "ap"}[i%3]} }
	early, two := func(c *arms.Call, i int) bool { return !late(c, i) }, opening.Add(2*time.Hour)
	for _, c := range []struct {
		fault change
		want  *report.Confinement
		says  string
	}{
		{when(late, every(2, vanish)), &report.Confinement{Since: two, Inside: 1.0 / 3, Outside: 0.5}, "begins at about 2027-01-04 02:00 UTC: variant's share of calls goes from 50% to 33.3%"},
		{when(late, every(10, ending(arms.Error))), &report.Confinement{Since: two, Inside: 0.1}, "unfinished share goes from 0% to 10%"},
		{when(early, every(10, ending(arms.Error))), &report.Confinement{Until: two, Inside: 0.1}, "from 10% to 0%"},
		{every(6, vanish), &report.Confinement{Tag: "region", Value: "eu", Inside: 1.0 / 3, Outside: 0.5}, "region is eu: variant has 33.3% of the calls there, and 50% elsewhere"},
		{every(5, vanish), nil, ""},
	} {
		srm := newTrial().send("control", 10_800, region).send("variant", 10_800, region, c.fault).build(report.Live).SRM
		if srm.Diagnosis == report.Healthy || !reflect.DeepEqual(srm.Confined, c.want) || (srm.Onset == "") != (c.want == nil) {
			t.Errorf("%s is confined to %+v, want %+v: %s", srm.Diagnosis, srm.Confined, c.want, srm.Onset)
		}
		wantText(t, srm.Onset, c.says)
	}
}

func TestASegmentCannotWinWhatTheWholeWithholds(t *testing.T) {
	tr, part := newTrial(), newTrial()
	tr.Experiment.Observational = true
	part.send("control", 1500, unnoted).send("variant", 1500, unnoted, over(slowestTenth, vanish))
	tr.By, tr.Segments = "region", map[string]*tally.Tally{"eu": part.folder.Tally()}
	r := tr.send("control", 5000, unnoted).send("variant", 5000, unnoted, over(slowestTenth, vanish)).build(report.Once)
	if arm := r.Breakdown.Segments[0].Arms[1]; arm.Verdict != report.Undecided || *arm.Gap.High >= 1 {
		t.Errorf("the segment's verdict is %s, with a ratio of at most %g", arm.Verdict, *arm.Gap.High)
	}
}
