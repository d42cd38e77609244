package gate

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// side describes an arm's calls. Their times lie evenly along a lognormal curve,
// around 200 ms to the first token and 2 s in all.
type side struct {
	calls  int
	change func(i int, c *arms.Call)
}

func slower(ttft, total float64) func(int, *arms.Call) {
	return func(_ int, c *arms.Call) { c.TTFT.Value, c.Total.Value = c.TTFT.Value*ttft, c.Total.Value*total }
}

func erring(every int) func(int, *arms.Call) {
	return func(i int, c *arms.Call) {
		if i%every == 0 {
			*c = arms.Call{Arm: c.Arm, Unit: c.Unit, Ending: arms.Error, Total: arms.Some(5.0)}
		}
	}
}

// reportOn returns the report as a client gets it. With rounds above 0, the arms share their units.
func reportOn(t *testing.T, rounds int, sides ...side) *report.Report {
	t.Helper()
	return reportAt(t, report.Input{Look: report.Once}, rounds, sides...)
}

func reportAt(t *testing.T, in report.Input, rounds int, sides ...side) *report.Report {
	t.Helper()
	e, folder := &arms.Experiment{Name: "test"}, tally.NewFolder()
	folder.By = in.By
	folder.KeepPairs()
	for s, side := range sides {
		name := []string{"control", "b", "c"}[s]
		e.Arms = append(e.Arms, arms.Arm{Name: name, Price: &arms.Price{Input: 1, Output: 1}})
		for n := range side.calls * max(rounds, 1) {
			i := n % side.calls
			size := math.Exp(0.2 * distuv.UnitNormal.Quantile((float64(i)+0.5)/float64(side.calls)))
			c := arms.Call{Arm: name, Unit: fmt.Sprint(i), Ending: arms.OK, Streamed: true, TTFT: arms.Some(200 * size), Total: arms.Some(2000 * size)}
			if rounds == 0 {
				c.Unit += name
			}
			if side.change != nil {
				side.change(i, &c)
			}
			c.ID, c.FirstAnswer, c.Noted = fmt.Sprint(name, n), c.TTFT, true
			folder.Add(&c)
		}
	}
	e.SetDefaults()
	var received report.Report
	in.Experiment, in.Tally, in.Segments = e, folder.Tally(), folder.Segments()
	data, err := json.Marshal(report.Build(in))
	if err == nil {
		err = json.Unmarshal(data, &received)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &received
}

func rulesOf(t *testing.T, list string) (rules []arms.Rule) {
	t.Helper()
	for _, text := range strings.FieldsFunc(list, func(r rune) bool { return r == ';' }) {
		rule, err := arms.ParseRule(text)
		if err != nil {
			t.Fatal(err)
		}
		rules = append(rules, rule)
	}
	return rules
}

type verdictCase struct {
	rules string
	code  int
	says  string
}

func expectVerdicts(t *testing.T, r *report.Report, opts Options, cases ...verdictCase) {
	t.Helper()
	for _, c := range cases {
		if got := Evaluate(r, rulesOf(t, c.rules), opts); got.ExitCode() != c.code || !strings.Contains(got.Summary, c.says) {
			t.Errorf("%q: exit %d, %q; want %d, %q", c.rules, got.ExitCode(), got.Summary, c.code, c.says)
		}
	}
}

var plenty = side{calls: 4000}

func TestEachKindOfRuleHoldsBreaksOrWaits(t *testing.T) {
	expectVerdicts(t, reportOn(t, 0, plenty, side{4000, slower(1.05, 1.05)}), Options{},
		verdictCase{"", 0, "Every rule is shown to hold"},
		verdictCase{"ttft.p95 <= +2%", 1, "b breaks ttft.p95 <= +2% against control"},
		verdictCase{"ttft.p95 <= +5%", 3, "more calls an arm"},
		verdictCase{"total.p50 <= +200ms", 0, ""},
		verdictCase{"total.p50 <= +50ms", 1, ""},
		verdictCase{"total.p50 <= +100ms", 3, ""},
		verdictCase{"total.p50 <= 2.2s", 0, ""},
		verdictCase{"total.p50 <= 2.05s", 1, "b breaks total.p50 <= 2.05s: 2.1 s"},
		verdictCase{"unfinished <= +1pp; unfinished <= 1%", 0, ""},
		verdictCase{"unfinished <= 0.01%", 3, "more calls an arm"},
		verdictCase{"ttft.p95 <= +5%; total.p50 <= 1s; output_tokens.p50 <= +1%", 1, "breaks total.p50"},
	)
}

func TestANarrowRuleDoesNotExcuseTheRest(t *testing.T) {
	expectVerdicts(t, reportOn(t, 0, plenty, side{4000, slower(1, 1.3)}), Options{},
		verdictCase{"", 1, "breaks total.p95 <= +10%"},
		verdictCase{"ttft.p95 <= +10%", 1, "breaks total.p95 <= +10%"},
		verdictCase{"total.p95 <= +50%", 1, "breaks total.p50 <= +10%"},
		verdictCase{"total.p95 <= +50%; total.p50 <= +50%", 0, ""},
	)
	expectVerdicts(t, reportOn(t, 0, plenty, side{4000, slower(1.3, 1)}), Options{},
		verdictCase{"ttft.p50 <= +50%", 1, ".p95 <= +10%"},
		verdictCase{"ttft.p95 <= +50%", 1, "breaks ttft.p50 <= +10%"},
		verdictCase{"ttft.p95 <= +50%; ttft.p50 <= +50%", 0, ""},
		verdictCase{"first_answer.p95 <= +50%; first_answer.p50 <= +50%", 0, ""},
	)
	expectVerdicts(t, reportOn(t, 0, plenty, side{4000, erring(50)}), Options{},
		verdictCase{"total.p50 <= +10%", 1, "breaks unfinished <= +0pp"},
		verdictCase{"unfinished <= +5pp", 0, ""},
	)
}

func TestFiftyCallsCannotPassARuleOnP99(t *testing.T) {
	result := Evaluate(reportOn(t, 0, side{calls: 50}, side{calls: 50}), rulesOf(t, "total.p99 <= +10%"), Options{})
	// 0.99^n falls below 2.5% at n = 368.
	if f := result.Findings[0]; result.ExitCode() != 3 || f.High != nil || f.MoreCalls < 368-50 || f.MoreCalls > 500 || !strings.Contains(result.Summary, "needs at least") {
		t.Errorf("exit %d, %+v", result.ExitCode(), f)
	}
}

func TestTheCallsThatAGateAsksForSettleIt(t *testing.T) {
	rules := rulesOf(t, "total.p50 <= +7%")
	for _, in := range []report.Input{{Look: report.Once}, {Look: report.Live}, {Look: report.Replay, Budget: 50_000}} {
		at := func(calls int) *Result {
			return Evaluate(reportAt(t, in, 0, side{calls: calls}, side{calls, slower(1, 1.05)}), rules, Options{})
		}
		forecast := 300 + int(at(300).Findings[0].MoreCalls)
		if fewer, more := at(forecast*2/3), at(forecast*3/2); fewer.Outcome != Undecided || more.Outcome != Pass {
			t.Errorf("look %d: after a forecast of %d calls, a third fewer gave %s and half more %s", in.Look, forecast, fewer.Outcome, more.Outcome)
		}
	}
}

func TestNoDataNeverPasses(t *testing.T) {
	for name, r := range map[string]*report.Report{
		"no candidate calls": reportOn(t, 0, side{calls: 500}, side{}),
		"a few of control's": reportOn(t, 0, side{calls: 3}, side{}),
		"no calls":           reportOn(t, 0, side{}, side{}),
		"only errors":        reportOn(t, 0, side{500, erring(1)}, side{500, erring(1)}),
		"no report":          {},
	} {
		for _, rules := range []string{"", "total.p99 <= 1h", "unfinished <= +100pp", "unfinished <= 100%", "total.typical <= +10%"} {
			if result := Evaluate(r, rulesOf(t, rules), Options{UndecidedPasses: true}); result.ExitCode() == 0 {
				t.Errorf("%s passed %q: %s", name, rules, result.Summary)
			}
		}
	}
	expectVerdicts(t, reportOn(t, 0, plenty, plenty), Options{UndecidedPasses: true},
		verdictCase{"output_tokens.p50 <= +20%", 3, "no call of b has output_tokens"},
		verdictCase{"total.typical <= +10%", 3, "needs the same prompts"},
		verdictCase{"total.p50 <= +0%", 0, "undecided counts as a pass"},
	)
	if Combine(nil, nil).ExitCode() == 0 {
		t.Error("a gate of no arms passed")
	}
}

func TestAnArmAloneTakesOnlyAbsoluteRules(t *testing.T) {
	expectVerdicts(t, reportOn(t, 0, plenty), Options{UndecidedPasses: true},
		verdictCase{"total.p99 <= 8s", 0, ""}, verdictCase{"total.p99 <= 2s", 1, ""}, verdictCase{"", 3, "no arm to compare"})
}

func TestUntrustworthyDataOverrulesABrokenRule(t *testing.T) {
	expectVerdicts(t, reportOn(t, 0, plenty, side{3000, slower(2, 2)}), Options{}, verdictCase{"", 4, "cannot be trusted"})
}

func TestWhatTheReportWithholdsTheGateDoesToo(t *testing.T) {
	r := reportOn(t, 0, plenty, plenty)
	r.Comparisons[0].Withheld = "the clocks differ"
	expectVerdicts(t, r, Options{UndecidedPasses: true}, verdictCase{"", 3, "the clocks differ"}, verdictCase{"total.p50 <= -20%", 1, ""})
	r.Comparisons[0].Incomparable = true
	expectVerdicts(t, r, Options{}, verdictCase{"total.p50 <= -20%", 3, "the clocks differ"})
}

func TestTypicalNeedsTwoRoundsAndACleanTail(t *testing.T) {
	prompts, typical := side{calls: 200}, Options{Statistic: arms.Typical}
	blowingUp := func(every int) side {
		return side{200, func(i int, c *arms.Call) {
			if slower(0.9, 0.9)(i, c); i%every == 0 {
				slower(4, 4)(i, c)
			}
		}}
	}
	expectVerdicts(t, reportOn(t, 1, prompts, prompts), typical, verdictCase{"", 3, "has run twice. It needs at least 200 more calls"})
	expectVerdicts(t, reportOn(t, 2, prompts, prompts), typical, verdictCase{"", 0, ""})
	expectVerdicts(t, reportOn(t, 2, prompts, blowingUp(70)), typical, verdictCase{"", 3, "in the tail: in 6 of 400 pairs"})
	expectVerdicts(t, reportOn(t, 2, prompts, blowingUp(25)), typical, verdictCase{"", 1, "in the tail: in 16 of 400 pairs"})
	expectVerdicts(t, reportOn(t, 2, prompts, side{200, erring(25)}), typical, verdictCase{"total.typical <= +10%; unfinished <= +20pp", 0, ""})
	expectVerdicts(t, reportOn(t, 2, prompts, side{200, slower(3, 1)}), typical, verdictCase{"ttft.typical <= +250%", 0, ""})
}

func TestGuardrailsAreOnlyTheirOwnRulesShownBroken(t *testing.T) {
	r := reportOn(t, 0, plenty, side{4000, slower(1.5, 1)}, side{4000, slower(1, 1.5)})
	broken := Broken(r, rulesOf(t, "ttft.p95 <= +20%; ttft.p50 <= +0%; itl.p50 <= 1ms"))
	if len(broken) != 2 || slices.ContainsFunc(broken, func(f Finding) bool { return f.Arm != "b" }) {
		t.Errorf("%+v", broken)
	}
	expectVerdicts(t, r, Options{Arms: []string{"c"}}, verdictCase{"total.p50 <= +60%; total.p95 <= +60%", 0, ""})
}

func TestAGateAndAnOutlookThatAskTheSameQuestionAgree(t *testing.T) {
	// An arm that is 9% slower is called so once its interval leaves +0% behind.
	r := reportOn(t, 0, side{calls: 150}, side{150, slower(1.09, 1.09)})
	outlook, result := r.Comparisons[0].Outlook, Evaluate(r, rulesOf(t, "ttft.p95 <= +0%"), Options{})
	if each := result.Findings[0].MoreCalls; each < 20 || math.Abs(float64(2*each-outlook.Likely.Calls)) > 1 {
		t.Errorf("the gate needs %d calls in each of two arms, and the outlook %d in all", each, outlook.Likely.Calls)
	}
	for format, shown := range map[string]bool{"text": false, "markdown": false, "json": true} {
		var out strings.Builder
		if err := result.Write(&out, format); err != nil || strings.Contains(out.String(), "A verdict on") != shown {
			t.Errorf("%s, with error %v:\n%s", format, err, &out)
		}
	}
}

// answering gives calls a score, a finish reason and tokens. The variant is a fifth faster, and one in every few of its answers is bad.
func answering(every int, bad func(*arms.Call)) []side {
	good := func(_ int, c *arms.Call) {
		c.Score, c.FinishReason, c.InputTokens, c.OutputTokens = arms.Some(0.9), "stop", arms.Some[int64](100), arms.Some[int64](100)
	}
	return []side{{4000, good}, {4000, func(i int, c *arms.Call) {
		good(i, c)
		if slower(0.8, 0.8)(i, c); i%every == 0 {
			bad(c)
		}
	}}}
}

func TestEveryHarmFailsAGateUntilARuleAllowsIt(t *testing.T) {
	for allowing, bad := range map[string]func(*arms.Call){
		"score >= -15%":       func(c *arms.Call) { c.Score.Value = 0 },
		"cut_off <= +15pp":    func(c *arms.Call) { c.FinishReason = "length" },
		"unanswered <= +15pp": func(c *arms.Call) { c.Flags |= arms.AskedTool },
	} {
		r, subject := reportOn(t, 0, answering(10, bad)...), strings.Fields(allowing)[0]
		expectVerdicts(t, r, Options{},
			verdictCase{"", 1, "b breaks " + subject}, verdictCase{"total.p95 <= +50%", 1, "b breaks " + subject}, verdictCase{allowing, 0, ""},
			verdictCase{strings.Replace(allowing, "15", "10.1", 1), 3, "more calls an arm"}, verdictCase{strings.Replace(allowing, "15", "5", 1), 1, ""})
		if shown := Evaluate(r, rulesOf(t, allowing), Options{}).Shown()[0]; r.Decision != report.DecisionTradeOff ||
			shown.Decision != report.DecisionShip || !strings.HasSuffix(shown.Headline, "within the limits given.") {
			t.Errorf("%s, and with %s: %s", r.Decision, allowing, shown.Headline)
		}
	}
	expectVerdicts(t, reportOn(t, 0, plenty, plenty), Options{UndecidedPasses: true},
		verdictCase{"score >= -2%", 3, "no call of b has a score"}, verdictCase{"cost <= +10%", 3, "b has no price"}, verdictCase{"cut_off <= +1pp", 3, "finish reason"})
}

func TestCostFailsAGateOnlyByARule(t *testing.T) {
	r := reportOn(t, 0, answering(2, func(c *arms.Call) { c.OutputTokens.Value = 300 })...)
	expectVerdicts(t, r, Options{}, verdictCase{"", 0, ""}, verdictCase{"cost <= +10%", 1, "b breaks cost <= +10% against control: +50%"}, verdictCase{"cost <= +60%", 0, ""})
}

func TestScoresMissingFromAnArmCannotPassIt(t *testing.T) {
	sides := answering(2, func(c *arms.Call) { c.Score.Known = false })
	sides[0].change = func(i int, c *arms.Call) { c.Score = arms.Some(0.8 + 0.2*float64(i%2)) }
	expectVerdicts(t, reportOn(t, 0, sides...), Options{UndecidedPasses: true}, verdictCase{"", 3, "only 50% of its finished calls have a score"})
	expectVerdicts(t, reportOn(t, 0, sides...), Options{}, verdictCase{"score >= -2%", 3, "score the same share"}, verdictCase{"score >= -20%", 0, ""})
}

func TestABrokenReportExitsWith4(t *testing.T) {
	expectVerdicts(t, reportOn(t, 0, side{500, erring(3)}, side{500, erring(3)}), Options{UndecidedPasses: true}, verdictCase{"", 4, "33.4% of calls fail"})
	stale := reportAt(t, report.Input{Freshness: report.Freshness{Stale: true}}, 0, plenty, plenty)
	expectVerdicts(t, stale, Options{}, verdictCase{"", 4, "no call has been stored"})
}

func TestAGateByTagFailsOnAnySegment(t *testing.T) {
	inRegions := func(factor float64) side {
		return side{4000, func(i int, c *arms.Call) {
			if c.Tags = map[string]string{"region": "us"}; i%30 == 0 {
				c.Tags["region"] = "eu"
				slower(1, factor)(i, c)
			}
		}}
	}
	expectVerdicts(t, reportAt(t, report.Input{Look: report.Once, By: "regoin"}, 0, inRegions(1), inRegions(1.3)), Options{UndecidedPasses: true},
		verdictCase{"", 3, "no call has the tag regoin"})
	byRegion := report.Input{Look: report.Once, By: "region"}
	expectVerdicts(t, reportOn(t, 0, inRegions(1), inRegions(1.3)), Options{}, verdictCase{"", 0, ""})
	expectVerdicts(t, reportAt(t, byRegion, 0, inRegions(1), inRegions(1)), Options{}, verdictCase{"", 0, ""})
	expectVerdicts(t, reportAt(t, byRegion, 0, inRegions(1), inRegions(1.3)), Options{},
		verdictCase{"", 1, "Where region=eu, b breaks total.p"},
		verdictCase{"total.p50 <= +50%; total.p95 <= +80%", 0, ""},
		verdictCase{"total.p50 <= 2.3s; total.p95 <= +80%", 1, "Where region=eu, b breaks total.p50 <= 2.3s"})
}

func TestTheReportBesideAGateNeverContradictsIt(t *testing.T) {
	agreeing := map[int][]report.Decision{
		0: {report.DecisionShip, report.DecisionEither}, 1: {report.DecisionReject, report.DecisionTradeOff}, 3: {report.DecisionWait}, 4: {report.DecisionBroken},
	}
	for _, variant := range []side{plenty, {3000, nil}, {4000, slower(0.8, 1)}, {4000, slower(0.8, 1.5)}, {4000, slower(1.1, 1)}, {4000, slower(1.3, 1)}, {4000, erring(50)}} {
		for _, rounds := range []int{0, 1} {
			r := reportOn(t, rounds, plenty, variant)
			for _, rules := range []string{"", "ttft.p95 <= -30%", "total.p99 <= 1s", "ttft.p50 <= +0%", "total.typical <= +70%", "ttft.p95 <= +50%; ttft.p50 <= +50%; unfinished <= +5pp"} {
				result := Evaluate(r, rulesOf(t, rules), Options{})
				if shown := result.Shown()[0]; !slices.Contains(agreeing[result.ExitCode()], shown.Decision) || strings.Contains(shown.Headline, ": .") {
					t.Errorf("%q: exit %d beside %q", rules, result.ExitCode(), shown.Headline)
				}
			}
		}
	}
}

func TestTheTableCountsWhatIsNeededAsTheSentenceDoes(t *testing.T) {
	r := reportOn(t, 0, plenty, side{4000, slower(1.05, 1.05)})
	for i := range r.Arms {
		r.Arms[i].Calls *= 3
	}
	for rule, want := range map[string]string{"ttft.p95 <= +5%": "more turns", "unfinished <= 0.01%": "more calls"} {
		result := Evaluate(r, rulesOf(t, rule), Options{})
		if cell := result.Table().Rows[0].Cells[3].Text; !strings.Contains(cell, want) || !strings.Contains(result.Summary, want) {
			t.Errorf("%s: the table has %q, and the summary %q", rule, cell, result.Summary)
		}
	}
}
