package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/report"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func experimentOf(names ...string) *arms.Experiment {
	e := &arms.Experiment{Name: "test", Provider: "main", Interface: arms.Blocking}
	for _, name := range names {
		e.Arms = append(e.Arms, arms.Arm{Name: name})
	}
	e.SetDefaults()
	return e
}

func questions(n int) []Prompt {
	prompts := make([]Prompt, n)
	for i := range prompts {
		prompts[i] = Prompt{Number: i + 1, Text: fmt.Sprintf("%d: what is it?", i)}
	}
	return prompts
}

func withDefaults(s Settings) Settings {
	s.Budget, s.Concurrency = cmp.Or(s.Budget, DefaultBudget), cmp.Or(s.Concurrency, DefaultConcurrency)
	return s
}

func runPlan(ctx context.Context, plan *Plan, caller Caller) (result *gate.Result, recorded []arms.Call, err error) {
	result, err = plan.Run(ctx, caller, Observer{
		Record: func(turn []arms.Call) error { recorded = append(recorded, turn...); return nil },
		Notice: func(string) {},
	})
	return result, recorded, err
}

func replayed(ctx context.Context, e *arms.Experiment, prompts int, settings Settings, caller Caller) (*gate.Result, []arms.Call, error) {
	plan, err := NewPlan(e, questions(prompts), withDefaults(settings))
	if err != nil {
		return nil, nil, err
	}
	return runPlan(ctx, plan, caller)
}

func took(ms float64) (Reply, error) {
	return Reply{Call: arms.Call{Ending: arms.OK, Total: arms.Some(ms)}}, nil
}

func refused(status int64, retryAfter time.Duration) (Reply, error) {
	return Reply{Call: arms.Call{Ending: arms.Error, Status: arms.Some(status), Total: arms.Some(5.0)}, RetryAfter: retryAfter, Problem: "no luck"}, nil
}

func steady(context.Context, *arms.Arm, *Prompt) (Reply, error) { return took(1000) }

// atTheMargin never lets a replay decide: the candidate is 10% slower, give or take.
func atTheMargin(_ context.Context, arm *arms.Arm, prompt *Prompt) (Reply, error) {
	if arm.Name == "control" {
		return took(1000)
	}
	return took(1050 + 100*float64(prompt.Number%2))
}

func counting(calls *atomic.Int64, caller Caller) Caller {
	return func(ctx context.Context, arm *arms.Arm, prompt *Prompt) (Reply, error) {
		calls.Add(1)
		return caller(ctx, arm, prompt)
	}
}

func hasNote(result *gate.Result, code, part string) bool {
	return slices.ContainsFunc(result.Reports[0].Notes, func(n report.Note) bool { return n.Code == code && strings.Contains(n.Text, part) })
}

func TestAClearPassStopsAfterTwoRounds(t *testing.T) {
	result, recorded, err := replayed(t.Context(), experimentOf("control", "same"), 20, Settings{}, steady)
	if err != nil || result.Outcome != gate.Pass || len(recorded) != 2*20*2 {
		t.Fatalf("%d calls gave %+v, %v", len(recorded), result, err)
	}
	if rule := result.Findings[0].Rule.String(); rule != "total.typical <= +10%" {
		t.Errorf("the default rule is %s", rule)
	}
}

func TestNoMoreIsSpentThanWasStated(t *testing.T) {
	for _, c := range []struct {
		prompts, budget int
		warm            bool
		stated          string
		calls           int64
	}{
		// The last pass of a warm-up is made only where the calls seem to queue.
		{20, 50, false, "up to 40 calls an arm in 2 rounds, after up to 15 to warm up: at most 110 calls", 100},
		{20, 40, true, "after up to 30 to warm up: at most 140 calls", 130},
		{1000, 100, false, "a sample of 50 prompts out of 1,000", 220},
	} {
		plan, err := NewPlan(experimentOf("control", "b"), questions(c.prompts), withDefaults(Settings{Budget: c.budget, WarmCache: c.warm}))
		if err != nil {
			t.Fatal(err)
		}
		var calls atomic.Int64
		result, _, err := runPlan(t.Context(), plan, counting(&calls, atTheMargin))
		if err != nil || !strings.Contains(plan.String(), c.stated) || calls.Load() != c.calls {
			t.Fatalf("%d calls and %v after %q", calls.Load(), err, plan)
		}
		if result.ExitCode() != 3 || result.Findings[0].MoreCalls == 0 {
			t.Errorf("a spent budget gave %+v", result)
		}
	}
}

func TestEveryArmGoesFirstEquallyOften(t *testing.T) {
	var order []string
	var prompts []int
	settings := Settings{Budget: 36, Concurrency: 1}
	_, _, err := replayed(t.Context(), experimentOf("control", "b", "c"), 12, settings, func(ctx context.Context, arm *arms.Arm, p *Prompt) (Reply, error) {
		order, prompts = append(order, arm.Name), append(prompts, p.Number)
		return atTheMargin(ctx, arm, p)
	})
	if err != nil {
		t.Fatal(err)
	}
	const warmUp, round = 5 * 3, 12 * 3
	order, prompts = order[warmUp:], prompts[warmUp:]
	firstInRound, firstForPrompt := map[string]int{}, map[string]int{}
	for i := 0; i < len(order); i += 3 {
		firstInRound[fmt.Sprint(order[i], " in round ", i/round)]++
		firstForPrompt[fmt.Sprint(order[i], " for prompt ", prompts[i])]++
	}
	for key, n := range firstInRound {
		if n != 4 {
			t.Errorf("%s went first %d times in 12", key, n)
		}
	}
	if len(firstForPrompt) != 3*12 {
		t.Errorf("some arm never went first for some prompt: %v", firstForPrompt)
	}
	if slices.Equal(prompts[:round], prompts[round:2*round]) {
		t.Error("two rounds had the prompts in the same order")
	}
}

func TestConcurrencyIsReachedAndNeverPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		running, most := 0, 0
		step := func(by int) { mu.Lock(); defer mu.Unlock(); running += by; most = max(most, running) }
		_, _, err := replayed(t.Context(), experimentOf("control", "b"), 20, Settings{Concurrency: 7}, func(context.Context, *arms.Arm, *Prompt) (Reply, error) {
			step(1)
			defer step(-1)
			time.Sleep(time.Second)
			return took(1000)
		})
		if err != nil || most != 7 {
			t.Errorf("%d calls at once, and %v", most, err)
		}
	})
}

func TestRetryAfterHoldsEveryCallBackAndIsNotMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		start := time.Now()
		result, recorded, err := replayed(t.Context(), experimentOf("control", "b"), 20, Settings{}, func(context.Context, *arms.Arm, *Prompt) (Reply, error) {
			if since := time.Since(start); since > 4*time.Second && since < 33*time.Second {
				t.Errorf("a call left after %s", since)
			}
			time.Sleep(time.Second)
			if calls.Add(1) == 9 {
				return refused(http.StatusTooManyRequests, 30*time.Second)
			}
			return took(1000)
		})
		if err != nil || result.Outcome != gate.Pass || !hasNote(result, "replay_rate_limited", "1 call of") {
			t.Fatalf("%+v, %v", result, err)
		}
		if slices.ContainsFunc(recorded, func(c arms.Call) bool { return c.Ending != arms.OK }) || len(recorded) != 80 {
			t.Errorf("recorded %+v", recorded)
		}
	})
}

func TestAProviderThatStopsAnsweringEndsTheReplay(t *testing.T) {
	for name, c := range map[string]struct {
		good, status int64
		retryAfter   time.Duration
		want         string
	}{
		"bad key":          {0, http.StatusUnauthorized, 0, "all 5 warm-up calls of"},
		"down":             {0, http.StatusBadGateway, 0, "all 5 warm-up calls of control"},
		"always busy":      {0, http.StatusTooManyRequests, time.Second, "still refuses"},
		"back in a minute": {0, http.StatusTooManyRequests, time.Minute, "still refuses"},
		"back tomorrow":    {0, http.StatusTooManyRequests, 24 * time.Hour, "asks to wait 24h"},
		"quota spent":      {50, http.StatusPaymentRequired, 0, "28 calls in a row failed"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int64
			start := time.Now()
			_, _, err := replayed(t.Context(), experimentOf("control", "b"), 200, Settings{}, func(context.Context, *arms.Arm, *Prompt) (Reply, error) {
				if calls.Add(1) <= c.good {
					return took(1000)
				}
				return refused(c.status, c.retryAfter)
			})
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "no luck") {
				t.Errorf("%s: %v", name, err)
			}
			if calls.Load() > c.good+40 || time.Since(start) > longestWait {
				t.Errorf("%s: it took %d calls and %s to give up", name, calls.Load(), time.Since(start))
			}
		})
	}
}

func TestAProviderThatTakesFewerCallsAtOnceIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int64
		result, _, err := replayed(t.Context(), experimentOf("control", "b"), 20, Settings{}, func(context.Context, *arms.Arm, *Prompt) (Reply, error) {
			if running.Add(1) > 2 {
				running.Add(-1)
				return refused(http.StatusTooManyRequests, time.Second)
			}
			defer running.Add(-1)
			time.Sleep(20 * time.Second)
			return took(20_000)
		})
		if err != nil || result.Outcome != gate.Pass {
			t.Errorf("%+v, %v", result, err)
		}
	})
}

func TestTimeoutsThatEndTogetherFailTheArmAndNotTheReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result, _, err := replayed(t.Context(), experimentOf("control", "b"), 250, Settings{Concurrency: 64}, func(_ context.Context, arm *arms.Arm, p *Prompt) (Reply, error) {
			if arm.Name == "b" && p.Number%5 == 0 {
				time.Sleep(time.Minute)
				return Reply{Call: arms.Call{Ending: arms.Timeout, Total: arms.Some(60e3)}}, nil
			}
			time.Sleep(time.Second)
			return took(1000)
		})
		if err != nil || result.Outcome != gate.Fail {
			t.Errorf("%+v, %v", result, err)
		}
	})
}

func TestAnArmThatIsQuickBecauseItFailsIsRejected(t *testing.T) {
	for _, every := range []int64{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int64
			result, _, err := replayed(t.Context(), experimentOf("control", "flaky"), 20, Settings{UndecidedPasses: true}, func(_ context.Context, arm *arms.Arm, _ *Prompt) (Reply, error) {
				if arm.Name == "flaky" && calls.Add(1)%every == 0 {
					return refused(http.StatusTooManyRequests, 0)
				}
				return took(1000)
			})
			if err != nil || result.ExitCode() != 1 {
				t.Errorf("one call in %d refused: %+v, %v", every, result, err)
			}
		})
	}
}

func TestARuleOnAMetricThatNoCallHasStopsAfterOneRound(t *testing.T) {
	rule, _ := arms.ParseRule("e2e.typical <= +10%")
	result, recorded, err := replayed(t.Context(), experimentOf("control", "b"), 20, Settings{Rules: []arms.Rule{rule}, UndecidedPasses: true}, steady)
	if err != nil || result.ExitCode() != 3 || len(recorded) != 40 {
		t.Errorf("%d calls gave %+v, %v", len(recorded), result, err)
	}
}

func TestAnInterruptEndsCallsAndWaitsAtOnce(t *testing.T) {
	for name, caller := range map[string]Caller{
		"hanging": func(ctx context.Context, _ *arms.Arm, _ *Prompt) (Reply, error) { <-ctx.Done(); return took(1) },
		"waiting": func(context.Context, *arms.Arm, *Prompt) (Reply, error) {
			return refused(http.StatusTooManyRequests, time.Minute)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			start := time.Now()
			time.AfterFunc(time.Second, cancel)
			_, recorded, err := replayed(ctx, experimentOf("control", "b"), 20, Settings{}, caller)
			if !errors.Is(err, context.Canceled) || len(recorded) > 0 || time.Since(start) != time.Second {
				t.Errorf("%s: %v and %d calls after %s", name, err, len(recorded), time.Since(start))
			}
		})
	}
}

func TestAReplayThatCouldNeverDecideIsRefused(t *testing.T) {
	if _, err := NewPlan(experimentOf("control", "b"), questions(4), withDefaults(Settings{})); err == nil {
		t.Error("four prompts were accepted")
	}
	if _, err := NewPlan(experimentOf("control"), questions(20), withDefaults(Settings{})); err == nil {
		t.Error("one arm was accepted with no absolute rule")
	}
	rule, _ := arms.ParseRule("total.p50 <= 2s")
	result, _, err := replayed(t.Context(), experimentOf("control"), 20, Settings{Rules: []arms.Rule{rule}}, steady)
	if err != nil || result.Outcome != gate.Pass {
		t.Errorf("one arm under an absolute rule gave %+v, %v", result, err)
	}
}

func TestSegmentsComeFromThePromptsTags(t *testing.T) {
	prompts := questions(20)
	for i := range prompts {
		prompts[i].Tags = map[string]string{"topic": []string{"billing", "repair"}[i%2]}
	}
	e := experimentOf("control", "b")
	if got := Select(prompts, e, map[string]string{"topic": "repair"}); len(got) != 10 {
		t.Errorf("selected %d prompts", len(got))
	}
	plan, _ := NewPlan(e, prompts, withDefaults(Settings{By: "topic"}))
	result, _, err := runPlan(t.Context(), plan, steady)
	if err != nil || len(result.Reports[0].Breakdown.Segments) != 2 {
		t.Errorf("%+v, %v", result, err)
	}
}
