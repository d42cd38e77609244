package web_test

import (
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/html"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

func configured(t testing.TB, yaml string) *arms.Experiment {
	t.Helper()
	file, err := config.Read(config.DefaultPath, func(string) ([]byte, error) { return []byte(yaml), nil })
	if err != nil {
		t.Fatal(err)
	}
	return &file.Experiments[0]
}

const everySetting = `
experiments:
  - name: full
    description: "\nTwo lines,\r\nand a break before them. "
    provider: openai
    app: shop
    match: {model: gpt-5, tags: {step: answer, plan: "a=b, c"}, prompt: "You are\nkind. "}
    shadow_limit: 500
    turn_gap: 2m
    interface: blocking
    primary: ttft.p99
    timeout: 90s
    first_token_timeout: 1500ms
    idle_timeout: 20s
    margin: 7.5%
    assignment: external
    observational: true
    seed: " spaced "
    guardrails: ["unfinished <= +1pp", "total.p99 <= 8s"]
    arms:
      - {name: control, weight: 1.5, system: ""}
      - name: passage
        weight: 0
        system_replace: {find: "a\r\nb\nc", with: ""}
        system_append: "\n\n</textarea>"
        model: gpt-5-mini
        provider: ollama
        params: {seed: 12345678901234567890, stop: null}
        vars: {top_k: [1, "<b>"]}
        price: {input: 0.25, output: 2, cached: 0.025, cache_write: 0.3}
`

const editFull = "/experiments/full/edit"

func startFull(t *testing.T) (*servertest.Server, *visitor) {
	server := servertest.Start(t, servertest.Options{Config: everySetting})
	return server, visit(t, server)
}

func TestAnEditKeepsEveryOtherSettingAndAPause(t *testing.T) {
	server, v := startFull(t)
	fields := v.get(editFull).fields()
	v.post("/experiments/full/state", url.Values{"state": {"paused"}}).want(t, http.StatusOK, "paused", "Everyone gets control")
	want := saved(t, server, "full")
	want.Margin, want.Version = 0.2, want.Version+1

	fields.Set("margin", "20%")
	fields.Set("name", "another")
	v.post(editFull, fields).want(t, http.StatusOK, "paused", "Paused")
	if diff := cmp.Diff(want, saved(t, server, "full")); diff != "" {
		t.Error(diff)
	}
}

func TestTheFormHasAFieldForEverySetting(t *testing.T) {
	shadow := configured(t, supportBot)
	shadow.Shadow, shadow.Traffic = true, new(arms.Share(0.007))
	full := configured(t, everySetting)
	// A new experiment has no earlier text to take its line endings and spaces from.
	full.Description, full.Seed, full.Arms[1].SystemReplace.Find = "Two\nlines", "seed", "a\nb"
	for field, value := range reflect.ValueOf(*full).Fields() {
		if !field.Anonymous && value.IsZero() && reflect.ValueOf(*shadow).FieldByName(field.Name).IsZero() {
			t.Errorf("no experiment here sets %s", field.Name)
		}
	}
	from, to := servertest.Start(t, servertest.Options{}), servertest.Start(t, servertest.Options{})
	for _, want := range []*arms.Experiment{full, shadow} {
		put(t, from, want)
		v := visit(t, to)
		if page := v.post("/new", visit(t, from).get("/experiments/"+want.Name+"/edit").fields()); page.text("review") != "" {
			v.post("/new", page.confirmed())
		}
		if lost := want.Changes(saved(t, to, want.Name)); len(lost) > 0 {
			t.Errorf("the form changed %v", lost)
		}
	}
}

func TestAZeroIsNeverTakenForTheDefault(t *testing.T) {
	server := servertest.Start(t, servertest.Options{})
	for setting, want := range map[string]int{`"timeout": "0s"`: 422, `"turn_gap": "0"`: 422, `"shadow_limit": 0`: 422, `"idle_timeout": "0s"`: 201} {
		answer := server.Do(t, "PUT", "/api/v1/experiments/zero", `{"arms": [{"name": "control"}], `+setting+`}`, "Content-Type", "application/json")
		if answer.Status != want || want == 422 && !strings.Contains(answer.Body, "cannot be 0") {
			t.Errorf("%s: status %d, want %d: %s", setting, answer.Status, want, answer.Body)
		}
	}
}

func TestAnEditThatStartsAPhaseAsksFirst(t *testing.T) {
	server, v := startFull(t)
	fields := v.get(editFull).fields()
	fields.Set("arms[1].model", "gpt-5-nano")
	review := v.post(editFull, fields)
	review.want(t, http.StatusOK, "review", "Saving starts phase 2", "passage: model", "gpt-5-nano")
	if phase := saved(t, server, "full").Phase; phase != 1 {
		t.Fatalf("phase = %d before the edit was confirmed", phase)
	}
	fields = review.confirmed()
	fields.Set("arms[0].model", "unseen")
	v.post(editFull, fields).want(t, http.StatusOK, "review", "control: model") // a confirmation covers only what was shown
	v.post(editFull, review.confirmed()).want(t, http.StatusOK, "no-calls", "No calls in phase 2 yet")
	v.get("/experiments/full?phase=1").want(t, http.StatusOK, "setup", "gpt-5-mini")
}

func TestAnEditDoesNotQuietlyUndoSomeoneElses(t *testing.T) {
	server, v := startFull(t)
	mine, theirs := v.get(editFull).fields(), saved(t, server, "full")
	theirs.Margin = 0.3
	put(t, server, theirs)

	mine.Set("description", "mine")
	v.post(editFull, mine).want(t, http.StatusOK, "review", "Someone else has changed", "margin", "30%")
	if margin := saved(t, server, "full").Margin; margin != theirs.Margin {
		t.Errorf("margin = %s, want theirs kept", margin)
	}
}

func TestAFaultIsShownAtItsFieldWithAllThatWasTyped(t *testing.T) {
	_, v := startFull(t)
	for _, test := range []struct{ field, typed, label string }{
		{"name", "full", "Name"}, {"timeout", "60", "Timeout"}, {"timeout", "0", "Timeout: cannot be 0"}, {"margin", "0.1", "Margin"},
		{"traffic", "120", "Traffic"}, {"match.tags", "step", "Only calls with these tags"}, {"app", "a b", "App"}, {"shadow_limit", "many", "Most copies"},
		{"guardrails", "fast please", "Guardrails"}, {"guardrails", "total.typical <= +5%", "Guardrails"}, {"provider", "nobody", "Provider"},
		{"observational", "yes", "The split: needs “Who picks the arm”"}, {"arms[1].name", "control", "Name in arm control"},
		{"arms[1].weight", "half", "Weight in arm variant"}, {"arms[0].price", "3", "Price of a million tokens in arm control"},
		{"arms[1].params", "{temperature: 1}", "Request parameters in arm variant"}, {"arms[1].params", `{"stream": true}`, "Request parameters in arm variant"},
	} {
		field, typed := test.field, test.typed
		fields := v.get("/new").fields()
		fields.Set("name", "fresh")
		fields.Set("description", "A long description")
		fields.Set(field, typed)
		page := v.post("/new", fields)
		page.want(t, http.StatusUnprocessableEntity, "main", "Nothing was saved"+test.label)
		if !slices.ContainsFunc(page.elements("*"), func(n *html.Node) bool { return has(n, "aria-invalid") && attribute(n, "name") == field }) {
			t.Errorf("%s is not marked", field)
		}
		if diff := cmp.Diff(fields, page.fields()); diff != "" {
			t.Errorf("%s: %s", field, diff)
		}
	}
}

func TestArmsAreAddedAndRemovedWithoutSaving(t *testing.T) {
	server, v := startFull(t)
	fields := v.get(editFull).fields()
	fields.Set("add", "arm")
	fields = v.post(editFull, fields).fields()
	fields.Set("arms[2].name", "third")
	fields.Set("remove", "1")
	fields = v.post(editFull, fields).fields()
	if diff := cmp.Diff([]string{"control", "passage"}, saved(t, server, "full").ArmNames()); diff != "" {
		t.Error(diff)
	}
	v.post(editFull, v.post(editFull, fields).confirmed())
	if diff := cmp.Diff([]arms.Arm{{Name: "third", Weight: new(0.0)}}, saved(t, server, "full").Arms[1:]); diff != "" {
		t.Error(diff)
	}
}

func TestDeletingNeedsTheNameTyped(t *testing.T) {
	_, v := startFull(t)
	page := v.post("/experiments/full/delete", url.Values{"name": {"ful"}, "version": {"1"}})
	page.want(t, http.StatusUnprocessableEntity, "main", "Nothing was deleted")
	fields := page.fields()
	fields.Set("name", "full")
	v.post("/experiments/full/delete", fields).want(t, http.StatusOK, "main", "Send your first call")
	v.get("/experiments/full").want(t, http.StatusNotFound, "main", `There is no experiment "full"`)
	v.get("/nowhere").want(t, http.StatusNotFound, "main", "There is no page")
}
