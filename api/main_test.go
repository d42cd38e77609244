package api_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/servertest"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

const twoArms = `
experiments:
  - name: bot
    arms:
      - {name: control}
      - {name: short, vars: {style: brief}}
`

type server struct {
	*servertest.Server
	t *testing.T
}

func start(t *testing.T, config string) server {
	t.Helper()
	return server{servertest.Start(t, servertest.Options{Config: config}), t}
}

// send makes a request, under the experiments' path unless it starts with "/v1", and checks its status.
func (s server) send(want int, method, path, body string, header ...string) gjson.Result {
	s.t.Helper()
	if !strings.HasPrefix(path, "/v1") {
		path = "/api/v1/experiments" + path
	}
	response := s.Do(s.t, method, path, body, header...)
	if response.Status != want {
		s.t.Fatalf("%s %s: status %d, want %d: %.2000s", method, path, response.Status, want, response.Body)
	}
	return gjson.Result{Type: gjson.JSON, Raw: response.Body}
}

func (s server) report(query string) *report.Report {
	s.t.Helper()
	values, _ := url.ParseQuery(query)
	r, err := s.Client.Report(s.t.Context(), "bot", values)
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

func (s server) exported() []gjson.Result {
	s.t.Helper()
	var calls []gjson.Result
	for line := range strings.Lines(s.send(http.StatusOK, "GET", "/bot/calls", "").Raw) {
		calls = append(calls, gjson.Parse(line))
	}
	return calls
}

func contains(t *testing.T, got fmt.Stringer, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got.String(), part) {
			t.Errorf("want %q in %.2000s", part, got)
		}
	}
}
