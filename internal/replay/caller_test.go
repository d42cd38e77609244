package replay

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/scripted"
)

const testKey = "sk-test-0123456789"

func appOn(t *testing.T, provider arms.Provider) App {
	providers := arms.Providers{"main": provider}
	getenv := func(name string) string { return map[string]string{"KEY": testKey}[name] }
	client := upstream.NewClient(providers, getenv)
	t.Cleanup(client.Close)
	return App{Client: client, Providers: providers, Getenv: getenv, Model: "m"}
}

// scriptedApp returns an app on a provider whose script runs one call at a time.
func scriptedApp(t *testing.T, script func(scripted.Request) scripted.Reply) App {
	var mu sync.Mutex
	server := httptest.NewServer(scripted.New(func(r scripted.Request) scripted.Reply {
		mu.Lock()
		defer mu.Unlock()
		return script(r)
	}))
	t.Cleanup(server.Close)
	return appOn(t, arms.Provider{URL: server.URL, APIKeyEnv: "KEY"})
}

func planned(t *testing.T, app App, e *arms.Experiment, prompts []Prompt, settings Settings) (*Plan, Caller, error) {
	t.Helper()
	plan, err := NewPlan(e, prompts, withDefaults(settings))
	if err != nil {
		t.Fatal(err)
	}
	caller, err := app.Caller(plan)
	return plan, caller, err
}

func fiveOf(t *testing.T, line string) []Prompt {
	var file strings.Builder
	for i := range 5 {
		file.WriteString(strings.ReplaceAll(line, "#", fmt.Sprint(i)) + "\n")
	}
	return read(t, "p.jsonl", file.String())
}

func TestPromptsReachEveryAPIWithTheArmApplied(t *testing.T) {
	for _, c := range []struct {
		api        dialect.Dialect
		line, path string
	}{
		{"", `# say "hi"`, "/v1/chat/completions"},
		{dialect.Responses, `# say "hi"`, "/v1/responses"},
		{dialect.Anthropic, `# say "hi"`, "/v1/messages"},
		{dialect.Gemini, `# say "hi"`, "/v1beta/models/small:streamGenerateContent?alt=sse"},
		{dialect.Anthropic, `{"system":"Be kind.","prompt":"# say \"hi\""}`, "/v1/messages"},
		{dialect.Gemini, `{"system":"Be kind.","prompt":"# say \"hi\""}`, "/v1beta/models/small:streamGenerateContent?alt=sse"},
		{"", `{"messages":[{"role":"user","content":"# say \"hi\""}]}`, "/v1/chat/completions"},
		{"", `{"model":"m","input":"# say \"hi\""}`, "/v1/responses"},
		{"", `{"system":"Be kind.","max_tokens":9,"messages":[{"role":"user","content":[{"type":"text","text":"# say \"hi\""}]}]}`, "/v1/messages"},
		{"", `{"model":"m","contents":[{"role":"user","parts":[{"text":"# say \"hi\""}]}]}`, "/v1beta/models/small:streamGenerateContent?alt=sse"},
	} {
		var got scripted.Request
		app := scriptedApp(t, func(r scripted.Request) scripted.Reply { got = r; return scripted.Reply{OutputTokens: 7} })
		app.API = c.api
		e := experimentOf("control", "b")
		e.Interface, e.Arms[1].Model, e.Arms[1].SystemAppend = arms.Streaming, "small", "Be brief."
		plan, caller, err := planned(t, app, e, fiveOf(t, c.line), Settings{})
		if err != nil {
			t.Fatal(err)
		}
		reply, err := caller(t.Context(), &e.Arms[1], &plan.prompts[0])
		if err != nil || reply.Call.Ending != arms.OK || !reply.Call.TTFT.Known || reply.Call.OutputTokens.Value != 7 {
			t.Fatalf("%s: %+v, %v", c.line, reply, err)
		}
		if got.Path != c.path || got.Model != "small" || !strings.HasSuffix(got.System, "Be brief.") ||
			strings.Contains(got.System, "Be kind.") != strings.Contains(c.line, "Be kind.") ||
			!strings.HasSuffix(got.Prompt, ` say "hi"`) || !strings.Contains(fmt.Sprint(got.Header), testKey) {
			t.Errorf("%s reached the provider as %s %s", c.line, got.Path, got.Body)
		}
	}
}

var marker = regexp.MustCompile(`\[ref \d{12}\]\\n`)

func TestTheMarkerFollowsWhatAllPromptsShare(t *testing.T) {
	chat := func(system, user string) string {
		return `{"model":"m","messages":[{"role":"system","content":"` + system + `"},{"role":"user","content":` + user + `}]}`
	}
	const image = `{"type":"image_url","image_url":{"url":"#.png"}}`
	for name, c := range map[string]struct{ line, want string }{
		"static system prompt": {chat(`Be kind.`, `"Why #?"`), chat(`Be kind.`, `"@Why #?"`)},
		"shared document":      {chat(`Be kind.`, `"The manual.\nWhy #?"`), chat(`Be kind.`, `"The manual.\n@Why #?"`)},
		"retrieved passages":   {chat(`Be kind.\nPassage #`, `"Why?"`), chat(`Be kind.\n@Passage #`, `"@Why?"`)},
		"inside the passage":   {chat(`Hello. Be kind. #`, `"Why #?"`), chat(`@Hello. Be kind. #`, `"@Why #?"`)},
		"all alike":            {chat(`Be kind.`, `"Why?"`), chat(`Be kind.`, `"@Why?"`)},
		"an image first":       {chat(`Be kind.`, `[`+image+`]`), chat(`Be kind.`, `[{"type":"text","text":"@"},`+image+`]`)},
	} {
		var bodies []string
		app := scriptedApp(t, func(r scripted.Request) scripted.Reply {
			bodies = append(bodies, string(r.Body))
			return scripted.Reply{}
		})
		e := experimentOf("control", "b")
		e.Arms[1].SystemReplace = &arms.Replacement{Find: "Be kind.", With: "Be brief."}
		plan, caller, err := planned(t, app, e, fiveOf(t, c.line), Settings{})
		if err != nil {
			t.Fatal(err)
		}
		prompt := &plan.prompts[0]
		for _, arm := range []int{0, 0, 1} {
			if _, err := caller(t.Context(), &e.Arms[arm], prompt); err != nil {
				t.Fatal(err)
			}
		}
		want := strings.ReplaceAll(c.want, "#", fmt.Sprint(prompt.Number-1))
		if got := marker.ReplaceAllString(bodies[0], "@"); got != want || bodies[0] == bodies[1] || !strings.Contains(bodies[2], "Be brief.") {
			t.Errorf("%s: want %s, got\n%s", name, want, strings.Join(bodies, "\n"))
		}
	}
}

func TestAMarkerNeverSplitsAPassageThatAnArmReplaces(t *testing.T) {
	s := spot{piece{content: "One.\nTwo.\nThree."}, len("One.\n")}
	if got := s.outside([]string{"One.\nTwo."}).offset; got != len("One.\nTwo.") {
		t.Errorf("the marker goes at %d", got)
	}
}

// The provider takes 500 ms on a new prompt and 50 ms on a repeat.
func TestAPromptCacheGivesEqualArmsNoWinner(t *testing.T) {
	for warm, wantShare := range map[bool]float64{false: 0, true: 1} {
		seen := map[string]bool{}
		app := scriptedApp(t, func(r scripted.Request) scripted.Reply {
			reply := scripted.Reply{InputTokens: 100}
			if seen[r.Prompt] {
				reply.CachedTokens = 100
			}
			seen[r.Prompt] = true
			return reply
		})
		plan, caller, err := planned(t, app, experimentOf("control", "same"), questions(20), Settings{WarmCache: warm})
		if err != nil {
			t.Fatal(err)
		}
		result, _, err := runPlan(t.Context(), plan, func(ctx context.Context, arm *arms.Arm, prompt *Prompt) (Reply, error) {
			reply, err := caller(ctx, arm, prompt)
			reply.Call.Total = arms.Some(500 - 4.5*float64(reply.Call.CachedTokens.Value))
			return reply, err
		})
		if err != nil || result.Outcome != gate.Pass {
			t.Fatalf("warm %v: %+v, %v", warm, result, err)
		}
		r := result.Reports[0]
		if gap := r.Comparisons[0].Metrics[arms.Total][arms.Typical]; gap.Verdict != report.Same || *gap.Ratio != 1 {
			t.Errorf("warm %v: %+v", warm, gap)
		}
		for _, arm := range r.Arms {
			if share := arm.Profile.CachedShare; share == nil || *share != wantShare {
				t.Errorf("warm %v: the cached share of %s is %v", warm, arm.Name, share)
			}
		}
	}
}

func TestWhatCannotWorkIsRefusedBeforeAnyCall(t *testing.T) {
	replacing := experimentOf("control", "b")
	replacing.Arms[1].SystemReplace = &arms.Replacement{Find: "Be kind."}
	for want, c := range map[string]struct {
		provider   arms.Provider
		experiment *arms.Experiment
	}{
		`give it its url and "api_key_env`:  {arms.Provider{URL: "https://provider.invalid/v1"}, experimentOf("control", "b")},
		"ABSENT, which is not set":          {arms.Provider{URL: "https://provider.invalid/v1", APIKeyEnv: "ABSENT"}, experimentOf("control", "b")},
		"holds the passage that b replaces": {arms.Provider{URL: "https://provider.invalid/v1", Auth: "none"}, replacing},
	} {
		if _, _, err := planned(t, appOn(t, c.provider), c.experiment, questions(5), Settings{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestARejectedKeyIsNamedAndNotShown(t *testing.T) {
	app := scriptedApp(t, func(scripted.Request) scripted.Reply {
		return scripted.Reply{Status: http.StatusUnauthorized, Message: "Incorrect key: " + testKey[:14] + " \x1b[2J"}
	})
	plan, caller, err := planned(t, app, experimentOf("control", "b"), questions(20), Settings{})
	if err == nil {
		_, _, err = runPlan(t.Context(), plan, caller)
	}
	if text := fmt.Sprint(err); !strings.Contains(text, "HTTP 401: Incorrect key: [key]") || !strings.Contains(text, "read from KEY") || strings.Contains(text, "\x1b") {
		t.Errorf("%q", text)
	}
}

func TestPromptsThatNoArmMayChangeAreRefusedBeforeAnyCall(t *testing.T) {
	e, prompts := experimentOf("control", "b"), questions(5)
	e.Arms[1].SystemAppend = "Be brief."
	for i := range prompts {
		prompts[i].Body = []byte(`{"model":"m","cachedContent":"cachedContents/x","contents":[]}`)
	}
	app := appOn(t, arms.Provider{URL: "https://provider.invalid", Auth: "none"})
	if _, _, err := planned(t, app, e, prompts, Settings{}); err == nil || !strings.Contains(err.Error(), "cachedContent fixes") {
		t.Errorf("got %v", err)
	}
}
