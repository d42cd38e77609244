package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/servertest"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestSigningOutEndsThatSessionOnEveryServer(t *testing.T) {
	database, env := testenv.DatabaseURL(t), map[string]string{"TAILGATE_ADMIN_TOKEN": "secret"}
	relay := testenv.NewRelay(t, database)
	first := servertest.Start(t, servertest.Options{Config: "experiments: [{name: bot, arms: [{name: a}]}]", Env: env, DatabaseURL: relay.URL})
	second := servertest.Start(t, servertest.Options{Env: env, DatabaseURL: database})
	signIn := func() string {
		response := first.Do(t, "POST", "/sign-in", "token=secret", "Content-Type", "application/x-www-form-urlencoded")
		cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
		return cookie
	}
	refuses := func(s *servertest.Server, cookie string) bool {
		return s.Do(t, "PUT", "/api/v1/experiments/bot/state", `{"state":"paused"}`, "Cookie", cookie).Status == http.StatusUnauthorized
	}
	kept := signIn()
	for _, inOutage := range []bool{false, true} {
		ended := signIn()
		if refuses(second, ended) {
			t.Fatalf("the cookie %q is refused before signing out", ended)
		}
		if inOutage {
			relay.Down()
		}
		if first.Do(t, "POST", "/sign-out", "", "Cookie", ended); !refuses(first, ended) {
			t.Error("the cookie still works where it signed out")
		}
		relay.PassTo(t, database)
		servertest.Eventually(t, "the other server refuses it", func() bool { return refuses(second, ended) })
	}
	if refuses(first, kept) || refuses(second, kept) {
		t.Error("another session with the same token has ended too")
	}
}
