package report_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// sized makes a call's time follow the size of its request, closely.
func (tr *trial) sized(c *arms.Call, _ int) {
	c.RequestBytes = arms.Some(int64(c.Total.Value))
	c.Total.Value *= math.Exp(tr.rng.NormFloat64() / 10)
}

// ramp ends a phase that had the first share in its variant, and gives the next an even split.
func (tr *trial) ramp(share float64) *trial {
	earlier := *tr.Experiment
	earlier.Arms, earlier.Phase = slices.Clone(earlier.Arms), len(tr.Earlier)+1
	earlier.Arms[0].Weight, earlier.Arms[1].Weight = new(1-share), new(share)
	tr.Earlier = append(tr.Earlier, report.Period{Experiment: &earlier, Tally: tr.folder.Tally()})
	tr.folder, tr.Experiment.Phase = tally.NewFolder(), earlier.Phase+1
	return tr
}

func totalP95(r *report.Report) report.Gap { return r.Comparisons[0].Metrics[arms.Total][arms.P95] }

func TestSizesNarrowAGapAndLeaveEachArmsOwnPercentiles(t *testing.T) {
	tr := newTrial()
	adjusted := tr.send("control", 3000, tr.sized).send("variant", 3000, tr.sized, times(1.1)).build(report.Once)
	tr.Experiment.Arms[1].Vars = map[string]json.RawMessage{"context": []byte("2")}
	plain := tr.build(report.Once)
	with, without := totalP95(adjusted), totalP95(plain)
	if !adjusted.Adjusted || plain.Adjusted || *with.High-*with.Low > 0.7*(*without.High-*without.Low) || *with.Low > 1.1 || *with.High < 1.1 {
		t.Errorf("%.3f to %.3f became %.3f to %.3f", *without.Low, *without.High, *with.Low, *with.High)
	}
	if own := plain.Arms[1].Metrics[arms.Total][arms.P95]; !is(adjusted.Arms[1].Metrics[arms.Total][arms.P95].Value, *own.Value) {
		t.Error("the arm's own p95 moved")
	}
	wantText(t, noteOn(adjusted, "adjusted"), "like size")
}

func TestAnArmThatChangesTheRequestsKeepsItsGain(t *testing.T) {
	tr := newTrial()
	r := tr.send("control", 3000, tr.sized).send("variant", 3000, times(0.8), tr.sized).build(report.Once)
	if wantOutcome(t, r, report.Faster, report.Healthy); r.Adjusted {
		t.Error("it was adjusted")
	}
}

func TestWhatDoesNotFinishStillCountsAmongRequestsOfLikeSize(t *testing.T) {
	for name, fault := range map[string]change{
		"timeouts": over(3800, taking(6000), ending(arms.Timeout)),
		"hangs":    over(3800, taking(500), ending(arms.Timeout), func(c *arms.Call, _ int) { c.Deadline = arms.IdleDeadline }),
		"errors":   over(5500, ending(arms.Error)),
	} {
		tr := newTrial()
		gap := totalP95(tr.send("control", 5000, tr.sized).send("variant", 5000, tr.sized, fault).build(report.Once))
		if gap.High != nil && *gap.High < 1 || gap.Adjusted != (name == "errors") {
			t.Errorf("%s: %s, adjusted %v", name, gap.Verdict, gap.Adjusted)
		}
	}
}

func TestARampKeepsItsEvidence(t *testing.T) {
	tr := newTrial().send("control", 9000).send("variant", 1000, times(1.5)).ramp(0.1)
	for range 2 {
		r := tr.build(report.Live)
		if wantOutcome(t, r, report.Slower, report.Healthy); !slices.Equal(r.Phases, []int{1, 2}) || r.Arms[0].Calls < 9000 {
			t.Errorf("phases %v, with %d calls in control", r.Phases, r.Arms[0].Calls)
		}
		tr.send("control", 20).send("variant", 20, times(1.5))
	}
}

func TestWhatChangesBetweenPhasesFallsOnBothArms(t *testing.T) {
	worse := []change{times(1.5), every(10, ending(arms.Error)), worth(0)}
	r := newTrial().send("control", 9000, worth(1)).send("variant", 1000, worth(1)).ramp(0.1).both(3000, worse...).build(report.Once)
	c, gap := &r.Comparisons[0], totalP95(r)
	if *gap.Low > 1 || *gap.High < 1 || math.Abs(*c.Unfinished.Value) > 1e-9 || len(c.Harms) > 0 || r.SRM.Diagnosis != report.Healthy {
		t.Errorf("%.3f to %.3f, %.4f more unfinished: %s", *gap.Low, *gap.High, *c.Unfinished.Value, r.Summary)
	}
	// The phases weigh 1/(1/9000 + 1/1000) = 900 and 1,500, and a tenth of the second fails.
	if got := *r.Arms[0].Unfinished.Value; math.Abs(got-0.1*1500/2400) > 1e-9 {
		t.Errorf("control has %v unfinished", got)
	}
}

func TestAPhaseThatCannotBePooledIsQuoted(t *testing.T) {
	changed := newTrial().send("control", 2000).send("variant", 2000, times(2)).ramp(0.5).both(30)
	changed.Experiment.Arms[1].Model = "another"
	for reason, tr := range map[string]*trial{
		"settings": changed,
		"gap":      newTrial().send("control", 9000).send("variant", 1000, times(2)).ramp(0.1).both(2000),
		"mismatch": newTrial().send("control", 3000).send("variant", 1000).ramp(0.5).both(2000),
	} {
		r := tr.build(report.Live)
		if r.Phases != nil || r.Arms[0].Calls > 2000 || r.Earlier == nil || r.Earlier.Reason != reason {
			t.Fatalf("%s: phases %v, earlier %+v", reason, r.Phases, r.Earlier)
		}
		wantText(t, noteOn(r, "earlier_phase"), "Phase 1 is not pooled", r.Earlier.Headline)
	}
	wantText(t, changed.build(report.Live).Summary, "By itself it says: Reject")
}

func TestAnIncidentIsNotAResultButToAGuardrail(t *testing.T) {
	overADay := func(c *arms.Call, i int) { c.StartedAt = opening.Add(time.Duration(i) * 8 * time.Second) }
	incident := when(func(_ *arms.Call, i int) bool { return i/450 == 9 }, times(3))
	tr := newTrial().send("control", 10_800, overADay).send("variant", 10_800, overADay, incident)
	r := tr.build(report.Live)
	wantOutcome(t, r, report.Undecided, report.Healthy)
	wantText(t, r.Summary, "A few slow spells may account for variant's gap", "2027-01-04 09:00")
	tr.Tally.Timeline = nil
	wantOutcome(t, report.Build(tr.Input), report.Slower, report.Healthy)
	steady := newTrial().send("control", 10_800, overADay).send("variant", 10_800, overADay, incident, times(3))
	wantOutcome(t, steady.build(report.Live), report.Slower, report.Healthy)
}

func TestAPlanGrowsAsTheSplitAndTheChangeShrink(t *testing.T) {
	r := newTrial().send("control", 20_000).build(report.Live)
	// The log of this p95 has a variance of 0.25 × 0.95 × 0.05 / 0.1031² = 1.117 a call, and z is about 3.1.
	want := 4 * 1.117 * math.Pow((3.1+0.84)/math.Log(1.1), 2)
	plan := r.Plan(0.1, 0.05)
	small, even, shadow := float64(plan.Designs[0].Calls), float64(plan.Designs[1].Calls), float64(plan.Designs[2].Calls)
	finer := float64(r.Plan(0.05, 0).Designs[0].Calls)
	for what, ratio := range map[string]float64{"even": even / want, "5%": small / even * 4 * 0.05 * 0.95, "shadow": shadow / even * 2, "finer": finer / even / 4} {
		if math.Abs(ratio-1) > 0.25 {
			t.Errorf("%s is off by a factor of %.2f", what, ratio)
		}
	}
	if days := *plan.Designs[1].Days; math.Abs(days-even/86_400) > 0.001 {
		t.Errorf("%v days at a call a second", days)
	}
}
func worth(score float64) change { return func(c *arms.Call, _ int) { c.Score = arms.Some(score) } }

// inUnitsOf gives each unit of a phase so many calls.
func (tr *trial) inUnitsOf(calls int) change {
	return func(c *arms.Call, i int) { c.Unit = fmt.Sprint(c.Arm, len(tr.Earlier), "-", i/calls) }
}

func TestCallsPerUnitAreComparedWithinEachPhase(t *testing.T) {
	// A short first phase gives control many units with few calls.
	tr := newTrial()
	tr.send("control", 3800, tr.inUnitsOf(2)).send("variant", 200, tr.inUnitsOf(2), times(0.7)).ramp(0.05)
	tr.send("control", 5000, tr.inUnitsOf(10)).send("variant", 5000, tr.inUnitsOf(10), times(0.7))
	wantDecision(t, tr.build(report.Live), report.DecisionShip)

	// The variant doubles the calls of a unit, and the latest phase is too young to show it.
	tr = newTrial()
	tr.send("control", 2700, tr.inUnitsOf(3)).send("variant", 5400, tr.inUnitsOf(6), times(0.7)).ramp(0.5).both(3)
	r := tr.build(report.Live)
	if wantDecision(t, r, report.DecisionWait, "make 6 calls each, against 3"); r.Phases == nil {
		t.Error("the phases were not pooled")
	}
}

func TestTheCostOfAnUncachedTokenIsWeightedAsOtherFiguresAre(t *testing.T) {
	uncached := func(c *arms.Call, i int) {
		c.InputTokens, c.CachedTokens = arms.Some(int64(100+i)), arms.Some[int64](0)
	}
	tr := newTrial().send("control", 900, streaming, uncached).send("variant", 100, streaming, uncached).ramp(0.1).both(100, streaming, uncached)
	detail := tally.Pool([]*tally.Tally{tr.Earlier[0].Tally, tr.folder.Tally()}, tr.Experiment.ArmNames()).Arms["control"].Detail
	if got, want := detail.Uncached.X.All(), detail.Prompt.X.All(); got != want {
		t.Errorf("with nothing cached, uncached tokens sum to %v and input tokens to %v", got, want)
	}
}

func TestAfterARampTheOutlookIsAtThePresentSplitAndTraffic(t *testing.T) {
	lastWeek := func(calls int) change {
		return func(c *arms.Call, i int) {
			c.StartedAt = opening.Add(-time.Duration(1+i) * 7 * 24 * time.Hour / time.Duration(calls))
		}
	}
	// The phases weigh 1/(1/19,600 + 1/400) = 392 and 200, as 1,184 calls an arm would.
	ramped := newTrial().send("control", 19_600, lastWeek(19_600)).send("variant", 400, lastWeek(400)).ramp(0.02).both(400).build(report.Live)
	even := newTrial().both(1184).build(report.Live)
	got, want := ramped.Comparisons[0].Outlook, even.Comparisons[0].Outlook
	if ratio := float64(got.AtMost.Calls) / float64(want.AtMost.Calls); ramped.Phases == nil || ratio < 0.5 || ratio > 2 {
		t.Errorf("phases %v need %d more calls, and the same evidence at an even split %d", ramped.Phases, got.AtMost.Calls, want.AtMost.Calls)
	}
	if math.Abs(*got.CallsPerDay / *want.CallsPerDay - 1) > 0.01 {
		t.Errorf("%.0f calls a day, want %.0f", *got.CallsPerDay, *want.CallsPerDay)
	}
}
