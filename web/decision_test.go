package web_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// stockDecision makes a streaming experiment that is named for what is special about its variant.
func stockDecision(t *testing.T, server *servertest.Server, name string, guardrails ...arms.Rule) {
	e := withArms(name, 2)
	e.Interface, e.Timeout, e.Margin, e.Guardrails = arms.Streaming, 0, 0.2, guardrails
	put(t, server, e)
	users := 700
	if name == "wait" {
		users, e.Margin = 400, 0.02
		put(t, server, e)
	}
	calls := traffic{users: users, length: func(int, bool) float64 { return 1 }}.calls(saved(t, server, name))
	for i := range calls {
		c := &calls[i]
		switch variant := c.Arm != "control"; {
		case name == "broken", name == "control-fails" && !variant && i%3 == 0, name == "guarded" && variant:
			c.Ending, c.Status, c.Score = arms.Error, arms.Some[int64](http.StatusServiceUnavailable), arms.Maybe[float64]{}
		case !variant:
		case name == "trade-off":
			c.Total.Value, c.E2E.Value = 2.9*c.Total.Value, 2.9*c.E2E.Value
			fallthrough
		case name == "ship":
			c.TTFT.Value, c.FirstAnswer.Value = 0.6*c.TTFT.Value, 0.6*c.TTFT.Value
		case name == "reject":
			c.Total.Value, c.E2E.Value = 2.9*c.Total.Value, 2.9*c.E2E.Value
		}
	}
	store(t, server, name, calls...)
}

func stockTwentyArms(t *testing.T, server *servertest.Server) {
	e := withArms("twenty-arms", arms.MaxArms)
	e.Timeout *= 10
	put(t, server, e)
	traffic{users: 4000, length: func(arm int, _ bool) float64 { return 0.4 * math.Pow(1.15, float64((arm*7+6)%20)) }}.send(t, server, e.Name)
}

// stockList adds quiet experiments, and then by name the two that most need someone.
func stockList(t *testing.T, server *servertest.Server, count int) {
	for i := range count - 2 {
		put(t, server, withArms(fmt.Sprintf("a-quiet-%02d", i), 2))
	}
	stockDecision(t, server, "broken")
	stockDecision(t, server, "guarded", configured(t, everySetting).Guardrails[0])
	servertest.Eventually(t, "the guardrail pauses", func() bool { return saved(t, server, "guarded").Reason != "" })
}

// onFirstScreen checks that each element can be read without scrolling.
func (b *browser) onFirstScreen(selectors ...string) {
	b.t.Helper()
	for _, selector := range selectors {
		b.expect(fmt.Sprintf(`document.querySelector(%q).checkVisibility() && document.querySelector(%[1]q).getBoundingClientRect().bottom <= innerHeight`, selector))
	}
}

func TestTheFirstScreenSaysWhatToDoAndWhetherToTrustIt(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{})
	b := openBrowser(t, server.URL)
	b.look(phone, "light")
	for _, test := range []struct{ name, tone, decision, headline, trust string }{
		{"ship", "good", "Ship", "Ship model-a: its first words come", "No mismatch"},
		{"trade-off", "warn", "Trade-off", "but its answers finish 1", "No mismatch"},
		{"reject", "bad", "Reject", "Reject model-a: its answers finish 1", "No mismatch"},
		{"either", "info", "Either", "Ship model-a or keep control", "No mismatch"},
		{"wait", "neutral", "Wait", "not enough evidence", "No mismatch"},
		{"broken", "bad", "Broken", "100% of calls fail", "Every arm is failing"},
		{"control-fails", "warn", "Either", "Ship model-a or fix control", "The control is failing"},
	} {
		stockDecision(t, server, test.name)
		b.open("/experiments/" + test.name)
		b.await("#verdict .decision", test.decision)
		b.await("#verdict h2", test.headline)
		b.await("#verdict .trust", test.trust)
		b.await("#measure", "TTFT p95 decides. "+arms.TTFT.Spec().About+" 95 calls in 100 are within p95.")
		b.expect(`document.querySelector("#verdict").className.endsWith("` + test.tone + `")`)
		b.onFirstScreen("#verdict h2", "#verdict .trust", "#measure")
	}
	v := visit(t, server)
	v.get("/experiments/wait").want(t, http.StatusOK, "plan", "to show a change of 10% in", "as a shadow")
	v.get("/experiments/trade-off").want(t, http.StatusOK, "differences", "Harm: Its answers finish", "which breaks total.p50")
}

func TestManyArmsAreRankedUnderAShortHeadline(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{})
	stockTwentyArms(t, server)
	b := openBrowser(t, server.URL)
	b.open("/experiments/twenty-arms")
	b.await("#verdict h2", "Ship model-b")
	b.expect(`document.querySelector("#verdict h2").offsetHeight < 60`) // two lines
	b.onFirstScreen("#verdict")
	b.click("#lower-places summary")
	ranked := evaluate[[]string](b, `[...document.querySelectorAll("#ranking li")].map((place) => place.querySelector(".arm").innerText + place.querySelector(".badge").innerText)`)
	if len(ranked) != 19 || ranked[0] != "model-bShip" || ranked[18] != "model-sReject" {
		t.Errorf("ranking = %v, want 19 arms from model-b, the shortest, to model-s, the longest", ranked)
	}
}

func TestTheListPutsThoseThatNeedSomeoneFirst(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{})
	stockDecision(t, server, "ship")
	stockDecision(t, server, "wait")
	unmet := withArms("unmet", 2)
	unmet.Match.Model = "mistyped"
	put(t, server, unmet)
	stockList(t, server, 62)
	b := openBrowser(t, server.URL)
	const names = `[...document.querySelectorAll(".experiments tbody a")].map((a) => a.textContent)`
	want := []string{"guarded", "broken", "ship", "unmet"}

	b.open("/")
	if listed := evaluate[[]string](b, names); !slices.Equal(listed[:5], append(want, "wait")) {
		t.Errorf("the list is %v, want it to start with %v", listed, want)
	}
	b.await("#experiment-guarded", saved(t, server, "guarded").Reason[:30])
	b.await("#experiment-broken", "Every arm is failing")
	b.await("#experiment-unmet", "has met the match")
	b.await("#needy", "4 of 65 need someone")
	b.press("#needy")
	if listed := evaluate[[]string](b, names); !slices.Equal(listed, want) {
		t.Errorf("the filter keeps %v, want %v", listed, want)
	}

	b.press("#experiment-guarded a")
	b.await("#changes", "Paused by a guardrail. "+saved(t, server, "guarded").Reason)
	b.click("[data-opens=finish]")
	b.click("#finish [value=control]")
	b.press("#finish .primary")
	b.await("#changes li", "Finished by an admin")
	b.await("#changes li:last-child", "Created")
	b.open("/")
	b.await("#needy", "3 of 65")

	v := visit(t, server)
	file := v.get(v.get("/experiments/guarded").link("Report as HTML"))
	file.want(t, http.StatusOK, "state", "Finished")
	file.want(t, http.StatusOK, "finished", "Everyone gets control")
	if history := v.get(v.get("/experiments/guarded").link("The history in full")); !strings.Contains(history.body, `"guardrail"`) {
		t.Errorf("the history is %s", history.body)
	}
}

func TestAStaleReportSaysHowOldItsDataIs(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{})
	stockDecision(t, server, "ship")
	b := openBrowser(t, server.URL)
	b.refusalsExpected.Store(true)
	b.open("/experiments/ship")
	b.await("#verdict h2", "Ship model-a")

	db, err := pgx.Connect(t.Context(), server.DatabaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close(t.Context())
	for _, statement := range []string{
		`ALTER DATABASE ` + pgx.Identifier{db.Config().Database}.Sanitize() + ` SET default_transaction_read_only = on`,
		`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`,
	} {
		if _, err := db.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	b.await("#age", " s old. It is complete up to")
	b.await("#verdict", "Do not act on this report")
	b.open("/")
	b.await(".needy", "Data is out of date")
}
