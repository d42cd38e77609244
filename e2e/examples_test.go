package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestTheFallbackExamplesSendACallExactlyOnce(t *testing.T) {
	python, node := os.Getenv("TAILGATE_PYTHON"), os.Getenv("TAILGATE_NODE_MODULES")
	if python == "" || node == "" {
		t.Skip("set TAILGATE_PYTHON and TAILGATE_NODE_MODULES to run the examples in those languages")
	}
	var reached atomic.Int64
	provider := httptest.NewServer(scripted.New(func(r scripted.Request) scripted.Reply {
		if reached.Add(1); r.Header.Get("Tailgate-Unit") != "" {
			t.Error("the provider was told the unit")
		}
		return scripted.Reply{}
	}))
	defer provider.Close()
	// As a server does that is killed once it has sent the call on.
	dying := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		reached.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer dying.Close()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../examples")); err != nil {
		t.Fatal(err)
	}
	writeFile(t, dir, config.DefaultPath, fmt.Sprintf("providers: {openai: {url: %s/v1}}\n%s", provider.URL, readFile(t, "../examples/tailgate.yaml")))
	server := serve(t, dir, []string{"TAILGATE_DATABASE_URL=" + testenv.DatabaseURL(t)})

	run := func(when, address string, code int, said string) {
		for _, script := range []string{fmt.Sprintf("%q python/fallback.py", python), fmt.Sprintf("ln -sfn %q node_modules; node_modules/.bin/tsx typescript/fallback.mts", node)} {
			cmd := shell(t, dir, script)
			cmd.Env = append(cmd.Env, "TAILGATE_SERVER="+address, "OPENAI_BASE_URL="+provider.URL+"/v1", "OPENAI_API_KEY="+exampleKey)
			if finish(t, cmd).expect(t, code, said); reached.Swap(0) != 1 {
				t.Errorf("%s, the call of %s was not sent once", when, script)
			}
		}
	}
	run("with the server up", server.url, 0, scripted.Word)
	run("with the connection broken", dying.URL, 1, "APIConnectionError")
	if calls := parseCalls(t, server.run(t, "export", "support-bot").stdout); len(calls) != 2 {
		t.Errorf("%d calls went through the server, want 2", len(calls))
	}
	server.stop(os.Interrupt)
	run("with the server down", server.url, 0, scripted.Word)
}

func TestTheAlertRulesPassTheirTestsAndUseRealMetrics(t *testing.T) {
	promtool := os.Getenv("TAILGATE_PROMTOOL")
	if promtool == "" {
		t.Skip("set TAILGATE_PROMTOOL to the path of Prometheus's promtool")
	}
	finish(t, exec.Command(promtool, "check", "rules", "../examples/prometheus/alerts.yml")).expect(t, 0, "SUCCESS")
	finish(t, exec.Command(promtool, "test", "rules", "../examples/prometheus/alerts_test.yml")).expect(t, 0, "SUCCESS")

	d := serveAsDocumented(t, t.TempDir(), "experiments: [{name: bot, provider: openai, arms: [{name: a}, {name: b}]}]")
	metrics := d.shell(t, `curl -fsS -o /dev/null $TAILGATE_SERVER/x/bot/chat/completions -H "Authorization: Bearer $OPENAI_API_KEY" -d '{"stream":true}'
		curl -fsS $TAILGATE_SERVER/metrics`).expect(t, 0).stdout
	check := exec.Command(promtool, "check", "metrics")
	check.Stdin = strings.NewReader(metrics)
	finish(t, check).expect(t, 0)
	for _, used := range regexp.MustCompile(`[ (](tailgate_\w+)`).FindAllStringSubmatch(readFile(t, "../examples/prometheus/alerts.yml"), -1) {
		if used[1] != "tailgate_refusals_total" && !strings.Contains(metrics, "\n"+used[1]) { // it appears with its first refusal
			t.Errorf("the rules use %s, which the server does not have", used[1])
		}
	}
}
