package api_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/internal/servertest"
)

func TestSideWorkThatFindsNoMemoryIsRefusedAndCounted(t *testing.T) {
	t.Parallel()
	s := server{servertest.Start(t, servertest.Options{Config: twoArms, Memory: 6 << 20}), t}
	awaitMetric := func(line string) {
		servertest.Eventually(t, "the metrics say "+line, func() bool { return strings.Contains(s.Do(t, "GET", "/metrics", "").Body, line) })
	}
	do := func(ctx context.Context, method, path string, body io.Reader) (status int) {
		request, _ := http.NewRequestWithContext(ctx, method, s.URL+path, body)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	const bot = "/api/v1/experiments/bot"
	stalled, upload := io.Pipe()
	defer upload.Close()
	go do(t.Context(), "POST", bot+"/outcomes", stalled)
	_, _ = upload.Write(make([]byte, 2<<20))
	awaitMetric("tailgate_budget_side_bytes 4.194304e+06")

	padding := strings.Repeat(" ", 900<<10)
	kinds := []struct{ work, method, path, body string }{
		{"report", "GET", bot + "/report", ""},
		{"ingest", "POST", bot + "/calls", `{"arm":"short","total_ms":5}` + padding},
		{"otlp", "POST", "/v1/traces", "{}" + padding},
		{"import", "POST", bot + "/import", `{"id":"1","arm":"short","total_ms":5}`},
		{"settings", "PUT", bot + "?dry_run=true", `{"arms":[{"name":"a"},{"name":"b"}]}` + padding},
	}
	s.send(http.StatusOK, "PUT", "/bot/state", `{"state":"paused"}`)
	statuses := make(chan int)
	for _, k := range kinds {
		go func() { statuses <- do(t.Context(), k.method, k.path, strings.NewReader(k.body)) }()
	}
	for range kinds {
		select {
		case status := <-statuses:
			if status != http.StatusServiceUnavailable {
				t.Errorf("without memory, a request got %d", status)
			}
		case <-time.After(time.Minute):
			t.Fatal("a request is still waiting")
		}
	}
	upload.Close()
	for _, k := range kinds {
		awaitMetric(fmt.Sprintf(`work=%q} 1`, k.work))
		if status := do(t.Context(), k.method, k.path, strings.NewReader(k.body)); status != http.StatusOK {
			t.Errorf("with memory again, %s got %d", k.work, status)
		}
	}
}
