package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// stockAgent makes an experiment whose slowest turn has a tool, a retry and an
// answer in ten seconds, and whose next slowest loops until it gives up.
func stockAgent(t *testing.T, server *servertest.Server) {
	e := withArms("agent", 2)
	put(t, server, e)
	var calls []arms.Call
	add := func(unit string, start, ttft, total float64, flags arms.Flags) *arms.Call {
		calls = append(calls, arms.Call{
			ID: fmt.Sprint(unit, "-", start), Turn: "first", Unit: unit, Arm: e.Assign(unit).Name, Phase: 1, Ending: arms.OK, Flags: flags, Noted: true,
			StartedAt: trafficEnds.Add(time.Duration(start) * time.Millisecond), Streamed: true, TTFT: arms.Some(ttft), Total: arms.Some(total),
			InputTokens: arms.Some(int64(900 + start/10)), OutputTokens: arms.Some(int64(total-ttft) / 10),
		})
		return &calls[len(calls)-1]
	}
	add("slowest", 0, 1500, 2000, arms.AskedTool)
	refused := add("slowest", 4000, 0, 500, 0)
	refused.Ending, refused.Status, refused.TTFT = arms.Error, arms.Some[int64](http.StatusTooManyRequests), arms.Maybe[float64]{}
	add("slowest", 6000, 1000, 4000, 0)
	for round := range 40 {
		add("<b>loop</b>", 200*float64(round), 100, 150, arms.AskedTool)
	}
	for user := range 100 {
		add(fmt.Sprint("user-", user), 0, 300, 400, arms.AskedTool)
		add(fmt.Sprint("user-", user), 500, 300, 900+5*float64(user), 0)
	}
	store(t, server, e.Name, calls...)
}

func TestASlowTurnOpensAsAWaterfallOfItsCalls(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{})
	stockAgent(t, server)
	b := openBrowser(t, server.URL)
	b.open("/experiments/agent")
	b.await(".turn summary", "3 calls, 2 s in tools, 2 s in retries")
	b.expect(`!document.querySelector(".turn table").checkVisibility()`)
	b.click(".turn summary")
	b.await(".turn[open] table", "2. Failed with status 429")

	// Each bar's start and end, in seconds, if the last one ends at ten.
	bars := evaluate[string](b, `(() => {
		const edges = (bar) => [bar.getBBox().x, bar.getBBox().x + bar.getBBox().width];
		const bars = [...document.querySelectorAll(".turn[open] tbody .step")].map(edges);
		const zero = document.querySelector(".turn[open] .zero").getBBox().x;
		return bars.map((bar) => bar.map((x) => (10 * (x - zero) / (bars.at(-1)[1] - zero)).toFixed(1)).join("-")).join(" ");
	})()`)
	if want := "0.0-1.5 1.5-2.0 4.0-4.5 6.0-7.0 7.0-10.0"; bars != want {
		t.Errorf("the bars span %s, want %s", bars, want)
	}

	page := visit(t, server).get("/experiments/agent")
	page.want(t, http.StatusOK, "turns", "40 calls, 1.95 s in tools, unanswered", "<b>loop</b>", "other 10 calls")
	if text := visit(t, server).get("/experiments/agent?per=call").text("turns"); strings.Contains(text, "Slowest") {
		t.Errorf("the page of single calls lists turns: %s", text)
	}
}

func TestADownloadHoldsTheCallsThatCountOnlyInsideATurn(t *testing.T) {
	server, b := startBot(t, servertest.Options{})
	call := func(id, turn string, second int, flags arms.Flags) arms.Call {
		return arms.Call{
			ID: id, Turn: turn, Unit: "someone", Arm: "control", Ending: arms.OK, Flags: flags,
			StartedAt: trafficEnds.Add(time.Duration(second) * time.Second), Total: arms.Some(900.0),
		}
	}
	store(t, server, "support-bot", call("route", "1", 0, arms.Unmatched), call("draft", "1", 1, 0), call("answer", "1", 2, 0),
		call("route-2", "2", 100, arms.Unmatched), call("refuse-2", "2", 101, arms.Unmatched))
	b.open(botPage)
	b.click("#scope [popovertarget=about-turn]")
	b.await("#about-turn", "All that a person waits for")
	b.keys(kb.Escape)
	if in, out := b.rowsOf("Calls as CSV"), b.rowsOf("Other calls as CSV"); in != 3 || out != 2 {
		t.Errorf("per turn, the downloads hold %d and %d calls, want 3 and 2", in, out)
	}
	b.fill("per", "call")
	b.press("#filters button")
	if in, out := b.rowsOf("Calls as CSV"), b.rowsOf("Other calls as CSV"); in != 2 || out != 3 {
		t.Errorf("per call, the downloads hold %d and %d calls, want 2 and 3", in, out)
	}
}
