// Package servertest runs a whole server for a test, on a real Postgres. The
// package's TestMain must call testenv.Main.
package servertest

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/internal/client"
	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/server"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// Options says how the server differs from a fresh one with no configuration.
type Options struct {
	Config      string // YAML
	Env         map[string]string
	DataDir     string
	DatabaseURL string
	Memory      int64
	Log         io.Writer
}

// Server is a server that stops when the test ends.
type Server struct {
	URL         string
	Client      *client.Client // holds the admin token, if there is one
	DataDir     string
	DatabaseURL string
	Running     *server.Server
}

// Start runs a server on a free loopback port.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	file, err := config.Read(config.DefaultPath, func(string) ([]byte, error) { return []byte(options.Config), nil })
	if err != nil {
		t.Fatal(err)
	}
	if options.DatabaseURL == "" {
		options.DatabaseURL = testenv.DatabaseURL(t)
	}
	dataDir := cmp.Or(options.DataDir, t.TempDir())
	running, err := server.Start(t.Context(), server.Options{
		Config: file, Listen: "127.0.0.1:0", DataDir: dataDir, DatabaseURL: options.DatabaseURL, Grace: 2 * time.Second, Version: "test", Memory: options.Memory,
		Getenv: func(name string) string { return options.Env[name] },
		Log:    slog.New(slog.NewTextHandler(cmp.Or(options.Log, t.Output()), &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := running.Stop(); err != nil {
			t.Errorf("stop the server: %v", err)
		}
	})
	return &Server{
		URL: running.URL(), Client: client.New(running.URL(), options.Env[access.Admin.Variable()]),
		DataDir: dataDir, DatabaseURL: options.DatabaseURL, Running: running,
	}
}

// Response is an answer that has been read to its end, or to where it was cut.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Do makes a request and follows no redirect. The header is names and values in
// turn; the content type is JSON unless it says otherwise.
func (s *Server) Do(t testing.TB, method, path, body string, header ...string) Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(data)}
}

// Eventually waits for something that a server does in the background.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}
