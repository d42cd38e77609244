package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestImportTakesBackOnlyAnExperimentThatItCreated(t *testing.T) {
	for _, existed := range []bool{false, true} {
		var deleted atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodDelete:
				deleted.Store(true)
			case r.Method == http.MethodPost:
				http.Error(w, `{"status": 503, "detail": "the database is away"}`, http.StatusServiceUnavailable)
			case r.Method == http.MethodGet && !existed:
				http.Error(w, `{"status": 404, "detail": "no such experiment"}`, http.StatusNotFound)
			default:
				fmt.Fprint(w, `{"created": true, "arms": [{"name": "a"}]}`)
			}
		}))
		var log bytes.Buffer
		env := &environment{stdin: strings.NewReader("arm,total_ms\na,5\n"), stdout: io.Discard, stderr: &log, getenv: func(string) string { return "" }}
		code := run(t.Context(), []string{"import", "log", "-", "--server", server.URL}, env)
		server.Close()
		if code != exitBadInput || !strings.Contains(log.String(), "the database is away") || deleted.Load() == existed {
			t.Errorf("existed %v: exit %d, deleted %v\n%s", existed, code, deleted.Load(), &log)
		}
	}
}
