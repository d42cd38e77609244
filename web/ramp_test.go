package web_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// stockShadow makes a shadow of 200 requests, whose copies each cost a cent.
func stockShadow(t *testing.T, server *servertest.Server) {
	e := withArms("shadow", 2)
	e.App, e.Shadow, e.Traffic, e.Match.Tags = "shop", true, new(arms.Share(0.5)), map[string]string{"step": "answer"}
	e.Arms[1].Price = &arms.Price{Input: 5, Output: 50}
	put(t, server, e)
	var calls []arms.Call
	for i := range 400 {
		calls = append(calls, arms.Call{
			ID: fmt.Sprint(i), Unit: fmt.Sprint(i / 2), Arm: e.Arms[i%2].Name, Flags: arms.Copy * arms.Flags(i%2), Ending: arms.OK, StartedAt: trafficEnds,
			Total: arms.Some(float64(1000 + i)), InputTokens: arms.Some[int64](1000), OutputTokens: arms.Some[int64](100),
		})
	}
	store(t, server, e.Name, calls...)
}

func TestAShadowSaysWhatItCostsAndIsRampedToRealUsers(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{})
	stockShadow(t, server)
	b := openBrowser(t, server.URL)
	b.open("/?q=shop")
	for _, tag := range []string{"shadow", "50% of traffic", "app shop", "step=answer"} {
		b.await("#experiment-shadow th .row", tag)
	}
	b.press("#experiment-shadow a")
	b.await("#shadowed", "This is a shadow: every user got control")
	b.await("#shadowed", "cost about $2")
	b.await(".base-url", "/x/shop")
	b.click("[data-opens=ramp]")
	b.keys("10")
	b.fill("shadow", "")
	b.press("#ramp .primary")
	b.await("#no-calls", "No calls in phase 2")
	if e := saved(t, server, "shadow"); e.Shadow || e.Coverage() != 0.1 || e.Match.Tags["step"] != "answer" {
		t.Errorf("the ramp saved %+v", e)
	}
}

func TestAChangeThatMovesUnitsSaysHowManyFirst(t *testing.T) {
	server, b := startBot(t, servertest.Options{})
	ladder.of(200).send(t, server, "support-bot")
	var inControl int
	for user := range 200 {
		if saved(t, server, "support-bot").Assign(fmt.Sprint("user-", user)).Name == "control" {
			inControl++
		}
	}
	change := func(dialog, name, value string) {
		b.open(botPage)
		b.click("[data-opens=" + dialog + "]")
		b.fill(name, value)
		b.press("#" + dialog + " .primary")
	}
	change("weights", "arms[1].weight", "150")
	b.await("#moves", fmt.Sprintf("50%% of the units in control (about %d so far) will move to concise", (inControl+1)/2))
	change("ramp", "traffic", "20%")
	b.await("#moves", "80% of the units in concise")
	if phase := saved(t, server, "support-bot").Phase; phase != 1 {
		t.Fatalf("phase = %d before anyone confirmed", phase)
	}
	b.press("#review button")
	change("ramp", "traffic", "60") // which moves nobody, and so asks nothing
	b.await("#changes li", "20% → 60%")
}

func TestPooledPhasesAreTheSameInTheReportItsListsAndItsDownloads(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{})
	e := withArms("ramped", 3)
	var pooled []arms.Call
	for phase, weights := range [][]float64{{1, 1, 1}, {8, 1, 1}, {1, 1, 0}} {
		for i := range weights {
			e.Arms[i].Weight = &weights[i]
		}
		e.Seed = fmt.Sprint(min(phase, 1)) // which keeps the first phase apart
		put(t, server, e)
		calls := ladder.of(150).calls(saved(t, server, e.Name))
		for i := range calls {
			calls[i].Unit += fmt.Sprint("-", phase)
		}
		if store(t, server, e.Name, calls...); phase > 0 {
			pooled = append(pooled, slices.DeleteFunc(calls, func(c arms.Call) bool { return c.Arm == "model-b" || c.Tags["region"] != "us" })...)
		}
	}
	b := openBrowser(t, server.URL)
	b.open("/experiments/ramped")
	b.fill("tag", "region:us")
	b.press("#filters button")
	scope := fmt.Sprintf("%d calls in phases 2 and 3", len(pooled))
	b.await("#scope", scope)
	b.press("#filters a:last-child")
	b.await("#scope", scope)
	if rows := b.rowsOf("Calls as CSV"); rows != len(pooled) {
		t.Errorf("the download holds %d calls, want %d", rows, len(pooled))
	}

	b.press(".call-links a")
	b.await(".lede", "Phases 2 and 3, region=us")
	b.fill("arm", "")
	b.fill("metric", "input_tokens")
	b.press("#filters button")
	pooled = slices.DeleteFunc(pooled, func(c arms.Call) bool { return c.Ending != arms.OK })
	slices.SortFunc(pooled, func(a, b arms.Call) int { return int(b.InputTokens.Value - a.InputTokens.Value) })
	listed := evaluate[[]string](b, `[...document.querySelectorAll("#calls td:last-child bdi")].map((id) => id.textContent)`)
	ranksAs := func(id string, want arms.Call) bool { // calls may tie
		return slices.ContainsFunc(pooled, func(c arms.Call) bool { return c.ID == id && c.InputTokens == want.InputTokens })
	}
	if !slices.EqualFunc(listed, pooled[:25], ranksAs) {
		t.Errorf("the list is %v, want the longest prompts of both phases", listed)
	}
}
