// Package e2e tests the built binary, as its users run it.
package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// binary is the path of the program under test.
var binary string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "tailgate-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	if binary = filepath.Join(dir, "tailgate"); runtime.GOOS == "windows" {
		binary += ".exe"
	}
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../cmd/tailgate").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build: %v\n%s", err, output)
		return 1
	}
	removeRoots, err := testenv.TrustTestServers()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer removeRoots()
	return testenv.Main(m)
}

// command runs the binary in dir, with none of the caller's own Tailgate settings.
func command(dir string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir = dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "TAILGATE_") }), env...)
	return cmd
}

type outcome struct {
	code           int
	stdout, stderr string
}

func (o outcome) String() string { return fmt.Sprintf("exit %d\n%s%s", o.code, o.stdout, o.stderr) }

// finish runs a command to its end.
func finish(t *testing.T, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// tailgate runs the binary in dir to its end.
func tailgate(t *testing.T, dir string, args ...string) outcome {
	t.Helper()
	return finish(t, command(dir, nil, args...))
}

// expect checks the exit code, and that the output holds each part.
func (o outcome) expect(t *testing.T, code int, parts ...string) outcome {
	t.Helper()
	if o.code != code {
		t.Fatalf("want exit %d, got %s", code, o)
	}
	for _, part := range parts {
		if !strings.Contains(o.stdout+o.stderr, part) {
			t.Errorf("want %q, got %s", part, o)
		}
	}
	return o
}

func writeFile(t *testing.T, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// process is a running "tailgate serve".
type process struct {
	url    string
	cmd    *exec.Cmd
	exited chan struct{}
	killed atomic.Bool
	mu     sync.Mutex
	lines  []string
}

var servingLine = regexp.MustCompile(`serving.*(http://[0-9.:]+)`)

// serve starts a server in dir on a free port, and stops it when the test ends.
// Later flags override earlier ones.
func serve(t *testing.T, dir string, env []string, flags ...string) *process {
	t.Helper()
	p := &process{cmd: command(dir, env, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...), exited: make(chan struct{})}
	log, err := p.cmd.StderrPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.stop(syscall.SIGTERM) })
	urls := make(chan string, 1)
	go p.watch(log, urls)
	select {
	case p.url = <-urls:
	case <-p.exited:
		t.Fatalf("the server did not start:\n%s", p.log())
	case <-time.After(2 * time.Minute):
		t.Fatalf("the server is still starting:\n%s", p.log())
	}
	return p
}

func (p *process) watch(log io.Reader, urls chan<- string) {
	for lines := bufio.NewScanner(log); lines.Scan(); {
		p.mu.Lock()
		p.lines = append(p.lines, lines.Text())
		p.mu.Unlock()
		if match := servingLine.FindStringSubmatch(lines.Text()); match != nil {
			urls <- match[1]
		}
	}
	_ = p.cmd.Wait()
	close(p.exited)
}

func (p *process) log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.lines, "\n")
}

// stop sends the signal, waits for the process to end, and returns its exit code.
func (p *process) stop(signal os.Signal) int {
	if signal == os.Kill {
		p.killed.Store(true)
	}
	if p.cmd.Process.Signal(signal) != nil {
		_ = p.cmd.Process.Kill() // Windows has no SIGTERM
	}
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// run runs a client command against the server.
func (p *process) run(t *testing.T, args ...string) outcome {
	t.Helper()
	return finish(t, command(p.cmd.Dir, []string{"TAILGATE_SERVER=" + p.url}, args...))
}

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
