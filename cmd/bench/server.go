package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/client"
)

const (
	passage     = "Explain step by step."
	replacement = "Answer in two sentences."
	idle        = "idle" // an experiment without calls
)

// server is `tailgate serve` with its embedded Postgres.
type server struct {
	*process
	*client.Client
	binary, dir string
	env         []string
}

// withServer passes use a new server that has the named experiments, and then deletes it.
func (b *bench) withServer(ctx context.Context, experiments []string, use func(*server) error) error {
	s := &server{binary: b.binary, dir: filepath.Join(b.dir, fmt.Sprint("server-", b.servers)), env: b.env}
	b.servers++
	defer os.RemoveAll(s.dir)
	config := fmt.Sprintf("providers:\n  scripted: {url: %q}\n  flood: {url: %q, auth: none}\n", b.provider.URL, b.provider.URL+floodPath)
	if err := errors.Join(os.Mkdir(s.dir, 0o700), os.WriteFile(filepath.Join(s.dir, "tailgate.yaml"), []byte(config), 0o600)); err != nil {
		return err
	}
	if err := s.start(); err != nil {
		return err
	}
	defer func() { s.stop() }() // a restart replaces the process
	if err := s.create(ctx, append(experiments, idle)...); err != nil {
		return err
	}
	return use(s)
}

// command runs tailgate with none of the user's own settings.
func (s *server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Dir, cmd.Env = s.dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}, s.env...)
	if s.process != nil {
		cmd.Env = append(cmd.Env, "TAILGATE_SERVER="+s.url)
	}
	return cmd
}

func (s *server) start() error {
	started, err := launch(s.command("serve", "--listen", "127.0.0.1:0"))
	if err == nil {
		s.process, s.Client = started, client.New(started.url, "")
	}
	return err
}

func (s *server) restart() error {
	s.stop()
	return s.start()
}

// create makes experiments whose second arm rewrites the prompt.
func (s *server) create(ctx context.Context, names ...string) error {
	for _, name := range names {
		rewriting := arms.Arm{Name: "concise", SystemReplace: &arms.Replacement{Find: passage, With: replacement}}
		if _, err := s.Put(ctx, &arms.Experiment{Name: name, Provider: "scripted", Arms: []arms.Arm{{Name: "control"}, rewriting}}, false); err != nil {
			return err
		}
	}
	return nil
}

// postgresFile returns the first line of a file of the embedded Postgres.
func (s *server) postgresFile(name string) (string, error) {
	text, err := os.ReadFile(filepath.Join(s.dir, ".tailgate", "postgres", name))
	line, _, _ := strings.Cut(string(text), "\n")
	return line, err
}

// withSQL passes use a connection to the server's own Postgres.
func (s *server) withSQL(ctx context.Context, use func(*pgx.Conn) error) error {
	address, err := s.postgresFile("url")
	if err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(conn)
}

func apiPath(experiment, rest string) string { return "/api/v1/experiments/" + experiment + "/" + rest }

var apiClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}

// fetch makes a GET, or with a body a POST, and returns the whole answer.
func (s *server) fetch(ctx context.Context, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", contentType)
	}
	response, err := apiClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s: %.300s", path, response.Status, answer)
	}
	return answer, err
}

// get returns a job that reads a page.
func (s *server) get(ctx context.Context, path string) func() error {
	return func() error {
		_, err := s.fetch(ctx, path, "", nil)
		return err
	}
}

// calls returns a job that lasts until the workload's calls to an app are in Postgres.
func (s *server) calls(ctx context.Context, app string, w workload) func() error {
	return func() error {
		_, err := w.run(ctx, s.url+"/x/"+app)
		return errors.Join(err, s.drain(ctx))
	}
}

// drain returns once the journal is in Postgres. Asking for calls hurries that.
// The pauses grow with the wait, since answering takes some of the CPU time that is being measured.
func (s *server) drain(ctx context.Context) error {
	for began := time.Now(); ; time.Sleep(time.Since(began) / 4) {
		if err := s.get(ctx, apiPath(idle, "calls"))(); err != nil {
			return err
		}
		if metrics, err := s.fetch(ctx, "/metrics", "", nil); err != nil || bytes.Contains(metrics, []byte("\ntailgate_journal_depth 0\n")) {
			return err
		}
	}
}

// finished returns how many calls the experiment's report counts as ok.
func (s *server) finished(ctx context.Context, experiment string) (n int, err error) {
	r, err := s.Report(ctx, experiment, nil)
	for _, arm := range r.Arms {
		n += int(arm.Endings.OK)
	}
	return n, err
}
