package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/internal/report"
)

func TestAnExperimentsLife(t *testing.T) {
	s := start(t, "")
	const even = `{"arms":[{"name":"a","weight":50},{"name":"b","weight":50,"params":{"top_p":null}}]}`
	contains(t, s.send(http.StatusOK, "GET", "", ""), `"experiments":[]`)
	s.send(http.StatusOK, "PUT", "/bot?dry_run=true", even)
	s.send(http.StatusNotFound, "GET", "/bot", "")
	contains(t, s.send(http.StatusCreated, "PUT", "/bot", even), `"phase":1`, `"state":"running"`, `"timeout":"10m"`, `"top_p":null`)

	stored := s.send(http.StatusOK, "GET", "/bot", "")
	contains(t, s.send(http.StatusOK, "PUT", "/bot", stored.Raw), `"changes":[]`, `"phase":1`)

	s.send(http.StatusOK, "PUT", "/bot/state", `{"state":"paused"}`)
	contains(t, s.send(http.StatusOK, "PUT", "/bot", strings.Replace(even, "50", "95", 1)), `"phase":2`, `"state":"paused"`, `"field":"a: weight"`)
	contains(t, s.send(http.StatusUnprocessableEntity, "PUT", "/bot/state", `{"state":"finished","winner":"c"}`), "winner", "a, b")
	s.send(http.StatusOK, "PUT", "/bot/state", `{"state":"finished","winner":"b"}`)
	for unit := range 20 {
		contains(t, s.send(http.StatusOK, "GET", fmt.Sprint("/bot/assignment?unit=", unit), ""), `"arm":"b"`)
	}

	s.send(http.StatusNoContent, "DELETE", "/bot", "")
	contains(t, s.send(http.StatusNotFound, "GET", "/bot/report", ""), "there is no experiment")
}

func TestABadExperimentIsRefusedWithThePlace(t *testing.T) {
	s := start(t, "")
	for body, want := range map[string]string{
		`{"arms":[{"name":"a","wieght":1}]}`:                       "arms[0].wieght",
		`{"arms":[{"name":"a"},{"name":"a"}]}`:                     "arms[1].name",
		`{"timeout":"60","arms":[{"name":"a"}]}`:                   "not a length of time",
		`{"name":"other","arms":[{"name":"a"}]}`:                   "the path says",
		`{"arms":[{"name":"a","system":{"file":"prompt.txt"}}]}`:   "arms[0].system",
		`{"provider":"http://127.0.0.1:1","arms":[{"name":"a"}]}`:  "not a configured provider",
		`{"providers":{"p":{"url":"x"}},"arms":[{"name":"a"}]}`:    "providers",
		`{"arms":[{"name":"a","api_key_env":"HOME"}]}`:             "api_key_env",
		`{"arms":[{"name":"a"},{"name":"b","provider":"gemini"}]}`: "would receive the caller's key",
	} {
		contains(t, s.send(http.StatusUnprocessableEntity, "PUT", "/bot", body), want)
	}
	contains(t, s.send(http.StatusOK, "GET", "", ""), `"experiments":[]`)
}

func TestARampIsComparedWithinItsOwnPhase(t *testing.T) {
	s := start(t, "")
	for phase, weights := range [][2]int{{100, 0}, {50, 50}} {
		s.Do(t, "PUT", "/api/v1/experiments/bot", fmt.Sprintf(`{"arms":[{"name":"a","weight":%d},{"name":"b","weight":%d}]}`, weights[0], weights[1]))
		experiment, err := s.Client.Experiment(t.Context(), "bot")
		if err != nil {
			t.Fatal(err)
		}
		var rows strings.Builder
		for i := range 1000 {
			unit := fmt.Sprint("u", 1000*phase+i)
			fmt.Fprintf(&rows, `{"arm":%q,"unit":%q,"total_ms":%d}`+"\n", experiment.Assign(unit).Name, unit, 3000-2000*phase+i%50)
		}
		s.send(http.StatusOK, "POST", "/bot/calls", rows.String())
	}
	if r := s.report(""); r.SRM.Diagnosis != report.Healthy || r.Comparisons[0].Verdict != report.Same || r.Arms[0].Calls+r.Arms[1].Calls != 1000 {
		t.Errorf("phase 2: %s", r.Summary)
	}
	if r := s.report("phase=1"); r.SRM.Diagnosis != report.Healthy || r.Arms[0].Calls != 1000 {
		t.Errorf("phase 1: %s", r.Summary)
	}
}

func TestFiltersSelectCallsAndAMisspeltOneIsRefused(t *testing.T) {
	s := start(t, twoArms)
	s.send(http.StatusOK, "POST", "/bot/calls", `
{"arm":"control","total_ms":1,"started_at":"2026-03-01T10:00:00Z","tags":{"region":"eu","plan":"a,b:c"}}
{"arm":"control","total_ms":2,"started_at":"2026-03-02T10:00:00Z","tags":{"region":"eu"}}
{"arm":"control","total_ms":3,"started_at":"2026-03-03T10:00:00Z","tags":{"region":"us"}}`)
	for query, want := range map[string]int64{
		"": 3, "tag=region:eu": 2, "tag=region:eu&tag=plan:a,b:c": 1, "since=2026-03-02": 2, "until=2026-03-02&since=": 1, "source=proxy": 0,
	} {
		exported := strings.Count(s.send(http.StatusOK, "GET", "/bot/calls?"+query, "").Raw, "\n")
		if got := s.report(query).Arms[0].Calls; got != want || int64(exported) != want {
			t.Errorf("%s: %d calls reported and %d exported, want %d", query, got, exported, want)
		}
	}
	for query, want := range map[string]string{"tags=region:eu": "tags", "tag=region": "has no value", "since=soon": "not a time", "phase=7": "no phase 7"} {
		contains(t, s.send(http.StatusUnprocessableEntity, "GET", "/bot/report?"+query, ""), want)
	}
}

func TestOpenAPIDescribesTheRoutes(t *testing.T) {
	spec := gjson.Parse(start(t, "").Do(t, "GET", "/openapi.json", "").Body)
	contains(t, spec.Get("paths.@keys"), "/report", "/starts", "/calls", "/outcomes", "/assignment")
	contains(t, spec.Get("components.schemas.Call.properties.ttft_ms.type"), "number", "null")
	contains(t, spec.Get("components.schemas.Call.required"), `["arm"]`)
}
