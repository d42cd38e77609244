package web_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/servertest"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

const botPage, editBot = "/experiments/support-bot", "/experiments/support-bot/edit"

// startBot opens a browser on a server that has the support bot.
func startBot(t *testing.T, options servertest.Options) (*servertest.Server, *browser) {
	chromium(t)
	options.Config = supportBot
	server := servertest.Start(t, options)
	b := openBrowser(t, server.URL)
	b.refusalsExpected.Store(true)
	return server, b
}

// still opens a page that does not refresh, and so goes stale.
func (b *browser) still(path string) {
	b.open(path)
	b.click("[data-live]")
}

func setState(t *testing.T, server *servertest.Server, state arms.State, winner string) {
	t.Helper()
	if _, err := server.Client.SetState(t.Context(), "support-bot", state, winner); err != nil {
		t.Fatal(err)
	}
}

func TestAFormIsSavedAfterALapsedSignIn(t *testing.T) {
	server, b := startBot(t, servertest.Options{Env: tokens})
	b.open(editBot)
	b.signIn(adminToken)
	const typed = "Two lines,\n\"quoted\" & <b>"
	b.fill("description", typed)
	b.forgetSignIn()
	b.press("#save")
	b.await("main", "What you entered is kept")
	b.signIn("mistyped")
	b.signIn(readToken)
	b.await("main", "needs the admin token")
	b.expect(`!document.documentElement.outerHTML.includes("` + readToken + `")`)
	b.signIn(adminToken)
	if got := saved(t, server, "support-bot").Description; got != typed {
		t.Errorf("description = %q", got)
	}
}

func TestAFormOutlastsAnOutageOfPostgres(t *testing.T) {
	chromium(t)
	direct := testenv.DatabaseURL(t)
	link := testenv.NewRelay(t, direct)
	server, b := startBot(t, servertest.Options{DatabaseURL: link.URL})

	b.open(editBot)
	b.fill("description", "Typed at length")
	link.Down()
	b.press("#save")
	b.await("main", "The database did not answer")
	b.holds("description", "Typed at length")
	link.PassTo(t, direct)
	b.press("#save")
	if got := saved(t, server, "support-bot").Description; got != "Typed at length" {
		t.Errorf("description = %q", got)
	}
}

func TestAnExperimentIsFoundAndPausedDuringAnOutage(t *testing.T) {
	for outage, begin := range map[string]func(*testenv.Relay){"down": (*testenv.Relay).Down, "hung": (*testenv.Relay).Hang} {
		t.Run(outage, func(t *testing.T) {
			chromium(t)
			direct := testenv.DatabaseURL(t)
			link := testenv.NewRelay(t, direct)
			_, b := startBot(t, servertest.Options{DatabaseURL: link.URL})
			begin(link)
			b.open("/")
			b.await("#fault", "can still be paused")
			b.press("#experiment-support-bot a")
			b.await("#fault", "The database did not answer")
			b.press("#pause")
			b.await("#paused", "The pause holds on this server only")
			link.PassTo(t, direct)
			b.await("#changes", "Paused by an admin")
			b.expect(`!document.querySelector("#paused").innerText.includes("this server only")`)
		})
	}
}

func TestWhatIsTypedComesBackAsItWas(t *testing.T) {
	server, b := startBot(t, servertest.Options{})
	b.open("/new")
	b.fill("name", "twice")
	// The first click of two: its answer is never shown.
	evaluate[bool](b, `fetch("/new", {method: "POST", body: new URLSearchParams(new FormData(document.querySelector("main form")))}).then((r) => r.ok)`)
	b.press("#save")
	b.await("#no-calls", "No calls yet")

	b.open(editBot)
	b.fill("guardrails", "unfinished <= +1pp")
	b.fill("arms[1].params", `{"seed": 12345678901234567891, "stop": ["</answer>", "Q&A"]}`)
	b.press("#save")
	for _, shown := range []string{"<= +1pp", "12345678901234567891", "</answer>", "Q&A"} {
		b.await("#review", shown)
	}
	b.press("#review button")
	b.await("#setup", `["</answer>","Q&A"]`)
	b.open(editBot)
	b.holds("arms[1].params", "{\n  \"seed\": 12345678901234567891,\n  \"stop\": [\n    \"</answer>\",\n    \"Q&A\"\n  ]\n}")

	if err := server.Client.Delete(t.Context(), "support-bot"); err != nil {
		t.Fatal(err)
	}
	b.press("#save")
	b.await("main", "has been deleted")
	b.press("#save")
	b.await("#setup", "12345678901234567891")
}

func TestNobodyOverwritesAnybody(t *testing.T) {
	server, b := startBot(t, servertest.Options{})
	for _, act := range []func(){
		func() { b.press("#pause") },
		func() {
			b.click("[data-opens=finish]")
			b.click("#finish [value=control]")
			b.press("#finish .primary")
		},
	} {
		setState(t, server, arms.StateRunning, "")
		b.still(botPage)
		setState(t, server, arms.StateFinished, "concise")
		act()
		b.await("#question", "finished, and everyone gets concise")
		if winner := saved(t, server, "support-bot").Winner; winner != "concise" {
			t.Fatalf("winner = %q before anyone confirmed", winner)
		}
	}
	b.press("#question button")
	b.await("#finished", "Everyone gets control")
	setState(t, server, arms.StateRunning, "")

	// Back to a form in which the reader had typed.
	b.open(editBot)
	run(b, chromedp.SendKeys(chromedp.CSS("#guardrails"), "total.p95 <= 9s"))
	b.press("#save")
	theirs := saved(t, server, "support-bot")
	theirs.Guardrails = append(theirs.Guardrails, configured(t, everySetting).Guardrails[0])
	put(t, server, theirs)
	b.back(editBot)
	// The driver's own click cannot find its way in a page that came from the cache.
	evaluate[bool](b, `document.querySelector("#save").click(), true`)
	servertest.Eventually(t, "the form is answered", func() bool { return b.isTrue(`document.querySelector("#review, #no-calls")`) })
	if rules := saved(t, server, "support-bot").Guardrails; len(rules) != 2 {
		t.Errorf("guardrails = %v, want both kept", rules)
	}

	// Weights, cancelled and opened again after someone has switched an arm off.
	b.open(botPage)
	b.click("[data-opens=weights]")
	b.fill("arms[1].weight", "70")
	b.click("#weights [data-closes]")
	theirs = saved(t, server, "support-bot")
	theirs.Arms[1].Weight = new(0.0)
	put(t, server, theirs)
	b.await("#no-calls", "phase 2")
	b.click("[data-opens=weights]")
	b.holds("arms[1].weight", "0")
}

func TestRiskyEditsAskFirst(t *testing.T) {
	server, b := startBot(t, servertest.Options{})
	const schema = `{"response_format": {"properties": {"why": {}, "answer": {}}}}`
	for _, edit := range []struct{ field, value, warning string }{
		{"arms[1].params", schema, "starts phase 2"},
		{"arms[1].params", `{"response_format": {"properties": {"answer": {}, "why": {}}}}`, "starts phase 3"},
		{"arms[1].prompt", "whole", "lose the app's whole system prompt"},
		{"provider", "", "every call sent to the base URL fails"},
	} {
		before := saved(t, server, "support-bot").Version
		b.open(editBot)
		b.fill(edit.field, edit.value)
		b.press("#save")
		b.await("#review", edit.warning)
		if saved(t, server, "support-bot").Version != before {
			t.Errorf("%s was saved without asking", edit.field)
		}
		b.press("#review button")
	}

	b.still(botPage)
	setState(t, server, arms.StateFinished, "concise")
	b.click("[data-opens=weights]")
	b.fill("arms[1].weight", "10")
	b.press("#weights .primary")
	b.await("#review", "its report will stay empty")

	b.open(botPage)
	b.expect(`!document.querySelector("[data-opens=weights]")`)
	b.press("#resume")
	b.await("#question", "Everyone gets concise now")
	b.press("#question button")
	b.await(".state", "Running")
}

func TestAnErrorLeadsToTheFieldThatPutsItRight(t *testing.T) {
	_, b := startBot(t, servertest.Options{})
	b.open(editBot)
	b.fill("timeout", "0")
	b.press("#save")
	b.await("[role=alert]", "Timeout: cannot be 0")
	b.fill("timeout", "8s")
	b.fill("arms[1].weight", "")
	b.press("#save")
	b.await("[role=alert]", "Weight in arm concise: give every arm a weight")
	b.expect(`document.querySelector("[aria-invalid]").name === "arms[1].weight"`)

	b.open("/new")
	for _, field := range [][2]string{{"name", "rival"}, {"app", "support-bot"}, {"arms[1].params", `{"temperature": 1}`}} {
		b.fill(field[0], field[1])
	}
	b.press("#save")
	b.await("[role=alert]", "keep them apart by matching a model or tags")
	b.expect(`document.querySelector("[aria-invalid]").name === "app"`)

	b.open(botPage)
	b.click("[data-opens=delete]")
	b.fill("name", "support")
	b.press("#delete .primary")
	b.await("#question", "That is not its name")
	b.fill("name", "support-bot")
	b.press("#question button")
	b.await("main", "Send your first call")
}
