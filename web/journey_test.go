package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/servertest"
	"github.com/tailgate-ab/tailgate/web"
)

// withProvider returns the configuration of a provider named local.
func withProvider(t *testing.T) string {
	provider := httptest.NewServer(scripted.New(func(scripted.Request) scripted.Reply { return scripted.Reply{} }))
	t.Cleanup(provider.Close)
	return fmt.Sprintf("providers: {local: {url: %q, auth: none}}\n", provider.URL+"/v1")
}

// ask sends a user's call through the proxy, and returns the arm that served it.
func ask(t *testing.T, baseURL, unit string) string {
	t.Helper()
	body := fmt.Sprintf(`{"model": "m", "user": %q, "stream": true, "messages": [{"role": "system", "content": "Explain."}, {"role": "user", "content": "Hi"}]}`, unit)
	response, err := http.Post(baseURL+"/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if reply, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Fatalf("the proxy answered %d: %s", response.StatusCode, reply)
	}
	return response.Header.Get("Tailgate-Arm")
}

func TestAnExperimentIsRunFromStartToFinishInABrowser(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{Config: withProvider(t)})
	b := openBrowser(t, server.URL)
	b.open("/")
	b.await("main", "Send your first call")

	b.press("a.primary[href='/new']")
	for _, field := range [][2]string{
		{"name", "shorter"}, {"provider", "local"}, {"interface", "blocking"}, {"arms[0].weight", "95"}, {"arms[1].weight", "5"},
		{"arms[1].name", "short"}, {"arms[1].prompt", "passage"}, {"arms[1].system_replace.find", "Explain."}, {"arms[1].system_replace.with", "Be brief."},
	} {
		b.fill(field[0], field[1])
	}
	b.press("[name=add]")
	b.press("#arm-2 [name=remove]")
	b.follow(chromedp.SendKeys(chromedp.CSS("#timeout"), kb.Enter))
	b.await("#setup ins", "Be brief.")

	baseURL := evaluate[string](b, `document.querySelector(".base-url code").textContent`)
	ask(t, baseURL, "someone")
	b.await("#verdict", "1 call")

	b.click("[data-opens=weights]")
	b.fill("arms[0].weight", "50")
	b.fill("arms[1].weight", "50")
	b.press("#weights .primary")
	b.await("#moves", "of the units in control")
	b.press("#review button")
	ladder.of(600).send(t, server, "shorter")
	b.await("#verdict", "Ship short")
	b.await("#why", "tokens")

	b.fill("tag", "region:eu")
	b.press("#filters button")
	b.await("#verdict", "region=eu")
	b.expect(`location.search === "?tag=region%3Aeu"`)
	b.press(".chip")
	b.await("#scope", "phases 1 and 2")

	b.press("#pause")
	b.await("#paused", "Everyone gets control")
	b.click("[data-opens=finish]")
	b.click("#finish [value=short]")
	b.press("#finish .primary")
	b.await("#finished", "Everyone gets short")
	if arm := ask(t, baseURL, "someone"); arm != "short" {
		t.Errorf("the finished experiment served %q", arm)
	}

	b.click("[data-opens=delete]")
	run(b, chromedp.SendKeys(chromedp.CSS("#delete-name"), "shorter"))
	b.press("#delete .primary")
	b.await("main", "Send your first call")
}

func TestARefreshKeepsThePlaceOfAReaderWithOnlyAKeyboard(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{Config: supportBot})
	ladder.of(60).send(t, server, "support-bot")
	b := openBrowser(t, server.URL)
	b.open("/experiments/support-bot")
	keys := func(selector, keys string) {
		run(b, chromedp.Steps(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys)))
	}
	keys("[name=since]", "7d")
	keys("#all-metrics summary", kb.Enter)
	keys("[name=metric]:checked", kb.ArrowRight)
	keys("#distributions .legend button", " ")
	keys("#distributions .term", kb.Enter)
	evaluate[bool](b, `document.querySelector("#distributions").scrollIntoView(), window.place = document.activeElement.getBoundingClientRect().top, true`)

	// Other users, so that the mismatch appears above all that the reader has opened.
	calls := trap.calls(saved(t, server, "support-bot"))
	store(t, server, "support-bot", calls[len(calls)/5:]...)
	b.await("#mismatch", "timeouts")
	b.expect(`document.activeElement.matches("#distributions .term")`)
	b.expect(`Math.abs(document.activeElement.getBoundingClientRect().top - place) < 2`)
	b.expect(`document.querySelector("#about-curve:popover-open")`)
	b.expect(`document.querySelector("[name=since]").value === "7d"`)
	b.expect(`document.querySelector("#all-metrics").open && document.querySelectorAll("[name=metric]")[1].checked`)
	b.expect(`document.querySelector("#distributions .s1.dim") && !document.querySelector("#distributions .s0.dim")`)
}

const markup = `"'><img src=x onerror=alert(1)></script>`

func TestMarkupInNamesPromptsAndTagsStaysText(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{})
	experiment := withArms("markup", 2)
	experiment.Description, experiment.Arms[1] = markup, arms.Arm{Name: markup, Model: markup, SystemAppend: markup}
	put(t, server, experiment)
	calls := ladder.of(40).calls(saved(t, server, "markup"))
	for i := range calls {
		calls[i].Tags, calls[i].Stages, calls[i].Unit = map[string]string{"t": markup}, map[string]float64{"<img src=x>": 1}, calls[i].Unit+markup
	}
	store(t, server, "markup", calls...)

	b := openBrowser(t, server.URL)
	for _, path := range []string{"/", "/experiments/markup/edit", "/experiments/markup?by=t"} {
		b.open(path)
		b.await("main", markup)
		b.expect(`!document.querySelector("img, body script")`)
	}
	b.press("#segments .chip")
	b.await("#verdict", "t="+markup)
}

func TestTheStandaloneFileWorksWithNothingElse(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{Config: supportBot})
	trap.of(400).send(t, server, "support-bot")
	r, err := server.Client.Report(t.Context(), "support-bot", nil)
	if err != nil {
		t.Fatal(err)
	}
	var file strings.Builder
	if err := web.WriteStandalone(&file, r, gate.Evaluate(r, nil, gate.Options{})); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(file.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	b := openBrowser(t, "file://"+filepath.ToSlash(path))
	b.open("")
	b.await("#gate", "exit code 1")
	b.await("#verdict", r.Headline)
	b.click("#distributions .legend button")
	b.expect(`getComputedStyle(document.querySelector(".dim")).opacity < 1`) // both the script and the style sheet were allowed
	if *screenshots != "" {
		b.photograph("standalone", desktop)
	}
}
