package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/client"
	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

var (
	agentTurns    = flag.Int("agent-turns", 50, "how many turns each framework's example runs")
	agentCallTime = flag.Duration("agent-call-time", 40*time.Millisecond, "the least that each of their calls takes")
)

const agentToolTime = 80 * time.Millisecond // as in examples/agents/orders.mts

// roundsOf is how many tool rounds a question takes: one to three, and one more in the concise arm.
func roundsOf(question int, concise bool) int {
	if concise {
		return 2 + question%3
	}
	return 1 + question%3
}

func orderAgent(r scripted.Request) scripted.Reply {
	reply := scripted.Reply{TTFT: *agentCallTime}
	var question int
	_, _ = fmt.Sscanf(r.Prompt, "Where is order %d?", &question)
	if gjson.GetBytes(r.Body, "tools.0").Exists() && r.Results < 2*roundsOf(question, strings.Contains(r.System, "two sentences")) {
		reply.ToolCalls = []scripted.ToolCall{{Name: "find_order", Arguments: `{"id":"1"}`}, {Name: "find_order", Arguments: `{"id":"2"}`}}
	}
	return reply
}

// inTurn hands each request to the next of the servers.
func inTurn(t *testing.T, servers ...*process) string {
	var requests atomic.Int64
	front := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Transport: &http.Transport{MaxIdleConnsPerHost: 16}, Rewrite: func(r *httputil.ProxyRequest) {
		body, _ := io.ReadAll(r.In.Body) // or net/http may close it under the transport as the reply begins
		r.Out.Body = io.NopCloser(bytes.NewReader(body))
		target, _ := url.Parse(servers[requests.Add(1)%int64(len(servers))].url)
		if r.SetURL(target); r.In.Header.Get("Tailgate-Unit") == "warm-up" {
			r.Out.Header.Set("Tailgate-Skip", "1")
		}
	}})
	t.Cleanup(front.Close)
	return front.URL
}

// A turn's time lies between what the script and the tools take and what the app
// measures, however busy the machine. The log shows how near to the app's it is.
func TestTheFrameworksTurnsAreFoundAcrossTwoServers(t *testing.T) {
	node, modules := os.Getenv("TAILGATE_NODE"), os.Getenv("TAILGATE_NODE_MODULES")
	if node == "" || modules == "" {
		t.Skip("set TAILGATE_NODE and TAILGATE_NODE_MODULES to run the agents")
	}
	if testing.Short() {
		t.Skip("it runs the same binary either way")
	}
	provider := httptest.NewServer(scripted.New(orderAgent))
	defer provider.Close()
	for framework, otherCalls := range map[string]int{"vercel": 1, "openai-agents": 1, "langgraph": 2} {
		t.Run(framework, func(t *testing.T) {
			dir := t.TempDir()
			if err := cmp.Or(os.CopyFS(dir, os.DirFS("../examples")), os.Symlink(modules, filepath.Join(dir, "node_modules"))); err != nil {
				t.Fatal(err)
			}
			writeFile(t, dir, config.DefaultPath, fmt.Sprintf("providers: {openai: {url: %s/v1}}\n%s", provider.URL, readFile(t, "../examples/tailgate.yaml")))
			env := []string{"TAILGATE_DATABASE_URL=" + testenv.DatabaseURL(t)}
			one, two := serve(t, dir, env, "--data-dir", "one"), serve(t, dir, env, "--data-dir", "two")
			example := filepath.Join(dir, "agents", framework+".mts")
			run := func(server string, args ...string) outcome {
				cmd := exec.Command(node, args...)
				cmd.Env = []string{"TAILGATE_SERVER=" + server, "OPENAI_API_KEY=" + exampleKey}
				return finish(t, cmd).expect(t, 0, scripted.Word)
			}
			timed := run(inTurn(t, one, two), "testdata/time_turns.mts", example, strconv.Itoa(*agentTurns))
			one.stop(syscall.SIGTERM) // so that every call has been stored
			two.stop(syscall.SIGTERM)
			one = serve(t, dir, env, "--data-dir", "one")
			r, err := client.New(one.url, "").Report(t.Context(), "support-bot", nil)
			if err != nil {
				t.Fatal(err)
			}

			armOf := map[string]string{}
			for line := range strings.Lines(one.run(t, "export", "support-bot").stdout) {
				armOf[gjson.Get(line, "unit").Str] = gjson.Get(line, "arm").Str
			}
			for _, arm := range r.Arms {
				var waited, least []float64
				var calls int
				for line := range strings.Lines(timed.stdout) {
					var turn struct {
						Question int
						User     string
						Ms       float64
					}
					if err := json.Unmarshal([]byte(line), &turn); err != nil {
						t.Fatal(err)
					}
					if rounds := roundsOf(turn.Question, arm.Name == "concise"); armOf[turn.User] == arm.Name {
						planned := time.Duration(rounds+otherCalls)**agentCallTime + time.Duration(rounds)*(agentToolTime-time.Millisecond)
						waited, least, calls = append(waited, turn.Ms), append(least, arms.Milliseconds(planned).Value), calls+rounds+otherCalls
					}
				}
				if arm.Turns != int64(len(waited)) || arm.Calls != int64(calls) {
					t.Fatalf("%s has %d calls in %d turns, want %d in %d", arm.Name, arm.Calls, arm.Turns, calls, len(waited))
				}
				for statistic, share := range map[arms.Statistic]float64{arms.P50: 0.5, arms.P95: 0.95} {
					got, app := *arm.Metrics[arms.Total][statistic].Value, percentile(waited, share)
					t.Logf("%s %s: %.1f ms, and %.1f ms in the app (%+.2f%%)", arm.Name, statistic, got, app, 100*(got/app-1))
					if floor := percentile(least, share); got < floor*(1-tally.BinWidth) || got > app*(1+tally.BinWidth) {
						t.Errorf("%s %s is %.1f ms, want between %.1f and %.1f", arm.Name, statistic, got, floor, app)
					}
				}
			}
			run(one.url, example)
		})
	}
}

func percentile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(share*float64(len(values))))-1]
}
