package web_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// rowsOf downloads the CSV behind a link, and counts its calls.
func (b *browser) rowsOf(link string) int {
	return evaluate[int](b, `fetch([...document.links].find((a) => a.textContent === `+strconv.Quote(link)+`).href)
		.then((r) => r.ok ? r.text() : "").then((text) => text.split("\n").length - 2)`)
}

func TestADownloadHoldsTheReportsCallsAndOffersTheRestApart(t *testing.T) {
	server, b := startBot(t, servertest.Options{})
	calls := ladder.of(30).calls(saved(t, server, "support-bot"))
	calls[0].Preview = true
	calls[1].Attempt, calls[1].Unit = 1, ""
	store(t, server, "support-bot", calls...)
	setState(t, server, arms.StatePaused, "")
	if answer := server.Do(t, "POST", "/api/v1"+botPage+"/calls", `{"arm": "control", "ending": "ok", "total_ms": 0}`); answer.Status >= 300 {
		t.Fatal(answer.Body)
	}
	b.open(botPage + "?utm_source=newsletter")
	b.await("#verdict", fmt.Sprintf("%d calls in phase 1", len(calls)-2))
	if counted, rest := b.rowsOf("Calls as CSV"), b.rowsOf("Other calls as CSV"); counted != len(calls)-2 || rest != 3 {
		t.Errorf("the downloads hold %d and %d calls, want %d and 3", counted, rest, len(calls)-2)
	}
}

func TestALinkAndItsControlsShowTheSameReportLater(t *testing.T) {
	server, b := startBot(t, servertest.Options{})
	calls := ladder.of(60).calls(saved(t, server, "support-bot"))
	store(t, server, "support-bot", calls...)
	b.open(botPage)
	b.fill("tag", "region:eu")
	b.fill("since", "2026-11-01 09:00 UTC ")
	b.press("#filters button")
	b.await("#verdict", "region=eu")
	shared := evaluate[string](b, "location.pathname + location.search")
	b.back(botPage)
	b.holds("tag", "")
	b.holds("since", "")

	ramped := saved(t, server, "support-bot")
	ramped.Arms[1].Weight = new(10.0)
	put(t, server, ramped)
	b.open(shared)
	b.await("#verdict", "calls in phase 1")

	const day = "2026-11-12"
	b.open(botPage + "?phase=1&since=" + day + "&until=" + day)
	thatDay := slices.DeleteFunc(calls, func(c arms.Call) bool { return c.StartedAt.Format(time.DateOnly) != day })
	b.await("#verdict", fmt.Sprintf("%d calls in phase 1", len(thatDay)))
}

func TestCallsAreListedByArmMetricAndEnding(t *testing.T) {
	server, b := startBot(t, servertest.Options{})
	call := func(id, arm string, ttft, total float64) arms.Call {
		return arms.Call{ID: id, Arm: arm, Ending: arms.OK, TTFT: arms.Some(ttft), Total: arms.Some(total), Tags: map[string]string{"plan": arm}}
	}
	failed := call("failed", "concise", 1, 1)
	failed.Ending, failed.Status = arms.Error, arms.Some[int64](529)
	store(t, server, "support-bot", call("slowest", "control", 950, 7000), call("long", "concise", 100, 5000), call("late", "concise", 900, 1000), failed)
	listed := func(want string) {
		t.Helper()
		b.expect(`[...document.querySelectorAll("#calls td:last-child bdi")].map((id) => id.textContent).join() === "` + want + `"`)
	}

	b.open(botPage + "?by=plan&primary=ttft.p95")
	b.await("#segments table", "control")
	b.expect(`[...document.querySelectorAll("#segments tbody th bdi")].map((v) => v.textContent).join() === "concise,control"`)
	b.press(".call-links li:last-child a")
	listed("late,long")
	b.fill("metric", "total")
	b.fill("arm", "")
	b.press("#filters button")
	listed("slowest,long,late")
	b.fill("ending", "error")
	b.press("#filters button")
	listed("failed")
	b.await("#calls", "HTTP 529")
}
