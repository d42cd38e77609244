package report_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

func scoring(points float64) change     { return func(c *arms.Call, _ int) { c.Score = arms.Some(points) } }
func stopping(reason string) change     { return func(c *arms.Call, _ int) { c.FinishReason = reason } }
func askingForTool(c *arms.Call, _ int) { c.Flags |= arms.AskedTool }
func unscored(c *arms.Call, _ int)      { c.Score.Known = false }

func failingWith(status int64) change {
	return func(c *arms.Call, _ int) { c.Ending, c.Status = arms.Error, arms.Some(status) }
}

// usual makes calls of exactly 2 s, which stop by themselves and score 0.9 on average.
var usual = []change{taking(2000), stopping("stop"), scoring(1), every(10, scoring(0))}

func against(changes ...change) *trial {
	return newTrial().send("control", 3000, usual...).send("variant", 3000, slices.Concat(usual, changes)...)
}

func TestTheFirstSentenceSaysWhatToDo(t *testing.T) {
	const gain = "its answers finish 40% sooner at p95"
	for headline, c := range map[string]struct {
		trial    *trial
		decision report.Decision
		harms    string
	}{
		"Ship variant: " + gain + ", and nothing else is shown to be worse.": {against(times(0.6)), report.DecisionShip, ""},
		"Ship variant: " + gain + ", though 1.7% of its answers are cut off (0% in control).": {
			against(times(0.6), every(60, stopping("length"))), report.DecisionShip, ""},
		"Ship variant or keep control: its total time p95 is within 10% of control's, and nothing else is shown to be worse.": {against(), report.DecisionEither, ""},
		"Weigh the trade-off in variant: " + gain + ", but it scores 0.5 (0.9 in control).": {
			against(times(0.6), every(2, scoring(0))), report.DecisionTradeOff, "score"},
		"Weigh the trade-off in variant: " + gain + ", but 25% of its answers are cut off (0% in control), and 10% of its turns end without an answer (0% in control).": {
			against(times(0.6), every(4, stopping("length")), every(10, askingForTool)), report.DecisionTradeOff, "cut_off unanswered"},
		"Reject variant: it scores 0.5 (0.9 in control).":                        {against(every(2, scoring(0))), report.DecisionReject, "score"},
		"Reject variant: its answers finish 50% later at p95.":                   {against(times(1.5)), report.DecisionReject, "total.p95 total.p50"},
		"Reject variant: it leaves 10% of its calls unfinished (0% in control).": {against(every(10, failingWith(500))), report.DecisionReject, "unfinished"},
		"Wait on variant: there is not enough evidence to tell it from control.": {newTrial().both(100), report.DecisionWait, ""},
		"Wait on variant: " + gain + ", but only 50% of its finished calls have a score, against 100% in control, and the missing ones may be its worst.": {
			against(times(0.6), every(2, unscored), every(3, when(func(c *arms.Call, _ int) bool { return c.Score.Known }, scoring(0.8)))), report.DecisionWait, ""},
		"Fix the errors first: 50% of calls fail, and no arm is spared; the commonest cause is status 401.": {
			newTrial().both(300, every(2, failingWith(401)), every(10, failingWith(500))), report.DecisionBroken, ""},
	} {
		r := c.trial.build(report.Live)
		var harms []string
		for _, harm := range r.Comparisons[0].Harms {
			harms = append(harms, harm.Measure)
		}
		if wantDecision(t, r, c.decision); r.Headline != headline || strings.Join(harms, " ") != c.harms {
			t.Errorf("got  %s\nwant %s\nwith harms %q, want %q", r.Headline, headline, harms, c.harms)
		}
	}
}

func TestAHarmGivesItsIntervalAndLimit(t *testing.T) {
	h := against(every(2, scoring(0))).build(report.Live).Comparisons[0].Harms[0]
	if math.Abs(*h.Value-0.5/0.9) > 1e-9 || *h.Low > *h.Value || *h.High > 0.65 || h.Limit != 0.98 || h.Rule.String() != "score >= -2%" {
		t.Errorf("%+v, %g (%g to %g)", h, *h.Value, *h.Low, *h.High)
	}
}

func TestScoresAroundZeroCanStillDoHarm(t *testing.T) {
	thumbs := func(down int) []change { return []change{taking(2000), scoring(-1), every(down, scoring(1))} }
	wantDecision(t, newTrial().send("control", 3000, thumbs(2)...).send("variant", 3000, thumbs(4)...).build(report.Live), report.DecisionReject, "it scores -0.5 (0 in control)")
	wantDecision(t, newTrial().send("control", 3000, thumbs(4)...).send("variant", 3000, thumbs(3)...).build(report.Live), report.DecisionEither)
}

func TestCostIsToldAndQualityIsNotAssumed(t *testing.T) {
	tokens := func(c *arms.Call, _ int) {
		c.InputTokens, c.OutputTokens = arms.Some[int64](1000), arms.Some[int64](100)
	}
	priced := func(price float64) *trial {
		tr := newTrial().send("control", 2000, tokens).send("variant", 2000, tokens, times(0.5))
		tr.Experiment.Arms[0].Price, tr.Experiment.Arms[1].Price = &arms.Price{Input: 1, Output: 1}, &arms.Price{Input: price, Output: price}
		return tr
	}
	wantDecision(t, priced(3).build(report.Live), report.DecisionShip, ", though it costs 200% more.", "Quality was not measured.")
	wantDecision(t, priced(0.5).build(report.Live), report.DecisionShip, "It costs 50% less.")

	guarded := priced(3)
	guarded.Experiment.Guardrails = []arms.Rule{{Subject: arms.MeanCost, Bound: arms.Ratio, Limit: 1.1}}
	wantDecision(t, guarded.build(report.Live), report.DecisionTradeOff, "but it costs 200% more.")
}

func TestTwentyArmsNameTheBestAndTheHarmfulAndCountTheRest(t *testing.T) {
	changes := map[string][]change{
		"variant": {times(0.8)}, "quick": {times(0.5)}, "terse": {times(0.4), every(2, scoring(0))}, "slow": {times(2)}, "flaky": {every(5, failingWith(500))},
	}
	names := []string{"quick", "terse", "slow", "flaky"}
	for len(names) < arms.MaxArms-2 {
		names = append(names, fmt.Sprint("v", len(names)))
	}
	tr := newTrial(names...)
	for _, name := range tr.Experiment.ArmNames() {
		tr.send(name, 600, slices.Concat(usual, changes[name])...)
	}
	r := tr.build(report.Live)
	wantDecision(t, r, report.DecisionShip, "Ship quick: its answers finish 50% sooner at p95",
		"Reject slow (total time p95 +100%) and flaky (unfinished +20 pp). A gain comes with a harm in terse (score -44%). "+
			"Of the rest, variant could also ship and 14 arms do as well as control.")
	if got := fmt.Sprint(r.Ranking[:3], r.Ranking[17:]); got != "[quick variant terse] [flaky slow]" {
		t.Errorf("ranking: %s", got)
	}
}

func TestManyArmsWithNoWinnerSayToKeepControlOrWait(t *testing.T) {
	build := func(calls int, changes ...change) *report.Report {
		return newTrial("c").send("control", calls).send("variant", calls, changes...).send("c", calls, times(3)).build(report.Live)
	}
	wantDecision(t, build(600, times(2)), report.DecisionReject, "Keep control: every other arm is worse. Reject c (")
	wantDecision(t, build(600), report.DecisionWait, "Wait: no arm is yet shown to be a gain on control. Reject c (", "variant must wait for evidence.")
}

func TestStaleDataIsBrokenAndSaysHowOldItIs(t *testing.T) {
	tr := against(times(0.5))
	tr.Freshness = report.Freshness{AsOf: opening, Stale: true, Cause: "Postgres is read-only"}
	wantDecision(t, tr.build(report.Live), report.DecisionBroken, "2027-01-04 00:00 UTC, because Postgres is read-only.")
}

func TestEveryFailingArmIsNamed(t *testing.T) {
	r := newTrial("erring").send("control", 3000).send("variant", 3000, timeoutAt(3500)).send("erring", 3000, every(5, failingWith(500))).build(report.Live)
	wantText(t, r.SRM.Finding, "erring leaves 20% of its calls unfinished (600 failed)", "variant leaves 13", "timed out)")
	wantDecision(t, r, report.DecisionReject, "erring (unfinished +20 pp)", "variant (")
	if r.SRM.Arm != "erring" || !slices.Equal(r.SRM.Others, []string{"variant"}) {
		t.Errorf("%s and %v", r.SRM.Arm, r.SRM.Others)
	}
}

func TestNoForecastIsMadeWhereMoreCallsCannotHelp(t *testing.T) {
	r := newTrial().send("control", 3000, every(25, failingWith(429))).send("variant", 3000, times(1.2)).build(report.Live)
	if o := r.Comparisons[0].Outlook; o == nil || o.Obstacle != "missing" || o.Arm != "control" || o.Likely != nil {
		t.Errorf("%s\n%+v", r.Summary, o)
	}
}

func TestOutcomesThatBothArmsReportRarelyHurtNeither(t *testing.T) {
	outcome := every(4, func(c *arms.Call, _ int) { c.E2E, c.Score = arms.Some(c.Total.Value+100), arms.Some(1.0) })
	tr := newTrial().send("control", 6000, outcome).send("variant", 6000, times(0.6), outcome)
	tr.Experiment.Primary = arms.Measure{Metric: arms.E2E, Statistic: arms.P95}
	wantDecision(t, tr.build(report.Live), report.DecisionShip, "its end-to-end wait is")
}

func TestAControlThatLostItsSlowestCallsDoesNotMakeAnEqualArmSlower(t *testing.T) {
	tr := newTrial().send("control", 1500, unnoted, over(2600, vanish)).send("variant", 1500, unnoted)
	tr.Experiment.Observational = true
	wantDecision(t, tr.build(report.Once), report.DecisionWait, "ceiling of about 2.6 s")
	tr = newTrial().send("control", 1500, unnoted, over(2600, vanish)).send("variant", 1500, unnoted, times(2))
	tr.Experiment.Observational = true
	wantDecision(t, tr.build(report.Once), report.DecisionReject)
}

func TestAColdCacheIsBlamedOnlyForTheGapThatItExplains(t *testing.T) {
	build := func(ownDelay float64) *report.Report {
		cached := func(missEvery int, delay float64) change {
			return func(c *arms.Call, i int) {
				c.InputTokens, c.CachedTokens, c.TTFT = arms.Some[int64](5000), arms.Some[int64](5000), arms.Some(delay+c.Total.Value/10)
				if i%missEvery == 0 {
					c.CachedTokens.Value, c.TTFT.Value = 0, c.TTFT.Value+800
				}
				c.Total.Value += c.TTFT.Value
			}
		}
		tr := newTrial().send("control", 9500, cached(50, 0)).send("variant", 500, cached(2, ownDelay))
		tr.Experiment.Interface, tr.Experiment.Arms[0].Weight, tr.Experiment.Arms[1].Weight = arms.Streaming, new(95.0), new(5.0)
		return tr.build(report.Live)
	}
	wantDecision(t, build(0), report.DecisionReject, "colder prompt cache explains the gap, so ramp it up or warm its cache")
	if r := build(2000); r.Comparisons[0].ColdCache != nil || r.Decision != report.DecisionReject {
		t.Error(r.Summary)
	}
}

func TestHarmInOneSegmentIsInTheSummary(t *testing.T) {
	tr := newTrial()
	tr.By, tr.folder.By = "region", "region"
	region := func(c *arms.Call, i int) { c.Tags = map[string]string{"region": either(i%40 == 1, "eu", "us")} }
	tr.send("control", 8000, append(usual, region)...).
		send("variant", 8000, append(usual, region, times(0.5), when(func(_ *arms.Call, i int) bool { return i%40 == 1 }, times(4)))...)
	tr.Segments = tr.folder.Segments()
	r := tr.build(report.Live)
	wantDecision(t, r, report.DecisionShip, "But variant does harm where region is eu.")
	if eu := r.Breakdown.Segments[1]; eu.Arms[1].Decision != report.DecisionReject {
		t.Errorf("%s: %s", eu.Value, eu.Report.Summary)
	}
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
