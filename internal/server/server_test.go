package server_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/servertest"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

type withPostgres struct{ *testing.M }

func (m withPostgres) Run() int { return testenv.Main(m.M) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(withPostgres{m}) }

const chat = `{"model":"m","stream":true,"messages":[{"role":"user","content":"hello"}]}`

func scriptedConfig(t *testing.T) string {
	provider := httptest.NewServer(scripted.New(func(scripted.Request) scripted.Reply { return scripted.Reply{OutputTokens: 3} }))
	t.Cleanup(provider.Close)
	return fmt.Sprintf("providers: {p: {url: %q, auth: none}}\nexperiments: [{name: bot, provider: p, arms: [{name: a}, {name: b}]}]", provider.URL)
}

func TestServersOnOneDatabaseAgree(t *testing.T) {
	config := scriptedConfig(t)
	first := servertest.Start(t, servertest.Options{Config: config})
	second := servertest.Start(t, servertest.Options{Config: config, DatabaseURL: first.DatabaseURL})
	armOf := func(s *servertest.Server, unit int) string {
		return s.Do(t, "POST", "/x/bot/chat/completions", chat, "Tailgate-Unit", fmt.Sprint(unit)).Header.Get("Tailgate-Arm")
	}
	for unit := range 40 {
		if a, b := armOf(first, unit), armOf(second, unit); a != b || a == "" {
			t.Fatalf("unit %d got %q and %q", unit, a, b)
		}
	}
	servertest.Eventually(t, "both report all 80 calls of 40 units alike", func() bool {
		a, errA := first.Client.Report(t.Context(), "bot", nil)
		b, errB := second.Client.Report(t.Context(), "bot", nil)
		return errA == nil && errB == nil && reflect.DeepEqual(a, b) &&
			a.Arms[0].Endings.OK+a.Arms[1].Endings.OK == 80 && a.Arms[0].Units+a.Arms[1].Units == 40
	})
	if _, err := first.Client.SetState(t.Context(), "bot", arms.StateFinished, "b"); err != nil {
		t.Fatal(err)
	}
	servertest.Eventually(t, "the second server sees the finish", func() bool {
		return strings.Contains(second.Do(t, "GET", "/api/v1/experiments/bot", "").Body, `"winner":"b"`)
	})
}

func TestARestartKeepsAPauseAndSaysThatTheFileDiffers(t *testing.T) {
	first := servertest.Start(t, servertest.Options{Config: "experiments: [{name: bot, arms: [{name: a}]}]"})
	if _, err := first.Client.SetState(t.Context(), "bot", arms.StatePaused, ""); err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	second := servertest.Start(t, servertest.Options{Config: "experiments: [{name: bot, timeout: 1s, arms: [{name: a}]}]", DatabaseURL: first.DatabaseURL, Log: &log})
	stored, err := second.Client.Experiment(t.Context(), "bot")
	if err := errors.Join(err, second.Running.Stop()); err != nil {
		t.Fatal(err)
	}
	if stored.State != arms.StatePaused || stored.Timeout != arms.DefaultTimeout || !strings.Contains(log.String(), "fields=[timeout]") {
		t.Errorf("stored %+v, and logged %s", stored, &log)
	}
}

func TestMetricsCountCallsAndTheProxysDelay(t *testing.T) {
	s := servertest.Start(t, servertest.Options{Config: scriptedConfig(t)})
	arm := s.Do(t, "POST", "/x/bot/chat/completions", chat).Header.Get("Tailgate-Arm")
	for _, want := range []string{
		fmt.Sprintf(`tailgate_calls_total{arm=%q,ending="ok",experiment="bot"} 1`, arm),
		"tailgate_proxy_delay_seconds_count 1", "tailgate_journal_depth 0", "tailgate_database_up 1",
	} {
		servertest.Eventually(t, "the metrics say "+want, func() bool { return strings.Contains(s.Do(t, "GET", "/metrics", "").Body, want) })
	}
	if ready := s.Do(t, "GET", "/readyz", ""); ready.Status != http.StatusOK || !strings.Contains(ready.Body, `"database":"ok"`) {
		t.Errorf("readiness: %+v", ready)
	}
}

func TestAFilterThatCannotBeReadIsNeverDropped(t *testing.T) {
	s := servertest.Start(t, servertest.Options{Config: "experiments: [{name: bot, arms: [{name: a}]}]"})
	for _, path := range []string{"/api/v1/experiments/bot/report?margin=5%", "/api/v1/experiments/bot/calls?tag=plan:a;b", "/experiments/bot?tag=offer:50%"} {
		if got := s.Do(t, "GET", path, ""); got.Status != http.StatusBadRequest || !strings.Contains(got.Body, "%25") {
			t.Errorf("%s: %d %.200s", path, got.Status, got.Body)
		}
	}
}

func TestAWrongBaseURLIsToldTheRightOne(t *testing.T) {
	s := servertest.Start(t, servertest.Options{})
	for _, path := range []string{"/v1/chat/completions", "/x/bot", "/v1/traces/v1/traces"} {
		if got := s.Do(t, "POST", path, chat); got.Status != http.StatusNotFound || !strings.Contains(got.Body, "/x/EXPERIMENT") {
			t.Errorf("%s: %+v", path, got)
		}
	}
}
