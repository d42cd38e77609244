package web_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

var screenshots = flag.String("screenshots", "", "a `folder` to save a picture of every page in")

// gallery walks through every page in every state that looks different.
func gallery(t *testing.T, see func(b *browser, name string)) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{Env: tokens})
	b := openBrowser(t, server.URL)
	show := func(name, path string) {
		b.open(path)
		// A refresh would only compete for the processor.
		evaluate[bool](b, `document.querySelector("[data-live]")?.click(), true`)
		see(b, name)
	}
	show("sign-in", "/")
	b.fill("token", adminToken)
	b.press("main button")
	show("list-empty", "/")
	show("new", "/new")
	stock(t, server)
	show("list", "/")
	for _, name := range []string{"support-bot", "no-data", "twenty-arms", "unlogged", "agent", "ship", "trade-off", "either", "wait", "control-fails", "guarded", "shadow"} {
		show(name, "/experiments/"+name)
	}
	b.click("[data-opens=ramp]")
	see(b, "ramp")
	show("by-region", "/experiments/support-bot?by=region&since=2026-11-12")
	b.click("[data-opens=finish]")
	see(b, "dialog")
	b.open("/experiments/support-bot/edit")
	b.fill("arms[1].system_replace.with", "Answer in one sentence, and cite the manual.")
	b.press("#save")
	see(b, "edit")
	show("calls", "/experiments/support-bot/calls")
	show("preview", "/experiments/support-bot/preview?arm=concise")
	b.refusalsExpected.Store(true)
	b.open("/experiments/no-data")
	b.click("[data-opens=delete]")
	b.fill("name", "mistyped")
	b.press("#delete .primary")
	see(b, "question")
}

func stock(t *testing.T, server *servertest.Server) {
	bot := configured(t, supportBot)
	put(t, server, bot)
	trap.send(t, server, bot.Name)

	bot.Name, bot.Description, bot.Interface = "no-data", "", arms.Streaming
	put(t, server, bot)
	bot.Name, bot.Interface, bot.Provider, bot.Timeout = "unlogged", arms.Blocking, "", bot.Timeout*4/10
	put(t, server, bot)
	traffic{users: 2500, unlogged: true, length: func(arm int, _ bool) float64 { return 0.6 + 0.6*float64(arm) }}.send(t, server, bot.Name)

	stockTwentyArms(t, server)
	stockAgent(t, server)
	stockShadow(t, server)
	for _, name := range []string{"ship", "trade-off", "either", "wait", "control-fails"} {
		stockDecision(t, server, name)
	}
	stockList(t, server, 65-11)
}

// overflow lists what sticks out of the window, outside a box that scrolls.
const overflow = `[...document.querySelectorAll("main *:not(.scroll *, .sections *, pre *, .unseen, .unseen *)")]
	.filter((element) => element.getBoundingClientRect().right > innerWidth + 1)
	.slice(0, 3).map((element) => "too wide: " + element.outerHTML.slice(0, 150))`

const audit = `axe.run({preload: false, resultTypes: ["violations"]}).then((result) => result.violations.map(
	(fault) => fault.impact + " " + fault.id + ": " + fault.nodes[0].html.slice(0, 200) + "\n" + fault.nodes[0].failureSummary))`

func TestEveryPageFitsItsWindowAndPassesAxe(t *testing.T) {
	axe, err := os.ReadFile(os.Getenv("TAILGATE_AXE"))
	if err != nil {
		t.Run("axe", func(t *testing.T) { missing(t, "TAILGATE_AXE does not name axe-core's axe.min.js") })
	}
	gallery(t, func(b *browser, name string) {
		if *screenshots != "" {
			b.photograph(name, phone, desktop)
		}
		check := func(width int64, scheme string) {
			b.look(width, scheme)
			faults := evaluate[[]string](b, overflow)
			if axe != nil {
				faults = append(faults, evaluate[[]string](b, audit)...)
			}
			for _, fault := range faults {
				t.Errorf("%s, %d px, %s: %s", name, width, scheme, fault)
			}
		}
		evaluate[bool](b, string(axe)+";true")
		check(phone, "dark")
		evaluate[bool](b, `document.querySelectorAll("details:not(figure *)").forEach((details) => details.open = true), true`)
		check(desktop, "light")
		b.expect(`[...document.querySelectorAll(".term")].every((term) => term.popoverTargetElement)`)
	})
}

func (b *browser) save(name string, picture []byte) {
	if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) photograph(name string, widths ...int64) {
	for _, width := range widths {
		for _, scheme := range []string{"dark", "light"} {
			b.look(width, scheme)
			b.save(fmt.Sprintf("%s-%d-%s", name, width, scheme), run(b, chromedp.FullScreenshot(100)))
		}
	}
}
