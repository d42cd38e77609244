package web_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// keyboard is a browser without a pointer. Among its keys, \t is Tab and \r is Enter.
type keyboard interface {
	open(path string)
	keys(keys string)
	// isTrue is also false while one page gives way to another.
	isTrue(condition string) bool
}

func (b *browser) keys(keys string) { run(b, chromedp.KeyEvent(keys)) }

func (b *browser) isTrue(condition string) bool {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	holds, _ := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
	return holds
}

func TestAnExperimentIsRunByKeyboardAlone(t *testing.T) {
	t.Run("Chromium", func(t *testing.T) {
		runByKeyboard(t, func(origin string) keyboard { return openBrowser(t, origin) })
	})
	t.Run("Firefox", func(t *testing.T) {
		runByKeyboard(t, func(origin string) keyboard { return openFirefox(t, origin) })
	})
}

func runByKeyboard(t *testing.T, start func(origin string) keyboard) {
	server := servertest.Start(t, servertest.Options{Config: withProvider(t), Env: tokens})
	k := start(server.URL)
	// at presses Tab until the element has the focus, and then the keys.
	at := func(selector, keys string) {
		t.Helper()
		for tabs := 0; !k.isTrue(fmt.Sprintf("document.activeElement.matches(%q)", selector)); tabs++ {
			if k.keys("\t"); tabs > 60 {
				t.Fatalf("Tab does not reach %s", selector)
			}
		}
		k.keys(keys)
	}
	see := func(selector, text string) {
		t.Helper()
		servertest.Eventually(t, selector+" shows "+text, func() bool {
			return k.isTrue(fmt.Sprintf(`document.readyState === "complete" && document.querySelector(%q).innerText.includes(%q)`, selector, text))
		})
	}

	k.open("/")
	at("#token", adminToken+"\r")
	see("main", "Send your first call")
	at("a.primary", "\r")
	see("h1", "New experiment")
	at("#name", "shorter")
	at("#provider", "local")
	at("#interface", "Blocking")
	at("#arm-1 [name$=prompt]", "Change")
	at("#arm-1 [name$=find]", "Explain.\tBe brief.")
	at("#save", "\r")
	see("#setup ins", "Be brief.")

	at("[data-opens=weights]", "\r")
	at("[name='arms[1].weight']", "40\r")
	see("#moves", "of the units in variant will move to control")
	at("#review button", "\r")
	see("#no-calls", "No calls in phase 2")
	ladder.of(600).send(t, server, "shorter")
	see("#verdict", "Ship variant") // by a live refresh
	at("[name=tag]", "region: e")
	at("#filters button", "\r")
	see("#verdict", "region=eu")

	at("#pause", "\r")
	see("#paused", "Everyone gets control")
	at("[data-opens=finish]", "\r")
	at("#finish [value=control]", " ")
	at("#finish .primary", "\r")
	see("#finished", "Everyone gets control")
	at("[data-opens=delete]", "\r")
	at("#delete-name", "shorter\r")
	see("main", "Send your first call")
}
