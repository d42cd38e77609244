package report

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

func partsOf(split *Split) map[Cause]Part {
	parts := map[Cause]Part{}
	for _, part := range split.Parts {
		parts[part.Cause] = part
	}
	return parts
}

func findingOn(why Why, topic Topic) string {
	for _, finding := range why.Findings {
		if finding.Topic == topic {
			return finding.Text
		}
	}
	return ""
}

func TestTheSplitAndTheProfileMatchArithmetic(t *testing.T) {
	r := newChatApp(1, 1, func(c *chat) {
		c.wait, c.input, c.output, c.perToken, c.CachedTokens = 400, 1000, 201, 20, arms.Some[int64](0)
		if c.variant {
			c.wait, c.output, c.perToken, c.CachedTokens = 500, 101, 25, arms.Some[int64](800)
		}
	}).run(100).report(Once)
	why, profile := r.Comparisons[0].Why, r.Arms[1].Profile
	parts := partsOf(why.Split)
	for name, figures := range map[string][2]float64{
		"gap":     {why.Split.Gap, (500 + 100*25) - (400 + 200*20)},
		"waiting": {parts[CauseWaiting].Value, 500 - 400},
		"length":  {parts[CauseLength].Value, (100 - 200) * (20 + 25) / 2.0},
		"speed":   {parts[CauseSpeed].Value, (25 - 20) * (100 + 200) / 2.0},
		"pace":    {*profile.TokensPerSecond, 40},
		"cached":  {*profile.CachedShare, 0.8},
		"cost":    {*profile.Cost, (200*2 + 800*0.5 + 101*10) / 1e6},
		"ratio":   {*why.CostRatio, (200*2 + 800*0.5 + 101*10) / (1000*2 + 201*10.0)},
	} {
		if math.Abs(figures[0]-figures[1]) > 1e-9 {
			t.Errorf("%s = %g, want %g", name, figures[0], figures[1])
		}
	}
	if f := why.Findings[0]; *f.InArm != 3000 || *f.InControl != 4400 || !slices.Equal(f.Names, []string{"length", "speed", "waiting"}) {
		t.Errorf("the first finding is %+v", f)
	}
	for _, part := range []string{"1.4 s less in variant", "(101 tokens against 201) saves 2.25 s", "(25 ms a token against 20 ms) adds 750 ms", "later first token adds 100 ms"} {
		if text := findingOn(why, TopicSplit); !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func TestTokensWrittenToACacheHaveTheirOwnPrice(t *testing.T) {
	// Every other call writes 10,000 of its 12,000 input tokens, and the rest read them.
	var app *chatApp
	app = newChatApp(1, 1, func(c *chat) {
		if c.input, c.output = 12_000, 100; app.made%2 == 0 {
			c.CacheWriteTokens = arms.Some[int64](10_000)
		} else {
			c.CachedTokens = arms.Some[int64](10_000)
		}
	})
	in := app.run(100).input()
	in.Experiment.Arms[0].Price = &arms.Price{Input: 3, Output: 15, Cached: new(0.3)}
	in.Experiment.Arms[1].Price = &arms.Price{Input: 3, Output: 15, Cached: new(0.3), CacheWrite: new(3.75)}
	for i, write := range []float64{3, 3.75} {
		if got, want := *Build(in).Arms[i].Profile.Cost, (2000*3+5000*0.3+5000*write+100*15)/1e6; math.Abs(got-want) > 1e-12 {
			t.Errorf("writing at %g, a call costs %g, want %g", write, got, want)
		}
	}
}

func TestAFindingCarriesItsFigures(t *testing.T) {
	findings := newChatApp(1, 1, func(c *chat) {
		c.input = float64(1000 + 1000*c.random.IntN(2))
		if c.variant {
			c.input += 2000
		}
		c.wait = c.input / 4
	}).run(2000).report(Once).Comparisons[0].Why.Findings
	f := findings[slices.IndexFunc(findings, func(f Finding) bool { return f.Topic == TopicPrompt })]
	if !f.Differs || math.Abs(*f.InArm-3500) > 40 || math.Abs(*f.InControl-1500) > 40 || math.Abs(*f.Slope-250) > 1e-6 || math.Abs(*f.Effect-500) > 15 {
		t.Errorf("%g tokens against %g, at %g ms a thousand, add %g ms", *f.InArm, *f.InControl, *f.Slope, *f.Effect)
	}
}

func TestThePartsAddUpWhateverTheCallsLack(t *testing.T) {
	for seed, lacks := range []struct{ stream, tokens float64 }{{0, 0}, {0.3, 0}, {0.7, 0}, {1, 0}, {0, 0.05}, {0, 1}, {0.3, 0.5}, {1, 0.05}} {
		app := newChatApp(seed, 3, func(c *chat) {
			c.Streamed = c.random.Float64() >= lacks.stream
			if c.variant {
				c.wait, c.output, c.perToken = c.wait*1.3, c.output*0.8, 23
			}
		})
		var gap float64
		app.record = func(c *arms.Call) {
			c.OutputTokens.Known = app.random.Float64() >= lacks.tokens
			gap += map[string]float64{"variant": 1, "control": -1}[c.Arm] * c.Total.Value / 300
			app.folder.Add(c)
		}
		split := app.run(300).report(Once).Comparisons[0].Why.Split
		if split == nil {
			if lacks.stream < 0.5 || lacks.stream == 1 {
				t.Errorf("%+v: no split", lacks)
			}
			continue
		}
		var sum float64
		for _, part := range split.Parts {
			sum += part.Value
		}
		if math.Abs(sum-gap) > 0.001 || math.Abs(split.Gap-gap) > 0.001 {
			t.Errorf("%+v: the parts come to %g and the gap is %g, but the means differ by %g", lacks, sum, split.Gap, gap)
		}
	}
}

func TestCallsThatAreNotStreamedStillShowWhatLengthCosts(t *testing.T) {
	r := newChatApp(1, 1, func(c *chat) {
		c.Streamed, c.output = false, 100+200*c.random.Float64()
		if c.variant {
			c.wait, c.output = c.wait+300, c.output-50
		}
	}).run(5000).report(Once)
	parts := partsOf(r.Comparisons[0].Why.Split)
	if length, other := parts[CauseLength].Value, parts[CauseOther].Value; math.Abs(length+50*20) > 60 || math.Abs(other-300) > 15 {
		t.Errorf("length %g and other %g, want about -1000 and 300", length, other)
	}
}

func TestTheSplitShowsWhatTimeoutsHide(t *testing.T) {
	why := newChatApp(1, 1, func(c *chat) {
		if c.deadline = 30e3; c.variant && c.hardness > 1.28 {
			c.perToken *= 10
		}
	}).run(3000).report(Once).Comparisons[0].Why
	finished := why.Split.Gap - partsOf(why.Split)[CauseUnfinished].Value
	if text := findingOn(why, TopicSplit); finished >= 0 || why.Split.Gap <= 0 || !regexp.MustCompile(`^Counting unfinished calls.* more in variant .* Finished calls alone.* less`).MatchString(text) {
		t.Errorf("the gap is %g over finished calls and %g over all: %s", finished, why.Split.Gap, text)
	}
}

func TestGivingUpEarlyDoesNotMakeAnArmLookQuick(t *testing.T) {
	app := newChatApp(1, 1, nil)
	app.record = func(c *arms.Call) {
		if c.Arm == "variant" && app.made%3 == 0 {
			c.Ending, c.Total = arms.Abandoned, c.TTFT
		}
		app.folder.Add(c)
	}
	if part, ok := partsOf(app.run(600).report(Once).Comparisons[0].Why.Split)[CauseUnfinished]; ok {
		t.Errorf("calls abandoned at their first token move the mean by %g", part.Value)
	}
}

func TestLosingTheLongPromptsIsNotCreditedAsAShorterPrompt(t *testing.T) {
	app := newChatApp(1, 1, func(c *chat) { c.wait += c.input * 0.2 })
	var longest int64
	app.record = func(c *arms.Call) {
		if longest = max(longest, c.InputTokens.Value); c.Arm == "variant" && c.InputTokens.Value > longest/3 {
			c.Ending = arms.Timeout
		}
		app.folder.Add(c)
	}
	findings := app.run(4000).report(Once).Comparisons[0].Why.Findings
	at := slices.IndexFunc(findings, func(f Finding) bool { return f.Topic == TopicPrompt })
	if at < 0 || !strings.Contains(findings[at].Text, "which calls go unfinished") || strings.Contains(findings[at].Text, "saves") {
		t.Errorf("findings: %v", findings)
	}
}

func TestEachChangeGetsItsFindingsAndNoOthers(t *testing.T) {
	cases := map[string]struct {
		change func(*chat)
		topics []Topic
		says   string
	}{
		"none": {nil, nil, ""},
		"longer prompt": {func(c *chat) {
			if c.variant {
				c.input += 2000
			}
			c.wait += c.input * 0.2
		}, []Topic{TopicSplit, TopicPrompt, TopicCost}, `Prompts are longer in variant .* about (19|20)\d ms for each 1,000 input tokens, so that adds about (39|40)\d ms`},
		"long prompts in both": {func(c *chat) { c.wait += c.input * 0.2 }, []Topic{TopicPrompt}, "a shorter prompt or a cached prefix"},
		"cold cache": {func(c *chat) {
			if c.input, c.CachedTokens = 1000, arms.Some[int64](800); c.variant {
				c.CachedTokens.Value = 100
			}
		}, []Topic{TopicCache, TopicCost}, "10% in variant and 80% in control"},
		"token cap": {inVariant(func(c *chat) {
			if c.output > 200 {
				c.output, c.FinishReason = 200, "length"
			}
		}), []Topic{TopicSplit, TopicCutOff, TopicCost}, `cap is (49|50).*% in variant and 0% in control\. So variant saves`},
		"reasoning": {func(c *chat) {
			if c.ReasoningTokens = arms.Some[int64](0); c.variant {
				c.ReasoningTokens.Value = int64(c.output / 2)
			}
		}, []Topic{TopicSplit, TopicReasoning, TopicReading}, `Reasoning's share of the output tokens is 49\.\d% in variant and 0% in control`},
		"faster tokens": {inVariant(func(c *chat) { c.perToken = 10 }), []Topic{TopicSplit, TopicReading}, "will not feel the difference"},
		"crawling":      {inVariant(func(c *chat) { c.perToken = 250 }), []Topic{TopicSplit, TopicReading}, "is 100% in variant and 0% in control"},
		"queue": {func(c *chat) {
			c.InFlight = arms.Some(c.random.Int64N(20))
			c.wait += 30 * float64(c.InFlight.Value)
		}, []Topic{TopicQueue}, `about (29|30)\S* ms for each other call in flight.*slow each other`},
		"busy with no queue": {func(c *chat) { c.InFlight = arms.Some(c.random.Int64N(20)) }, nil, ""},
		"stages": {func(c *chat) {
			if c.Stages = map[string]float64{"guardrail": 30 + c.random.Float64(), "retrieval": 100}; c.variant {
				c.Stages["retrieval"], c.Stages["rerank"] = 140, 80
			}
		}, []Topic{TopicStages}, `^Among the app's stages, only variant reports rerank \(80 ms\) and retrieval takes 40 ms more in variant\.$`},
	}
	for name, c := range cases {
		why := newChatApp(1, 1, c.change).run(5000).report(Live).Comparisons[0].Why
		var topics []Topic
		var texts []string
		for _, finding := range why.Findings {
			topics, texts = append(topics, finding.Topic), append(texts, finding.Text)
		}
		if text := strings.Join(texts, "\n"); !slices.Equal(topics, c.topics) || !regexp.MustCompile(c.says).MatchString(text) {
			t.Errorf("%s: topics %v, want %v and a match for %q in\n%s", name, topics, c.topics, c.says, text)
		}
	}
}

func TestATrendHasItsSlopeAndAllItsCalls(t *testing.T) {
	profile := newChatApp(1, 1, func(c *chat) { c.wait = 100 + math.Floor(c.input)/8 }).run(1000).report(Once).Arms[0].Profile
	var calls int64
	for _, point := range append(profile.Prompt.Points, profile.Prompt.Centre) {
		if calls += point.Calls; math.Abs(point.TTFT-100-point.X/8) > 1e-6 {
			t.Errorf("%+v is off the line", point)
		}
	}
	if slope := *profile.Prompt.Slope.Value; math.Abs(slope-125) > 1e-6 || calls != 2000 || len(profile.Prompt.Points) < 5 || profile.Queue != nil {
		t.Errorf("slope %g, want 125; %d calls in points %v; queue %v", slope, calls, profile.Prompt.Points, profile.Queue)
	}
}

func TestNothingIsExplainedFromCallsThatCannotBeTrusted(t *testing.T) {
	app := newChatApp(1, 1, func(c *chat) { c.Noted, c.Score = false, arms.Some(-c.hardness) })
	app.record = func(c *arms.Call) {
		if c.Arm == "control" || c.Total.Value < 6000 {
			app.folder.Add(c)
		}
	}
	r := app.run(5000).report(Once)
	if c := r.Comparisons[0]; !r.SRM.Diagnosis.Untrustworthy() || len(c.Why.Findings) > 0 || c.Why.Score.Verdict != ScoreUndecided || c.Outlook != nil {
		t.Errorf("diagnosis %s, yet findings %v and score %s", r.SRM.Diagnosis, c.Why.Findings, c.Why.Score.Verdict)
	}
}

func TestNoThinOrOddInputBreaksAnExplanation(t *testing.T) {
	everything := func(c *chat) {
		c.Score, c.InFlight, c.Stages = arms.Some(0.7), arms.Some[int64](3), map[string]float64{"retrieval": 0}
	}
	for name, change := range map[string]func(*chat){
		"usual":            func(*chat) {},
		"zeros":            func(c *chat) { c.wait, c.perToken, c.input, c.output = 0, 0, 0, 0 },
		"zeros in control": func(c *chat) { c.wait, c.perToken = 0, map[bool]float64{true: 5}[c.variant] },
		"one token":        inVariant(func(c *chat) { c.output = 1 }),
		"all timeouts":     func(c *chat) { c.deadline = 1 },
		"one arm fails":    inVariant(func(c *chat) { c.Ending = arms.Error }),
		"one arm streams":  inVariant(func(c *chat) { c.Streamed = false }),
		"all running":      func(c *chat) { c.Ending = arms.Running },
		"one user":         func(c *chat) { c.Unit = c.Arm },
		"one arm":          func(c *chat) { c.Arm = "variant" },
		"huge": func(c *chat) {
			c.input, c.wait, c.deadline, c.Score = arms.MaxTokens, arms.MaxCallMs/2, arms.MaxCallMs, arms.Some(-1e12)
		},
	} {
		for _, calls := range []int{0, 1, 2, 6, 300} {
			r := newChatApp(1, 1, func(c *chat) { everything(c); change(c) }).run(calls).report(Live)
			if _, err := json.Marshal(r); err != nil {
				t.Errorf("%s, %d calls: %v", name, calls, err)
			}
			why := r.Comparisons[0].Why
			if outlook := r.Comparisons[0].Outlook; outlook != nil {
				why.Findings = append(why.Findings, Finding{Text: outlook.Text})
			}
			for _, finding := range why.Findings {
				if regexp.MustCompile(`NaN|Inf|[ (]-[ .%)]|^$`).MatchString(finding.Text) {
					t.Errorf("%s, %d calls: %q", name, calls, finding.Text)
				}
			}
			if why.Score != nil && why.Score.Verdict != ScoreUndecided {
				t.Errorf("%s, %d calls: equal scores are called %s", name, calls, why.Score.Verdict)
			}
		}
	}
}

func TestIntervalsOfExplanationsAllowForRepeatUsers(t *testing.T) {
	var length, slope, found chatRate
	for seed := range chatRuns(t, 200) {
		r := newChatApp(seed, 8, func(c *chat) {
			c.input = 2000 + 300*c.hardness
			c.wait += 0.05 * c.input
		}).run(400).report(Once)
		why, trend := r.Comparisons[0].Why, r.Arms[1].Profile.Prompt.Slope
		part := partsOf(why.Split)[CauseLength]
		length.count(*part.Low > 0 || *part.High < 0)
		slope.count(*trend.Low > 50 || *trend.High < 50)
		found.count(findingOn(why, TopicSplit) != "")
	}
	length.within(t, "the interval of the length part misses", 0.005, 0.08)
	slope.within(t, "the interval of the prompt slope misses", 0.005, 0.08)
	found.within(t, "equal arms get a split finding", 0, 0.08)
}

func BenchmarkExplain(b *testing.B) {
	in := newChatApp(1, 4, func(c *chat) {
		c.Score, c.InFlight, c.Stages = arms.Some(c.hardness), arms.Some(c.random.Int64N(9)), map[string]float64{"retrieval": c.wait}
	}).run(100_000).input()
	a := analyse(in, reportAlpha)
	a.judge()
	for b.Loop() {
		a.explain()
	}
}
