//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/internal/scripted"
)

// readsSlowly takes a millisecond for each 20 bytes of a request.
func readsSlowly(r scripted.Request) scripted.Reply {
	return scripted.Reply{TTFT: 30*time.Millisecond + time.Duration(len(r.Body)/20)*time.Millisecond}
}

// retrievalRequests is the file that an app writes for so many questions, with so many passages in each.
func retrievalRequests(questions, passages int) string {
	var file strings.Builder
	for i := range questions {
		fmt.Fprintf(&file, `{"id": "q%d", "model": "gpt-5-mini", "messages": [{"role": "user", "content": "Question %[1]d. %s"}]}`+"\n",
			i, strings.Repeat("A passage of the manual, about as long as a sentence or two of it would be if it were real. ", passages))
	}
	return file.String()
}

func TestAPullRequestThatRetrievesMorePassagesFails(t *testing.T) {
	p := newCIProject(t, readsSlowly)
	replay := func(flags ...string) outcome {
		return finish(t, p.replay(append([]string{"--prompts", "requests.jsonl", "--baseline", "HEAD^1", "--arm", "control"}, flags...)...))
	}
	commit := func(requests string) {
		writeFile(t, p.dir, "requests.jsonl", requests)
		p.commit(t)
	}
	commit(retrievalRequests(10, 2))
	commit(retrievalRequests(12, 2))
	if replay().expect(t, 0, "Nothing was tested", "Left out 2 prompts"); p.calls.Load() > 0 {
		t.Errorf("added questions cost %d calls", p.calls.Load())
	}
	commit(retrievalRequests(12, 40))
	comment, _, _ := strings.Cut(replay("--format", "markdown").expect(t, 1).stdout, "<details>")
	outcome{stdout: comment}.expect(t, 0, "Reject control", "control breaks ttft", "Prompts are longer in control")
	commit(strings.ReplaceAll(retrievalRequests(12, 40), `"q`, `"r`))
	replay().expect(t, 2, "cannot be paired")

	writeFile(t, p.dir, "untracked.jsonl", retrievalRequests(12, 2))
	replay("--prompts", "untracked.jsonl").expect(t, 0, "a change in them was not seen")
	finish(t, p.replay("--prompts", "control=untracked.jsonl", "--prompts", "concise=requests.jsonl")).expect(t, 2, "cannot be paired")
	writeFile(t, p.dir, "requests.jsonl", retrievalRequests(12, 40))
	finish(t, p.replay("--prompts", "control=untracked.jsonl", "--prompts", "concise=requests.jsonl")).expect(t, 1, "concise breaks ttft")
}

func TestAPullRequestThatAddsAToolRoundFails(t *testing.T) {
	if os.Getenv("TAILGATE_PYTHON") == "" || testing.Short() {
		t.Skip("set TAILGATE_PYTHON to run an agent on the official SDK")
	}
	p := newCIProject(t, func(r scripted.Request) scripted.Reply {
		reply := scripted.Reply{TTFT: 300 * time.Millisecond}
		if r.Results < bytes.Count(r.Body, []byte(`"description"`)) { // a round for each tool
			reply.ToolCalls = []scripted.ToolCall{{Name: "order_status"}}
		}
		return reply
	})
	writeFile(t, p.dir, "questions.txt", "One?\nTwo?\nThree?\nFour?\nFive?\n")
	step := p.workflowStep(t, "Run the app, before and after", "--margin 25% --concurrency 3 --budget 40")
	agent := p.read(t, "agent.py")
	p.commit(t)
	writeFile(t, p.dir, "agent.py", agent+"# A remark.\n")
	p.commit(t)
	step().expect(t, 0, "Gate: PASS")
	if saved := p.read(t, "calls-app.jsonl"); !strings.Contains(saved, `"arm":"control@HEAD^1"`) {
		t.Errorf("the baseline was not run:\n%s", saved)
	}
	writeFile(t, p.dir, "agent.py", strings.Replace(agent, "client = ", "TOOLS *= 2\nclient = ", 1))
	p.commit(t)
	step().expect(t, 1, "Gate: FAIL", "making more calls (3 a turn against 2)")
}

// ask is a command that sends its standard input, which must be a request body.
const ask = `curl -sSf "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" -d @-`

func (p *ciProject) exec(t *testing.T, flags ...string) outcome {
	t.Helper()
	writeFile(t, p.dir, "requests.jsonl", retrievalRequests(20, 1))
	return finish(t, p.replay(append([]string{"--prompts", "requests.jsonl", "--budget", "40", byTokens, "--margin", "1000%"}, flags...)...))
}

func TestACommandGetsItsPromptOnStandardInputAndNeverAKey(t *testing.T) {
	p := newCIProject(t, ponderous)
	p.env = append(p.env, "COPY=Bearer "+exampleKey, "TAILGATE_TOKEN=an-admin-token")
	hostile := `$(touch injected); touch injected`
	writeFile(t, p.dir, "questions.txt", strings.Repeat(hostile+"\n", 5))
	finish(t, p.replay("--exec", `cat > "input.$$"; env > "env.$$"; mv "input.$$" input; mv "env.$$" env`, "--concurrency", "1")).expect(t, 2, "made no call")
	environment := p.read(t, "env")
	if _, err := os.Stat(filepath.Join(p.dir, "injected")); err == nil || p.read(t, "input") != hostile {
		t.Errorf("the prompt arrived as %q, or was run", p.read(t, "input"))
	}
	if strings.Contains(environment, exampleKey) || strings.Contains(environment, "an-admin-token") || !strings.Contains(environment, "TAILGATE_ARM=") {
		t.Error(environment)
	}
	address, err := url.Parse(regexp.MustCompile(`ANTHROPIC_BASE_URL=(.*)`).FindStringSubmatch(environment)[1])
	if err != nil || !net.ParseIP(address.Hostname()).IsLoopback() || len(address.Path) < 20 {
		t.Errorf("the proxy was at %s, %v", address, err)
	}
	// The proxy adds the key, but only under the path that it gave out.
	p.exec(t, "--exec", ask).expect(t, 0, "Gate: PASS", "runs an arm")
	p.calls.Store(0)
	if p.exec(t, "--exec", `OPENAI_BASE_URL=${OPENAI_BASE_URL%/*}; `+ask).expect(t, 2, "404"); p.calls.Load() > 0 {
		t.Errorf("%d calls got through without the path", p.calls.Load())
	}
}

func TestACommandThatDoesNotEndWellIsAnErrorInWarmUpAndUnfinishedLater(t *testing.T) {
	p := newCIProject(t, ponderous)
	p.exec(t, "--exec", `seq 50; echo "no module named app" >&2; exit 3`).expect(t, 2, "exit status 3", "| 42\n", "| no module named app")
	p.exec(t, "--exec", "sleep 60", "--timeout", "1s").expect(t, 2, "a whole timeout")
	p.exec(t, "--exec", "body=$(cat); while echo \"$body\" | "+ask+"; do :; done", "--concurrency", "1").expect(t, 2, "more than 200 requests")
	p.exec(t, "--exec", "concise="+ask).expect(t, 2, "--exec gives nothing for control")
	p = newCIProject(t, func(scripted.Request) scripted.Reply { return scripted.Reply{TTFT: 100 * time.Millisecond} })
	for ending, later := range map[string]string{"error": ask + "; exit 1", "timeout": ask + "; sleep 60"} {
		// An arm's warm-up takes at most 15 runs.
		counter := filepath.Join(t.TempDir(), "runs")
		got := p.exec(t, "--timeout", "2s", "--concurrency", "16", "--save", "calls.jsonl", "--exec", ask,
			"--exec", fmt.Sprintf(`concise=echo >> %[1]s; if [ $(wc -l < %[1]s) -le 15 ]; then %s; else %s; fi`, counter, ask, later))
		if got.expect(t, 1, "A run of concise failed", "unfinished"); !strings.Contains(p.read(t, "calls.jsonl"), `"ending":"`+ending) {
			t.Errorf("no %s was saved", ending)
		}
	}
}

func TestAnArmThatReachesNoneOfACommandsCallsDoesNotPass(t *testing.T) {
	p := newCIProject(t, ponderous)
	p.exec(t, "--exec", "sed s/gpt-5-mini/another/ | "+ask).expect(t, 2, "took the changes of control")
	replacing := strings.Replace(p.read(t, "tailgate.yaml"), "system: {file: prompts/concise.md}", "system_replace: {find: Absent., with: Present.}", 1)
	writeFile(t, p.dir, "tailgate.yaml", replacing)
	p.exec(t, "--exec", ask).expect(t, 2, "took the changes of concise")
}

func TestACommandIsEndedWithItsChildrenOnAnInterrupt(t *testing.T) {
	p := newCIProject(t, ponderous)
	p.commit(t)
	temporary, pids := t.TempDir(), filepath.Join(t.TempDir(), "pid")
	p.env = append(p.env, "TMPDIR="+temporary)
	cmd := p.replay("--baseline", "HEAD", "--concurrency", "1", "--exec", fmt.Sprintf(`sleep 60 & echo $! > %s.new; mv %[1]s.new %[1]s; wait`, pids))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var child int
	waitUntil(t, "the command has a child", func() bool {
		text, _ := os.ReadFile(pids)
		child, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return child > 0
	})
	_ = cmd.Process.Signal(os.Interrupt)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 2 {
		t.Errorf("an interrupt gave %v", err)
	}
	status := func() []byte { text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", child)); return text }
	for start := time.Now(); syscall.Kill(child, 0) == nil && !bytes.Contains(status(), []byte(") Z")); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatal("the command's child lives on")
		}
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("the baseline's copy was left: %v", left)
	}
}

func TestTheBaselineRunsItsOwnCodeWithTodaysPackages(t *testing.T) {
	var mu sync.Mutex
	seen := map[string]int{}
	p := newCIProject(t, func(r scripted.Request) scripted.Reply {
		mu.Lock()
		defer mu.Unlock()
		seen[r.Prompt]++
		return scripted.Reply{OutputTokens: 10 * (1 + strings.Count(r.Path, "new"))}
	})
	writeFile(t, p.dir, ".gitignore", "node_modules/\n")
	writeFile(t, p.dir, "node_modules/ask.sh", strings.Replace(ask, "completions", "completions?code=$1", 1))
	writeFile(t, p.dir, "app.sh", "sh node_modules/ask.sh old")
	p.commit(t)
	writeFile(t, p.dir, "app.sh", "sh node_modules/ask.sh new")
	dir, _ := filepath.EvalSymlinks(p.dir)
	p.exec(t, "--baseline", "HEAD", "--arm", "control", "--exec", "sh "+filepath.Join(dir, "app.sh")).expect(t, 1, "+100%")
	for prompt, times := range seen {
		if strings.Contains(prompt, "[ref ") && times > 1 {
			t.Errorf("a provider's cache could have answered %q", prompt)
		}
	}
	if len(seen) < 40 {
		t.Errorf("only %d requests were new to the provider", len(seen))
	}
	if status := finish(t, p.program("git", "status", "--porcelain")).stdout; status != " M app.sh\n?? requests.jsonl\n" {
		t.Errorf("the repository is now\n%s", status)
	}
}

func TestAServerWithOneSlotDoesNotPassItsSlowerArm(t *testing.T) {
	var slot sync.Mutex
	p := newCIProject(t, func(r scripted.Request) scripted.Reply {
		slot.Lock()
		defer slot.Unlock()
		if time.Sleep(40 * time.Millisecond); strings.Contains(r.System, "Think hard") {
			time.Sleep(10 * time.Millisecond)
		}
		return scripted.Reply{}
	})
	writeFile(t, p.dir, "prompts/concise.md", "Think hard, and then answer.")
	if got := finish(t, p.replay("--budget", "100")); got.code != 1 && got.code != 3 || !strings.Contains(got.stdout, "one at a time") {
		t.Error(got)
	}
}
