package api_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// providerYAML starts a provider, and returns the configuration that calls it "main".
func providerYAML(t *testing.T, answer func(scripted.Request) scripted.Reply) string {
	provider := httptest.NewServer(scripted.New(answer))
	t.Cleanup(provider.Close)
	return fmt.Sprintf("providers: {main: {url: %q}}\n", provider.URL)
}

func (s server) ask(app, system string, header ...string) http.Header {
	s.t.Helper()
	body := fmt.Sprintf(`{"model":"m","stream":true,"messages":[{"role":"system","content":%q},{"role":"user","content":"Q"}]}`, system)
	response := s.Do(s.t, "POST", "/x/"+app+"/v1/chat/completions", body, header...)
	if response.Status != http.StatusOK {
		s.t.Errorf("%+v", response)
	}
	return response.Header
}

func (s server) reportOf(name string) *report.Report {
	s.t.Helper()
	r, err := s.Client.Report(s.t.Context(), name, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

func noteOf(r *report.Report, code string) string {
	if i := slices.IndexFunc(r.Notes, func(n report.Note) bool { return n.Code == code }); i >= 0 {
		return r.Notes[i].Text
	}
	return ""
}

// Lengths stand in for times here, since they follow the same path and do not depend on the machine's load.
func TestTwoExperimentsOnOneAppAreIndependentAndReportWhatTheyWouldAlone(t *testing.T) {
	s := start(t, providerYAML(t, func(r scripted.Request) scripted.Reply {
		tokens := 40
		if r.Model == "wordy" {
			tokens *= 2
		}
		if strings.Contains(r.System, "brief") {
			tokens /= 4
		}
		return scripted.Reply{OutputTokens: tokens, TokensPerChunk: 100}
	})+`
experiments:
  - {name: model, app: shop, provider: main, arms: &model [{name: a}, {name: b, model: wordy}]}
  - {name: prompt, app: shop, provider: main, arms: &prompt [{name: a}, {name: b, system_append: Be brief.}]}
  - {name: model-alone, seed: model, provider: main, arms: *model}
  - {name: prompt-alone, seed: prompt, provider: main, arms: *prompt}
`)
	const units = 1000
	served := map[string]int{}
	for i := range units {
		unit := []string{"Tailgate-Unit", fmt.Sprint("user-", i)}
		both := s.ask("shop", "S", unit...).Get("Tailgate-Arm")
		if alone := "model=" + s.ask("model-alone", "S", unit...).Get("Tailgate-Arm") + ", prompt=" + s.ask("prompt-alone", "S", unit...).Get("Tailgate-Arm"); both != alone {
			t.Fatalf("unit %d got %s, and alone %s", i, both, alone)
		}
		served[both]++
	}
	for both, n := range served {
		if len(served) != 4 || math.Abs(float64(n)-units/4) > 3*math.Sqrt(units*3/16) {
			t.Errorf("%d units got %s", n, both)
		}
	}
	for name, want := range map[string]float64{"model": 2, "prompt": 0.25} {
		shared, alone := s.reportOf(name), s.reportOf(name+"-alone")
		ratio := func(r *report.Report) float64 {
			return *r.Arms[1].Profile.MeanOutputTokens / *r.Arms[0].Profile.MeanOutputTokens
		}
		if shared.Arms[1].Units != alone.Arms[1].Units || shared.Arms[0].Calls+shared.Arms[1].Calls != units || ratio(alone) != want || math.Abs(ratio(shared)/want-1) > 0.1 {
			t.Errorf("%s: the ratio is %g, and alone %g", name, ratio(shared), ratio(alone))
		}
	}
}

func TestAnOutcomeReachesEveryExperimentOfTheAppUntilNoneIsLeft(t *testing.T) {
	s := start(t, providerYAML(t, func(scripted.Request) scripted.Reply { return scripted.Reply{} })+`
experiments:
  - {name: one, app: shop, provider: main, arms: [{name: a}]}
  - {name: two, app: shop, provider: main, arms: [{name: a}], match: {prompt: You plan}}
  - {name: never, app: shop, provider: main, arms: [{name: a}], match: {model: gpt, tags: {plan: free}}}
`)
	score := func(id string, want int) {
		t.Helper()
		if response := s.Do(t, "POST", "/api/v1/apps/shop/outcomes", fmt.Sprintf(`{"id":%q,"score":0.5}`, id)); response.Status != want {
			t.Errorf("%+v", response)
		}
	}
	s.ask("shop", "You route.", "Tailgate-Turn", "t")
	score(s.ask("shop", "You plan.", "Tailgate-Turn", "t").Get("Tailgate-Call"), http.StatusOK)
	s.ask("shop", "You route.", "Tailgate-Turn", "without the planner")
	for name, turns := range map[string]int64{"one": 2, "two": 1} {
		r := s.reportOf(name)
		if arm := r.Arms[0]; arm.Turns != turns || arm.Profile.Score == nil || arm.Profile.Score.Mean != 0.5 || noteOf(r, "no_match") != "" ||
			name == "two" && *arm.Profile.CallsPerTurn != 2 {
			t.Errorf("%s: %+v", name, arm)
		}
	}
	if text := noteOf(s.reportOf("never"), "no_match"); !strings.Contains(text, `/x/shop has met the match: the model "gpt" and the tag "plan=free"`) {
		t.Errorf("the note is %q", text)
	}
	for _, name := range []string{"one", "two", "never"} {
		s.send(http.StatusNoContent, "DELETE", "/"+name, "")
	}
	s.ask("shop", "You plan.")
	score("late", http.StatusOK)
	if response := s.Do(t, "POST", "/api/v1/apps/unknown/outcomes", `{"id":"x","score":1}`); response.Status != http.StatusNotFound {
		t.Errorf("%+v", response)
	}
}

func TestOfClashingExperimentsSavedAtOnceOnlyOneIsKept(t *testing.T) {
	s := start(t, "")
	var saves errgroup.Group
	var kept atomic.Int64
	for i := range 6 {
		saves.Go(func() error {
			e := &arms.Experiment{Name: fmt.Sprint("e", i), App: "shop", Arms: []arms.Arm{{Name: "a"}, {Name: "b", Model: "x"}}}
			if _, err := s.Client.Put(t.Context(), e, false); err == nil {
				kept.Add(1)
			} else if !strings.Contains(err.Error(), "could both set the model") {
				return err
			}
			return nil
		})
	}
	if err := saves.Wait(); err != nil || kept.Load() != 1 {
		t.Errorf("%d were kept: %v", kept.Load(), err)
	}
}

func TestCallsThatAnAppMakesItselfFollowMatchAndTraffic(t *testing.T) {
	s := start(t, "experiments: [{name: bot, traffic: 50%, match: {model: big, tags: {plan: free}}, arms: [{name: control}, {name: short}]}]")
	e, err := s.Client.Experiment(t.Context(), "bot")
	if err != nil {
		t.Fatal(err)
	}
	var covered int64
	for i := range 40 {
		unit := fmt.Sprint(i)
		want := fmt.Sprint(e.Assign(unit).Name, " ", e.Covers(unit))
		for query, want := range map[string]string{"&tag=plan:free": want, "&tag=plan:free&model=small": "control false", "&tag=plan:pro": "control false", "": "control false"} {
			if got := s.send(http.StatusOK, "GET", "/bot/assignment?unit="+unit+query, ""); got.Get("arm").Str+" "+got.Get("counted").Raw != want {
				t.Errorf("unit %s%s: %s, want %s", unit, query, got.Raw, want)
			}
		}
		for _, plan := range []string{"free", "pro"} {
			labels := fmt.Sprintf(`"unit":%q,"tags":{"plan":%q}`, unit, plan)
			started := s.send(http.StatusOK, "POST", "/bot/starts", "{"+labels+"}")
			s.send(http.StatusOK, "POST", "/bot/calls", fmt.Sprintf("{\"id\":%s,\"total_ms\":5}\n{%s,\"arm\":%s,\"total_ms\":5}", started.Get("id").Raw, labels, started.Get("arm").Raw))
		}
		if e.Covers(unit) {
			covered++
		}
	}
	if r := s.report(""); r.Arms[0].Calls+r.Arms[1].Calls != 2*covered || r.Arms[0].Units+r.Arms[1].Units != covered {
		t.Errorf("%d units are in the traffic: %+v", covered, r.Arms)
	}

	e.Arms[0].Weight, e.Arms[1].Weight = new(0.0), new(1.0)
	data, _ := json.Marshal(e)
	// At 50% traffic control has [0, 0.25) and short [0.5, 0.75). Afterwards short has [0, 0.5).
	moves, control := s.send(http.StatusOK, "PUT", "/bot?dry_run=true", string(data)).Get("moves"), s.report("").Arms[0].Units
	if want := fmt.Sprintf(`[{"from":"control","to":"short","share":1,"units":%d},{"from":"short","to":"","share":1,"units":%d}]`, control, covered-control); moves.Raw != want {
		t.Errorf("got %s, want %s", moves.Raw, want)
	}
}

func TestAShadowIsPairedBilledAndKeepsItsLimitOverARestart(t *testing.T) {
	var copies atomic.Int64
	config := providerYAML(t, func(r scripted.Request) scripted.Reply {
		if r.Model == "small" {
			copies.Add(1)
		}
		return scripted.Reply{InputTokens: 1000, OutputTokens: 10}
	}) + "experiments: [{name: bot, provider: main, shadow: true, shadow_limit: 20, arms: [{name: control}, {name: small, model: small, price: {input: 100, output: 1000}}]}]"
	s := start(t, config)
	s.Do(t, "POST", "/x/bot/v1/responses", `{"model":"m","previous_response_id":"resp_1"}`)
	for range 25 {
		s.ask("bot", "S")
	}
	servertest.Eventually(t, "the copies have ended", func() bool { return s.report("").Arms[1].Endings.OK == 20 })
	r := s.report("")
	if c := r.Copies; !r.Shadow || !r.Paired || r.Arms[0].Calls != 20 || r.SRM.Diagnosis != report.Healthy || c.Sent != 20 || c.Unsafe != 1 || math.Abs(*c.Cost-20*0.11) > 1e-9 {
		t.Errorf("%+v\n%+v", r, c)
	}
	for code, want := range map[string]bool{"shadow": true, "shadow_limit": true, "copy_unsafe": true, "shared_queue": true, "crossovers": false, "unchangeable": false} {
		if (noteOf(r, code) != "") != want {
			t.Errorf("%s: %+v", code, r.Notes)
		}
	}
	if err := s.Running.Stop(); err != nil {
		t.Fatal(err)
	}
	s = server{servertest.Start(t, servertest.Options{Config: config, DatabaseURL: s.DatabaseURL}), t}
	for end := time.Now().Add(1500 * time.Millisecond); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		s.ask("bot", "S")
	}
	if copies.Load() != 20 {
		t.Errorf("the provider got %d copies", copies.Load())
	}
}

func TestATurnIsWholeWhicheverServersTakeItsUnmatchedCalls(t *testing.T) {
	config := providerYAML(t, func(scripted.Request) scripted.Reply { return scripted.Reply{} }) + `
experiments:
  - {name: plan, app: shop, provider: main, arms: [{name: a}], match: {prompt: You plan}}
  - {name: never, app: shop, provider: main, arms: [{name: a}], match: {model: gpt}}
`
	one := start(t, config)
	other := server{servertest.Start(t, servertest.Options{Config: config, DatabaseURL: one.DatabaseURL}), t}
	for i, prompt := range []string{"You route.", "You plan.", "You answer.", "You check."} {
		s := []server{one, other}[i%2]
		s.ask("shop", prompt, "Tailgate-Turn", "t")
		s.reportOf("plan") // which stores the call before the next is made
	}
	if arm := one.reportOf("plan").Arms[0]; arm.Turns != 1 || *arm.Profile.CallsPerTurn != 4 {
		t.Errorf("%+v", arm)
	}
	if export := one.Do(t, "GET", "/api/v1/experiments/never/calls", ""); export.Status != http.StatusOK || export.Body != "" {
		t.Errorf("an experiment that matched nothing has %+v", export)
	}
}
