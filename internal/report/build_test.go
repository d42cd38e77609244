package report_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

func TestAPercentileAmongTimeoutsIsMoreThanTheTimeout(t *testing.T) {
	r := newTrial().send("control", 90, taking(100)).send("control", 10, taking(5000), ending(arms.Timeout)).build(report.Once)
	total := r.Arms[0].Metrics[arms.Total]
	p90, p95 := total[arms.P90], total[arms.P95]
	if !is(p90.Value, 100) || p95.Value != nil || p95.High != nil || !is(p95.MoreThan, 5000) || !is(p95.FinishedOnly, 100) {
		got, _ := json.Marshal(total)
		t.Errorf("want p90 100, and p95 more than 5000 where finished calls give 100; got %s", got)
	}
	curve := r.Arms[0].Curves[arms.Total]
	if got := fmt.Sprint(curve); got != "{[{100 0.9} {5000 0.9}] [{100 1}]}" {
		t.Errorf("curves = %s", got)
	}
}

func TestVerdictsFollowTheGap(t *testing.T) {
	for factor, want := range map[float64]struct {
		verdict report.Verdict
		summary string
	}{
		0.7:  {report.Faster, "Ship variant: its answers finish 29% sooner at p95, and nothing else is shown to be worse. Total time p95 is 3."},
		1:    {report.Same, "Ship variant or keep control: its total time p95 is within 10% of control's"},
		1.02: {report.Same, "Ship variant or keep control"},
		1.3:  {report.Slower, "Reject variant: its answers finish "},
	} {
		r := newTrial().send("control", 20_000).send("variant", 20_000, times(factor)).build(report.Live)
		wantOutcome(t, r, want.verdict, report.Healthy)
		wantText(t, r.Summary, want.summary)
		if gap := r.Comparisons[0].Metrics[arms.Total][arms.P95]; *gap.Low > factor || *gap.High < factor {
			t.Errorf("the ratio's limits %g to %g miss %g", *gap.Low, *gap.High, factor)
		}
		if len(r.Notes) > 0 {
			t.Errorf("a clean experiment has notes: %v", r.Notes)
		}
	}
}

func TestIntervalsWidenWithLooksAndArms(t *testing.T) {
	width := func(r *report.Report) float64 {
		gap := r.Comparisons[0].Metrics[arms.Total][arms.P50]
		return *gap.High / *gap.Low
	}
	once, live := width(newTrial().both(2000).build(report.Once)), width(newTrial().both(2000).build(report.Live))
	fourArms := width(newTrial("c", "d").both(2000).send("c", 2000).send("d", 2000).build(report.Once))
	if !(once < fourArms && fourArms < live) {
		t.Errorf("widths: once %.3f, four arms %.3f, live %.3f", once, fourArms, live)
	}
}

func TestSharedUnitsNarrowTheInterval(t *testing.T) {
	byPrompt := func(c *arms.Call, i int) {
		c.Unit, c.Total.Value = fmt.Sprint("prompt", i), float64(1000+10*i)*(1+c.Total.Value/1e5)
	}
	apart, paired := newTrial(), newTrial()
	paired.folder.KeepPairs()
	for tr, want := range map[*trial]report.Verdict{apart: report.Undecided, paired: report.Slower} {
		tr.Experiment.Primary, tr.Experiment.Margin = arms.Measure{Metric: arms.Total, Statistic: arms.P50}, 0.01
		wantOutcome(t, tr.send("control", 400, byPrompt).send("variant", 400, byPrompt, times(1.06)).build(report.Once), want, report.Healthy)
	}
}

func TestAVerdictOnTheFirstTokenMentionsAChangeInTotalTime(t *testing.T) {
	tr := newTrial()
	tr.Experiment.Interface = arms.Streaming
	r := tr.send("control", 1000, taking(2000), streaming).send("variant", 1000, taking(2000), streaming, times(0.6)).build(report.Live)
	wantOutcome(t, r, report.Same, report.Healthy)
	wantText(t, r.Summary, "Ship variant or keep control", "Its answers finish 40% sooner at p95.")
}

func TestTooFewCallsSayHowManyAreNeeded(t *testing.T) {
	needed := func(look report.Look) int64 {
		p := newTrial().both(50).build(look).Arms[1].Metrics[arms.Total][arms.P99]
		if p.High != nil {
			t.Errorf("p99 of 50 calls has the upper limit %g", *p.High)
		}
		return p.CallsNeeded
	}
	once, live := needed(report.Once), needed(report.Live)
	if once < 368 || once > 450 || live < 2*368 {
		t.Errorf("calls needed: %d for a file, %d live", once, live)
	}
	for look, calls := range map[report.Look]int64{report.Once: once, report.Live: live} {
		if p := newTrial().both(int(calls * 5 / 4)).build(look).Arms[1].Metrics[arms.Total][arms.P99]; p.High == nil {
			t.Errorf("a quarter more than %d calls still give no upper limit", calls)
		}
	}
}

func TestAnArmThatHangsIsNeverFaster(t *testing.T) {
	silent := func(c *arms.Call, _ int) { c.TTFT, c.FirstAnswer = arms.Maybe[float64]{}, arms.Maybe[float64]{} }
	for name, hang := range map[string]change{
		"with a first-token deadline": func(c *arms.Call, _ int) {
			c.Ending, c.Deadline, c.Total, c.Timeout = arms.Timeout, arms.FirstTokenDeadline, arms.Some(3000.0), arms.Some(600_000.0)
		},
		"while the calls still run": func(c *arms.Call, i int) { c.Ending, c.Total = arms.Running, arms.Some(float64(3000-i)*100) },
	} {
		r := newTrial().send("control", 3000, streaming).send("variant", 3000, times(0.85), streaming, every(10, silent, hang)).build(report.Live)
		for _, metric := range []arms.Metric{arms.TTFT, arms.FirstAnswer, arms.Total} {
			if gap := r.Comparisons[0].Metrics[metric][arms.P95]; gap.Verdict != report.Slower || *gap.FinishedOnly > 0.95 {
				t.Errorf("%s: %s p95 is %s, and %.2f on finished calls; want slower, and a gain", name, metric, gap.Verdict, *gap.FinishedOnly)
			}
		}
	}
}

func TestThePrimaryMeasureIsOneThatTheDataHas(t *testing.T) {
	reasoning := func(c *arms.Call, _ int) { c.FirstAnswer.Value += 100 }
	tokenOnly := func(c *arms.Call, _ int) { c.FirstAnswer, c.Source = arms.Maybe[float64]{}, arms.FromFile }
	for _, c := range []struct {
		changes  []change
		want     string
		fallback bool
	}{
		{[]change{streaming, reasoning}, "first_answer.p95", false},
		{[]change{streaming}, "ttft.p95", false},
		{[]change{streaming, tokenOnly, timeoutAt(5000)}, "ttft.p95", true},
		{[]change{timeoutAt(5000)}, "total.p95", true},
	} {
		tr := newTrial()
		tr.Experiment.Interface = arms.Streaming
		r := tr.both(500, c.changes...).build(report.Live)
		if note := noteOn(r, "primary_fallback"); r.Primary.String() != c.want || (note != "") != c.fallback {
			t.Errorf("primary %s with the note %q, want %s", r.Primary, note, c.want)
		}
	}
}

func TestThinOrOddDataGetsNoConfidentVerdict(t *testing.T) {
	oneUser := func(c *arms.Call, _ int) { c.Unit = c.Arm }
	for name, tr := range map[string]*trial{
		"no calls":         newTrial(),
		"one call":         newTrial().send("variant", 1),
		"one call each":    newTrial().send("control", 1, taking(9000)).send("variant", 1, taking(1)),
		"a few equal":      newTrial().both(8, taking(100)),
		"all timeouts":     newTrial().both(1000, taking(5000), ending(arms.Timeout)),
		"all errors":       newTrial().both(1000, ending(arms.Error)),
		"all running":      newTrial().both(1000, ending(arms.Running)),
		"zeros":            newTrial().both(1000, taking(0)),
		"an empty arm":     newTrial().send("control", 1000),
		"an empty control": newTrial().send("variant", 1000),
		"one user each":    newTrial().send("control", 1000, oneUser).send("variant", 1000, oneUser, times(2)),
	} {
		for _, look := range []report.Look{report.Live, report.Once, report.Replay} {
			r := tr.build(look)
			if _, err := json.Marshal(r); err != nil || r.Summary == "" {
				t.Errorf("%s: summary %q, error %v", name, r.Summary, err)
			}
			if v := r.Comparisons[0].Verdict; v != report.Undecided && v != report.Untrustworthy {
				t.Errorf("%s is called %s", name, v)
			}
		}
	}
	wantOutcome(t, newTrial().both(1000, taking(100)).build(report.Live), report.Same, report.Healthy)
}

func TestAnyCallsGiveAReportWithOrderedLimits(t *testing.T) {
	timing := rapid.SampledFrom([]arms.Maybe[float64]{{}, arms.Some(0.0), arms.Some(0.001), arms.Some(100.0), arms.Some(101.0), arms.Some(5000.0), arms.Some(arms.MaxCallMs)})
	rapid.Check(t, func(t *rapid.T) {
		tr := newTrial("third")
		tr.Experiment.Primary.Metric, tr.Experiment.Primary.Statistic = rapid.SampledFrom(arms.Metrics).Draw(t, "metric"), rapid.SampledFrom([]arms.Statistic{arms.P50, arms.P99, arms.Typical}).Draw(t, "statistic")
		tr.Experiment.Arms[rapid.IntRange(0, 2).Draw(t, "weighted")].Weight = new(rapid.SampledFrom([]float64{0, 1, 99}).Draw(t, "weight"))
		tr.folder.KeepPairs()
		for range rapid.IntRange(0, 8).Draw(t, "runs") {
			like := arms.Call{
				Arm: rapid.SampledFrom(tr.Experiment.ArmNames()).Draw(t, "arm"), Ending: rapid.SampledFrom(append([]arms.Ending{arms.OK, arms.Running}, arms.Endings...)).Draw(t, "ending"),
				TTFT: timing.Draw(t, "ttft"), FirstAnswer: timing.Draw(t, "answer"), Total: timing.Draw(t, "total"), E2E: timing.Draw(t, "e2e"), Timeout: timing.Draw(t, "timeout"),
				Deadline: rapid.SampledFrom(arms.Deadlines).Draw(t, "deadline"), Source: rapid.SampledFrom([]arms.Source{arms.FromProxy, arms.FromApp}).Draw(t, "source"),
				Streamed: rapid.Bool().Draw(t, "streamed"), Noted: rapid.Bool().Draw(t, "noted"), Attempt: rapid.IntRange(0, 4).Draw(t, "attempt") / 4,
			}
			units := rapid.SampledFrom([]int{1, 7, 500}).Draw(t, "units")
			tr.send(like.Arm, rapid.SampledFrom([]int{1, 30, 500}).Draw(t, "calls"), func(c *arms.Call, i int) { *c, c.Unit = like, fmt.Sprint(i%units) })
		}
		r := tr.build(report.Look(rapid.IntRange(0, 2).Draw(t, "look")))
		if _, err := json.Marshal(r); err != nil {
			t.Fatal(err)
		}
		for _, arm := range r.Arms {
			for metric, percentiles := range arm.Metrics {
				for statistic, p := range percentiles {
					if p.Value != nil && (p.Low != nil && *p.Low > *p.Value || p.High != nil && *p.High < *p.Value) || p.Value == nil && p.High != nil {
						t.Fatalf("%s %s.%s lies outside its limits", arm.Name, metric, statistic)
					}
				}
			}
		}
	})
}

func benchmarkBuild(b *testing.B, calls, copies int) {
	tr := newTrial().both(calls, streaming, timeoutAt(8000), func(c *arms.Call, i int) {
		c.ITL, c.Stall, c.E2E = arms.Some(c.Total.Value/100), arms.Some(c.Total.Value/20), arms.Some(c.Total.Value+200)
		c.InputTokens, c.OutputTokens = arms.Some(int64(200+i%4000)), arms.Some(int64(c.Total.Value/10))
	})
	tr.Tally = tally.New()
	for name, arm := range tr.folder.Tally().Arms {
		for range copies {
			tr.Tally.Arm(name).Merge(arm)
			tr.Tally.Units[name] += int64(calls)
		}
		stored, _ := tr.Tally.Arms[name].MarshalBinary()
		if err := tr.Tally.Arms[name].UnmarshalBinary(stored); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		report.Build(tr.Input)
	}
}

func BenchmarkBuildOn200Calls(b *testing.B)        { benchmarkBuild(b, 100, 1) }
func BenchmarkBuildOn4000Calls(b *testing.B)       { benchmarkBuild(b, 2000, 1) }
func BenchmarkBuildOnTenMillionCalls(b *testing.B) { benchmarkBuild(b, 250_000, 20) }
