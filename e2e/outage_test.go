//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// site is a server whose Postgres can be taken away, with one experiment on a provider.
type site struct {
	*process
	t             *testing.T
	dir, database string
	relay         *testenv.Relay
	calls         int
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir(), database: testenv.DatabaseURL(t)}
	s.relay = testenv.NewRelay(t, s.database)
	provider := httptest.NewServer(scripted.New(func(scripted.Request) scripted.Reply { return scripted.Reply{OutputTokens: 3} }))
	t.Cleanup(provider.Close)
	writeFile(t, s.dir, "tailgate.yaml", fmt.Sprintf(
		"providers: {p: {url: %q}}\nexperiments: [{name: bot, provider: p, arms: [{name: control}, {name: concise, system_append: Be brief.}]}]", provider.URL))
	s.start()
	return s
}

func (s *site) start(flags ...string) {
	s.t.Helper()
	s.process = serve(s.t, s.dir, nil, append([]string{"--database-url", s.relay.URL}, flags...)...)
}

// call makes calls that must succeed, each for a new unit, and counts them by arm.
func (s *site) call(calls int) map[string]int {
	s.t.Helper()
	served := map[string]int{}
	for range calls {
		s.calls++
		const body = `{"model":"m","stream":true,"messages":[{"role":"user","content":"hello"}]}`
		request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+"/x/bot/v1/chat/completions", strings.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Tailgate-Unit": {strconv.Itoa(s.calls)}}
		header, answer := s.do(request)
		if !strings.Contains(answer, "[DONE]") {
			s.t.Fatalf("call %d got %s", s.calls, answer)
		}
		served[header.Get("Tailgate-Arm")]++
	}
	return served
}

func (s *site) do(request *http.Request) (http.Header, string) {
	s.t.Helper()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.Header, string(body)
}

func (s *site) get(path string) string {
	s.t.Helper()
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+path, nil)
	_, body := s.do(request)
	return body
}

func (s *site) await(path, part string) {
	s.t.Helper()
	waitUntil(s.t, path+" says "+part, func() bool { return strings.Contains(s.get(path), part) })
}

// report waits for one that is not stale, and returns its calls and dropped records.
func (s *site) report() (stored, dropped int) {
	s.t.Helper()
	var r *report.Report
	waitUntil(s.t, "the report is fresh", func() bool {
		r = &report.Report{}
		return json.Unmarshal([]byte(s.get("/api/v1/experiments/bot/report")), r) == nil && len(r.Arms) > 0 && !r.Stale
	})
	for _, arm := range r.Arms {
		stored += int(arm.Calls)
	}
	for _, note := range r.Notes {
		if note.Code == "dropped_records" {
			dropped = int(note.Count)
		}
	}
	return stored, dropped
}

func execSQL(t *testing.T, database, statements string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	conn, err := pgx.Connect(ctx, database)
	if err == nil {
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, statements)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestAServerStartsAndPausesWithoutPostgres(t *testing.T) {
	for name, fault := range map[string]func(*testenv.Relay){"down": (*testenv.Relay).Down, "hung": (*testenv.Relay).Hang} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.stop(syscall.SIGKILL)
			fault(s.relay)
			began := time.Now()
			s.start()
			s.call(1)
			t.Logf("it proxied after %v", time.Since(began))
			if served := s.call(39); served["concise"] == 0 || !strings.Contains(s.get("/readyz"), `"ready":true,"database":"unreachable"`) {
				t.Errorf("it served %v, and is %s", served, s.get("/readyz"))
			}
			s.run(t, "pause", "bot").expect(t, 0, "everyone gets control", "only on the server that was asked")
			s.stop(syscall.SIGKILL)
			s.start()
			if served := s.call(20); served["control"] != 20 {
				t.Errorf("after a pause and a restart it served %v", served)
			}

			s.relay.PassTo(t, s.database)
			s.await("/api/v1/experiments/bot/history", `paused`)
			if stored, dropped := s.report(); stored != 40 || dropped != 0 {
				t.Errorf("of 40 calls, %d are stored and %d dropped", stored, dropped)
			}
			s.run(t, "resume", "bot").expect(t, 0, "50% to concise")
			s.run(t, "history", "bot").expect(t, 0, "version 3", `state: "running" -> "paused"`, "by configuration")
		})
	}
}

func TestAPauseHeldInAnOutageYieldsToALaterDecision(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	other := serve(t, t.TempDir(), nil, "--database-url", s.database)
	s.relay.Down()
	s.run(t, "pause", "bot").expect(t, 0, "only on the server")
	other.run(t, "finish", "bot", "--winner", "concise").expect(t, 0)
	s.relay.PassTo(t, s.database)
	waitUntil(t, "the winner is served", func() bool { return s.call(5)["concise"] == 5 })
	s.stop(syscall.SIGTERM)
	other.run(t, "list").expect(t, 0, "finished", "chose ")
}

func TestAWrongLoginEndsAFirstStartAtOnce(t *testing.T) {
	t.Parallel()
	wrong := strings.Replace(testenv.DatabaseURL(t), "@", "x@", 1)
	tailgate(t, t.TempDir(), "serve", "--listen", "127.0.0.1:0", "--database-url", wrong).expect(t, 2, "authentication failed")
}

func TestADeletedExperimentPassesCallsAndStaysDeleted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run(t, "delete", "bot", "--yes").expect(t, 0)
	s.call(1)
	s.stop(syscall.SIGTERM)
	s.start("--data-dir", t.TempDir())
	if served := s.call(10); served[""] != 10 || !strings.Contains(s.log(), "was deleted") {
		t.Errorf("it served %v, and logged:\n%s", served, s.log())
	}
	s.run(t, "report", "bot").expect(t, 2, "no experiment")
	s.run(t, "apply", "tailgate.yaml").expect(t, 0, "bot: created")
	s.call(10)
	if stored, _ := s.report(); stored != 10 {
		t.Errorf("the new experiment has %d calls", stored)
	}
}

func TestAStopWithAHungEmbeddedPostgresEndsWithinTenSecondsOfTheGrace(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir, "tailgate.yaml", ramp)
	s := &site{t: t, process: serve(t, dir, nil, "--grace", "3s")}
	data, _ := os.ReadFile(filepath.Join(dir, ".tailgate", "postgres", "data", "postmaster.pid"))
	postmaster, _, _ := strings.Cut(string(data), "\n")
	children, _ := os.ReadFile("/proc/" + postmaster + "/task/" + postmaster + "/children") // where there is such a file
	for _, id := range append(strings.Fields(string(children)), postmaster) {
		if pid, _ := strconv.Atoi(id); pid > 1 {
			_ = syscall.Kill(pid, syscall.SIGSTOP)
		}
	}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"/api/v1/experiments/bot/calls", strings.NewReader(`{"arm":"control","total_ms":5}`))
	s.do(request)
	began := time.Now()
	s.stop(syscall.SIGTERM)
	if took := time.Since(began); took > 13*time.Second {
		t.Errorf("it took %v:\n%s", took, s.log())
	}
	s.process = serve(t, dir, nil)
	if stored, _ := s.report(); stored != 1 {
		t.Errorf("%d calls are stored", stored)
	}
}
