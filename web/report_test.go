package web_test

import (
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/servertest"
	"github.com/tailgate-ab/tailgate/web"
)

func TestTheTrapIsShownWithItsMismatch(t *testing.T) {
	server := servertest.Start(t, servertest.Options{Config: supportBot})
	trap.send(t, server, "support-bot")
	r, err := server.Client.Report(t.Context(), "support-bot", nil)
	if err != nil {
		t.Fatal(err)
	}
	v := visit(t, server)
	page := v.get("/experiments/support-bot")

	var sections []string
	for _, section := range page.elements("section") {
		sections = append(sections, attribute(section, "id"))
	}
	order := strings.Fields("verdict mismatch arms differences distributions counts why history setup calls changes connect")
	if diff := cmp.Diff(order, sections); diff != "" {
		t.Error(diff)
	}
	finishedOnly := phrase.Millis(*r.Arms[1].Metrics[arms.Total][arms.P95].FinishedOnly)
	page.want(t, http.StatusOK, "mismatch", r.SRM.Finding, r.SRM.Advice)
	page.want(t, http.StatusOK, "verdict", r.Summary, "Reject concise", "Mismatch: timeouts")
	page.want(t, http.StatusOK, "arms", "> 8 s", "finished only: "+finishedOnly)
	page.want(t, http.StatusOK, "distributions", "deadline 8 s", "beyond 8 s", "finished only")
	page.want(t, http.StatusOK, "counts", "Timed out", phrase.Count(r.Arms[1].Endings.Timeout), "Finish rateMismatch")
	v.get(page.link("timed out")).want(t, http.StatusOK, "calls", "total deadline")
	v.get("/").want(t, http.StatusOK, "experiment-support-bot", "Running", "Reject", "Mismatch: timeouts")

	if policy := page.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("policy = %q", policy)
	}
}

func TestDownloadsHoldTheCallsThatThePageShows(t *testing.T) {
	server := servertest.Start(t, servertest.Options{Config: supportBot})
	ladder.of(20).send(t, server, "support-bot")
	next := saved(t, server, "support-bot")
	next.Seed = "another phase"
	put(t, server, next)
	calls := ladder.of(40).calls(saved(t, server, "support-bot"))
	store(t, server, "support-bot", calls...)
	since := trafficEnds.AddDate(0, 0, -4)
	want := len(slices.DeleteFunc(calls, func(c arms.Call) bool { return c.Tags["region"] != "us" || c.StartedAt.Before(since) }))

	v := visit(t, server)
	page := v.get("/experiments/support-bot?tag=region:us&primary=ttft.p50&since=" + since.Format(time.DateOnly))
	counted := fmt.Sprintf("%d calls in phase 2", want)
	page.want(t, http.StatusOK, "verdict", counted, "TTFT p50")
	v.get(page.link("Report as HTML")).want(t, http.StatusOK, "verdict", counted, "TTFT p50")
	rows, err := csv.NewReader(strings.NewReader(v.get(page.link("Calls as CSV")).body)).ReadAll()
	if err != nil || len(rows) != want+1 {
		t.Errorf("the CSV has %d rows (%v), want a header and %d", len(rows), err, want)
	}
	if lines := strings.Count(v.get("/api/v1/experiments/support-bot/calls?in_report=true&tag=region:us&since="+since.Format(time.DateOnly)).body, "\n"); lines != want {
		t.Errorf("with no phase named, the report's calls are %d lines, want %d", lines, want)
	}
	if lines := strings.Count(v.get(page.link("Calls as JSON Lines")).body, "\n"); lines != want {
		t.Errorf("the JSON Lines have %d lines, want %d", lines, want)
	}
}

func TestABadFilterIsExplainedAndCanBePutRight(t *testing.T) {
	v := visit(t, servertest.Start(t, servertest.Options{Config: supportBot}))
	for query, cause := range map[string]string{"since=yesterday": "is not a time", "phase=9": "has no phase 9", "tag=region": "has no value", "phase=all": "one phase"} {
		page := v.get("/experiments/support-bot?" + query)
		page.want(t, http.StatusBadRequest, "fault", cause)
		v.get(page.link("Clear")).want(t, http.StatusOK, "no-calls", "No calls yet")
	}
}

func TestOddDataStillMakesAPage(t *testing.T) {
	server := servertest.Start(t, servertest.Options{})
	v := visit(t, server)
	for name, c := range map[string]arms.Call{
		"instant":   {Total: arms.Some(0.0), TTFT: arms.Some(0.0), OutputTokens: arms.Some[int64](0)},
		"ttft-only": {TTFT: arms.Some(5.0)},
		"timeouts":  {Ending: arms.Timeout, Total: arms.Some(12_000.0)},
		"errors":    {Ending: arms.Error, Total: arms.Some(3.0)},
		"endless":   {Total: arms.Some(arms.MaxCallMs)},
	} {
		for _, count := range []int{1, 3} {
			experiment := withArms(fmt.Sprint(name, count), count)
			put(t, server, experiment)
			var calls []arms.Call
			for i := range 40 { // the third arm gets none
				c.ID, c.Arm, c.StartedAt = fmt.Sprint(i), experiment.Arms[i%min(count, 2)].Name, trafficEnds.Add(time.Duration(i*i)*time.Second)
				calls = append(calls, c)
			}
			store(t, server, experiment.Name, calls...)
			page := v.get("/experiments/" + experiment.Name)
			page.want(t, http.StatusOK, "verdict", "40 calls")
			for _, broken := range []string{"NaN", "Inf", "ZgotmplZ", "%!"} {
				if at := strings.Index(page.body, broken); at >= 0 {
					t.Errorf("%s: %s", experiment.Name, page.body[at-100:at+20])
				}
			}
		}
	}
}

func TestTheListIsSearchedAndPaged(t *testing.T) {
	server := servertest.Start(t, servertest.Options{})
	for i := range 30 {
		put(t, server, withArms(fmt.Sprintf("e%02d", i), 2))
	}
	if _, err := server.Client.SetState(t.Context(), "e00", arms.StateFinished, "model-a"); err != nil {
		t.Fatal(err)
	}
	v := visit(t, server)
	for path, want := range map[string]string{
		v.get("/").link("Next"): "e26 e27 e28 e29 e00", "/?page=99": "e26 e27 e28 e29 e00",
		"/?q=E0&state=finished": "e00", "/?q=9": "e09 e19 e29", "/?q=nothing": "",
	} {
		var names []string
		for _, row := range v.get(path).elements("tr") {
			if name, ok := strings.CutPrefix(attribute(row, "id"), "experiment-"); ok {
				names = append(names, name)
			}
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s lists %q, want %q", path, got, want)
		}
	}
}

func TestAGateThatMeasuredNothingStillMakesAFile(t *testing.T) {
	var file strings.Builder
	if err := web.WriteStandalone(&file, nil, gate.Combine(nil, []string{"concise"})); err != nil {
		t.Fatal(err)
	}
	reply{body: file.String()}.want(t, 0, "gate", "exit code 0", "concise did not change")
}

func BenchmarkPages(b *testing.B) {
	server := servertest.Start(b, servertest.Options{Log: io.Discard})
	for i := range 500 {
		put(b, server, withArms(fmt.Sprintf("e%03d", i), 2))
		if i < 25 {
			ladder.of(500).send(b, server, fmt.Sprintf("e%03d", i))
		}
	}
	put(b, server, withArms("wide", arms.MaxArms))
	ladder.of(10_000).send(b, server, "wide")
	v := visit(b, server)
	for _, page := range [][2]string{{"list of 500", "/"}, {"2 arms", "/experiments/e000"}, {"20 arms", "/experiments/wide"}} {
		b.Run(page[0], func(b *testing.B) {
			var size int
			for b.Loop() {
				size = len(v.get(page[1]).body)
			}
			b.ReportMetric(float64(size)/1000, "kB")
		})
	}
}
