package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/tailgate-ab/tailgate/internal/scripted"
)

const (
	exampleProvider = "https://api.openai.com/v1"
	exampleKey      = "sk-marked-0123456789"
	// byTokens keeps a verdict clear of the machine's own timing.
	byTokens = "--rule=output_tokens.typical <= +10%"
)

// ciProject is a copy of examples/ci, on a scripted provider.
type ciProject struct {
	dir   string
	env   []string
	calls atomic.Int64
}

func newCIProject(t *testing.T, script func(scripted.Request) scripted.Reply) *ciProject {
	t.Helper()
	p := &ciProject{dir: t.TempDir(), env: []string{"OPENAI_API_KEY=" + exampleKey, "GIT_CONFIG_GLOBAL=" + os.DevNull}}
	provider := httptest.NewServer(scripted.New(func(r scripted.Request) scripted.Reply {
		if p.calls.Add(1); r.Header.Get("Authorization") != "Bearer "+exampleKey {
			return scripted.Reply{Status: http.StatusUnauthorized, Message: "unknown key"}
		}
		return script(r)
	}))
	t.Cleanup(provider.Close)
	if err := os.CopyFS(p.dir, os.DirFS("../examples/ci")); err != nil {
		t.Fatal(err)
	}
	before, after, found := strings.Cut(p.read(t, "tailgate.yaml"), exampleProvider)
	if !found {
		t.Fatal("the example's provider has changed, so it was not replaced")
	}
	writeFile(t, p.dir, "tailgate.yaml", before+provider.URL+"/v1"+after)
	return p
}

func (p *ciProject) read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (p *ciProject) replay(flags ...string) *exec.Cmd {
	return command(p.dir, p.env, append([]string{"replay", "support-bot", "--prompts", "questions.txt"}, flags...)...)
}

func (p *ciProject) program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), p.env...)
	return cmd
}

func (p *ciProject) commit(t *testing.T) {
	t.Helper()
	for _, args := range []string{"init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change"} {
		finish(t, p.program("git", strings.Fields(args)...)).expect(t, 0)
	}
}

// ponderous is slow to start when the system prompt asks it to think.
func ponderous(r scripted.Request) scripted.Reply {
	if strings.Contains(r.System, "Think hard") {
		return scripted.Reply{TTFT: 300 * time.Millisecond, OutputTokens: 40}
	}
	return scripted.Reply{}
}

// workflowStep returns the way to run a step of the example workflow, with more flags for its replay.
func (p *ciProject) workflowStep(t *testing.T, name, flags string) func() outcome {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the workflow runs in bash")
	}
	type step struct{ Name, Run string }
	var workflow struct {
		Jobs map[string]struct{ Steps []step }
	}
	if err := yaml.Unmarshal([]byte(p.read(t, "latency.yml")), &workflow); err != nil {
		t.Fatal(err)
	}
	steps := workflow.Jobs["replay"].Steps
	script := strings.Replace(steps[slices.IndexFunc(steps, func(s step) bool { return s.Name == name })].Run, "--save", flags+" --save", 1)
	path := []string{filepath.Dir(binary), filepath.Dir(cmp.Or(os.Getenv("TAILGATE_PYTHON"), binary)), os.Getenv("PATH")}
	p.env = append(p.env, "GITHUB_STEP_SUMMARY=summary.md", "PATH="+strings.Join(path, string(os.PathListSeparator)))
	return func() outcome {
		return finish(t, p.program("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script))
	}
}

func TestTheExampleWorkflowBlocksASlowerPrompt(t *testing.T) {
	p := newCIProject(t, ponderous)
	step := p.workflowStep(t, "Replay the requests that changed", "")
	p.commit(t)
	p.commit(t)
	if step().expect(t, 0, "did not change", "Nothing was tested"); p.calls.Load() != 0 {
		t.Errorf("unchanged arms cost %d calls", p.calls.Load())
	}
	writeFile(t, p.dir, "prompts/concise.md", "Think hard, and then answer.")
	p.commit(t)
	step().expect(t, 1, "Budget: up to 500 calls an arm", "control did not change")
	if summary := p.read(t, "summary.md"); !strings.Contains(summary, "Gate: FAIL") || !strings.Contains(summary, "concise breaks") {
		t.Error(summary)
	}
}

func TestReplayPassesAnEqualArmAndSavesCallsThatCompareAlike(t *testing.T) {
	p := newCIProject(t, ponderous)
	for _, name := range []string{"calls.jsonl", "calls.csv"} {
		p.calls.Store(0)
		got := finish(t, p.replay(byTokens, "--margin", "1000%", "--budget", "50", "--save", name))
		got.expect(t, 0, "at most 130 calls in all", "Gate: PASS")
		saved := p.read(t, name)
		if rows := strings.Count(saved, "prompt-"); rows != 100 || p.calls.Load() < 120 || p.calls.Load() > 130 {
			t.Errorf("%d rows were saved of %d calls", rows, p.calls.Load())
		}
		if all := saved + got.String(); strings.Contains(all, exampleKey) || strings.Contains(all, "helmet") || strings.Contains(got.stdout, "Budget") {
			t.Errorf("a key, a prompt or progress is in the output:\n%s", all)
		}
		tailgate(t, p.dir, "compare", name, "--control", "control", byTokens, "--margin", "1000%").expect(t, 0, "Gate: PASS")
	}
}

func TestReplaySaysHowManyMoreCallsItNeeds(t *testing.T) {
	p := newCIProject(t, ponderous)
	finish(t, p.replay("--rule", "total.p99 <= +10%", "--margin", "1000%", "--budget", "50")).expect(t, 3, "more calls")
}

func TestReplayRefusesBadInputBeforeItSpends(t *testing.T) {
	p := newCIProject(t, ponderous)
	p.commit(t)
	writeFile(t, p.dir, "broken.jsonl", "\"Hello\"\n{\"messages\":\n")
	for want, flags := range map[string][]string{
		"broken.jsonl:2":        {"--prompts", "broken.jsonl"},
		"would be overwritten":  {"--save", "./questions.txt"},
		"--budget must be":      {"--budget", "0"},
		"--concurrency must be": {"--concurrency", "0"},
		"--primary: must be":    {"--primary", "total.typical"},
		`no commit "nowhere"`:   {"--baseline", "nowhere"},
		"at least 5 prompts":    {"--where", "topic=none"},
	} {
		finish(t, p.replay(flags...)).expect(t, 2, want)
	}
	p.env = []string{"OPENAI_API_KEY="}
	if finish(t, p.replay()).expect(t, 2, "OPENAI_API_KEY, which is not set"); p.calls.Load() != 0 {
		t.Errorf("bad input cost %d calls", p.calls.Load())
	}
	p.env = []string{"OPENAI_API_KEY=sk-another"}
	if finish(t, p.replay()).expect(t, 2, "HTTP 401: unknown key"); p.calls.Load() > 10 {
		t.Errorf("a bad key cost %d calls", p.calls.Load())
	}
}

func TestAnInterruptedReplayKeepsItsCallsAndDoesNotPass(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send an interrupt")
	}
	const warmUp, answered = 10, 6
	var calls atomic.Int64
	hanging := make(chan struct{})
	p := newCIProject(t, func(scripted.Request) scripted.Reply {
		if calls.Add(1) <= warmUp+answered {
			return scripted.Reply{}
		}
		close(hanging)
		return scripted.Reply{Hang: true}
	})
	cmd, stderr := p.replay("--concurrency", "1", "--undecided", "pass", "--save", "calls.jsonl"), &bytes.Buffer{}
	cmd.Stderr = stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the exit code is checked below
		close(exited)
	}()
	select {
	case <-hanging:
		_ = cmd.Process.Signal(os.Interrupt)
		<-exited
	case <-exited:
	}
	outcome{code: cmd.ProcessState.ExitCode(), stderr: stderr.String()}.expect(t, 2, fmt.Sprintf("interrupted after %d measured calls", answered))
	if rows := strings.Count(p.read(t, "calls.jsonl"), "\n"); rows != answered {
		t.Errorf("%d calls were saved", rows)
	}
}
