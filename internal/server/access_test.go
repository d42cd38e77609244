package server_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

const public = access.Role("")

// needs is the role that each route takes. A route that is missing here fails the test.
var needs = map[string]access.Role{
	"GET /healthz": public, "HEAD /healthz": public, "GET /readyz": public, "HEAD /readyz": public, "GET /openapi.json": public,
	"GET /assets/:file": public, "GET /sign-in": public, "POST /sign-in": public, "POST /sign-out": public,

	"GET /": access.Read, "GET /experiments/:name": access.Read, "GET /experiments/:name/report.html": access.Read,
	"GET /metrics": access.Read, "GET /api/v1/experiments": access.Read, "GET /api/v1/experiments/:name": access.Read,
	"GET /api/v1/experiments/:name/report": access.Read, "GET /api/v1/experiments/:name/calls": access.Read,
	"GET /api/v1/experiments/:name/history": access.Read, "GET /experiments/:name/preview": access.Read, "GET /experiments/:name/calls": access.Read,

	"ANY /x/:app/*": access.Call, "POST /v1/traces": access.Call,
	"GET /api/v1/experiments/:name/assignment": access.Call, "POST /api/v1/experiments/:name/starts": access.Call,
	"POST /api/v1/experiments/:name/calls": access.Call, "POST /api/v1/experiments/:name/outcomes": access.Call,
	"POST /api/v1/apps/:app/outcomes": access.Call,

	"PUT /api/v1/experiments/:name": access.Admin, "DELETE /api/v1/experiments/:name": access.Admin,
	"PUT /api/v1/experiments/:name/state": access.Admin, "POST /api/v1/experiments/:name/import": access.Admin,
	"POST /api/v1/experiments/:name/rebuild": access.Admin,
	"GET /new":                               access.Admin, "POST /new": access.Admin, "GET /experiments/:name/edit": access.Admin, "POST /experiments/:name/edit": access.Admin,
	"POST /experiments/:name/weights": access.Admin, "POST /experiments/:name/state": access.Admin, "POST /experiments/:name/delete": access.Admin,
}

var tokens = map[string]string{
	access.Admin.Variable(): "token-admin", access.Read.Variable(): "token-read", access.Call.Variable(): "token-call",
}

func TestEveryRouteTakesItsRoleAndNoOther(t *testing.T) {
	s := servertest.Start(t, servertest.Options{Env: tokens})
	unseen := maps.Clone(needs)
	for _, route := range s.Running.Routes() {
		key := route.Method + " " + route.Path
		if strings.HasPrefix(route.Path, "/x/") {
			key = "ANY " + route.Path
		}
		needed, listed := needs[key]
		if delete(unseen, key); route.Method == echo.RouteNotFound || key == "POST /sign-in" {
			continue // a sign-in without a token in its form is refused whoever sends it
		} else if !listed {
			t.Errorf("%s has no role in this test", key)
		}
		path := strings.NewReplacer(":name", "bot", ":app", "bot", ":file", "icon.svg", "*", "chat/completions").Replace(route.Path)
		for _, held := range []access.Role{public, "wrong", access.Read, access.Call, access.Admin} {
			token := ""
			if held != public {
				token = "token-" + string(held)
			}
			response := s.Do(t, route.Method, path, "{}", access.TokenHeader, token)
			toSignIn := needed != public && strings.HasPrefix(response.Header.Get("Location"), "/sign-in")
			refused := toSignIn || response.Status == http.StatusUnauthorized || response.Status == http.StatusForbidden
			if allowed := needed == public || held == needed || held == access.Admin; refused == allowed {
				t.Errorf("%s %s as %q: status %d", route.Method, path, held, response.Status)
			}
		}
	}
	if len(unseen) > 0 {
		t.Errorf("no such routes: %v", slices.Collect(maps.Keys(unseen)))
	}
}

func TestABearerTokenWorksExceptWhereItIsTheProvidersKey(t *testing.T) {
	s := servertest.Start(t, servertest.Options{Env: tokens})
	for path, want := range map[string]int{"/metrics": http.StatusOK, "/x/bot/models": http.StatusUnauthorized} {
		if got := s.Do(t, "GET", path, "", "Authorization", "Bearer token-admin").Status; got != want {
			t.Errorf("%s: status %d, want %d", path, got, want)
		}
	}
}

func TestPagesOfOtherSitesCannotUseAServerWithoutTokens(t *testing.T) {
	s := servertest.Start(t, servertest.Options{})
	for name, request := range map[string][]string{
		"a cross-site write":         {"PUT", "/api/v1/experiments/bot", "Sec-Fetch-Site", "cross-site"},
		"a write from an origin":     {"POST", "/new", "Origin", "https://other.example"},
		"a cross-site proxied read":  {"GET", "/x/bot/models", "Sec-Fetch-Site", "cross-site"},
		"a name pointed at loopback": {"GET", "/api/v1/experiments", "Host", "other.example"},
	} {
		if got := s.Do(t, request[0], request[1], `{"arms":[{"name":"a"}]}`, request[2:]...).Status; got != http.StatusForbidden {
			t.Errorf("%s: status %d", name, got)
		}
	}
}
