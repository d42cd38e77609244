package report_test

import (
	"math"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

func newShadow() *trial {
	tr := newTrial()
	tr.Experiment.Shadow = true
	return tr
}

func flagged(flags arms.Flags) change { return func(c *arms.Call, _ int) { c.Flags |= flags } }

func TestAShadowShipsOnlyWhereTurnsHaveOneCall(t *testing.T) {
	for _, c := range []struct {
		flags  arms.Flags
		factor float64
		want   report.Decision
	}{{0, 0.5, report.DecisionShip}, {arms.PartOfTurn, 0.5, report.DecisionWait}, {arms.PartOfTurn, 2, report.DecisionReject}} {
		tr := newShadow().send("control", 1500, every(3, flagged(c.flags))).send("variant", 1500, every(3, flagged(c.flags)), flagged(arms.Copy), times(c.factor))
		wantDecision(t, tr.build(report.Live), c.want)
	}
}

func TestAHangUpCountsAgainstEveryArmOfAShadow(t *testing.T) {
	r := newShadow().send("control", 3000, every(5, ending(arms.Abandoned))).send("variant", 3000, every(10, ending(arms.Abandoned))).build(report.Live)
	if r.SRM.Diagnosis != report.Healthy || math.Abs(*r.Arms[1].Unfinished.Value-0.2) > 1e-9 {
		t.Errorf("%s, with %g unfinished", r.SRM.Diagnosis, *r.Arms[1].Unfinished.Value)
	}
}

func TestCallsThatWereNotCopiedAreCountedAndNotCompared(t *testing.T) {
	r := newShadow().both(10).send("control", 7, flagged(arms.Unchangeable|arms.CopySkipped)).build(report.Live)
	if wantText(t, noteOn(r, "copy_skipped"), "7 calls"); r.Arms[0].Calls != 10 || r.Copies.Skipped != 7 || r.Copies.Cost != nil || noteOn(r, "unchangeable") != "" {
		t.Errorf("%+v\n%+v", r.Copies, r.Notes)
	}
}

func TestAShadowsLimitIsForEachOfThePooledPhases(t *testing.T) {
	tr := newShadow()
	tr.Experiment.ShadowLimit = 100
	r := tr.both(80).ramp(0.5).both(80).build(report.Live)
	if len(r.Phases) != 2 || r.Copies.Sent != 160 || r.Copies.Limit != 180 || noteOn(r, "shadow_limit") != "" {
		t.Errorf("phases %v, %+v: %s", r.Phases, r.Copies, noteOn(r, "shadow_limit"))
	}
	wantText(t, noteOn(tr.both(20).build(report.Live), "shadow_limit"), "shadow_limit of 100,")
}

func TestAnExportedShadowOfAnAgentWaitsAsTheLiveOneDoes(t *testing.T) {
	rounds := every(2, flagged(arms.PartOfTurn|arms.AskedTool))
	for _, tr := range []*trial{newShadow(), newTrial()} {
		r := tr.send("control", 1500, rounds).send("variant", 1500, rounds, flagged(arms.Copy), times(0.5)).build(report.Once)
		wantDecision(t, r, report.DecisionWait, "a shadow times single calls")
		if r.Arms[0].Profile.UnansweredShare != nil || r.Comparisons[0].Unanswered != nil {
			t.Errorf("shadow %t: tool rounds are told as unanswered turns", r.Shadow)
		}
	}
}
