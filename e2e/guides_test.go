package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/internal/scripted"
)

// guide hands out a page's shell commands in order, and fails the test if any is left over.
type guide struct {
	t        *testing.T
	commands []string
}

func openGuide(t *testing.T, page string) *guide {
	g := &guide{t: t}
	var command string
	for line := range strings.Lines(strings.Join(blocks(t, page, "sh"), "")) {
		if command += line; !strings.HasSuffix(line, "\\\n") && strings.Count(command, "'")%2 == 0 {
			g.commands, command = append(g.commands, command), ""
		}
	}
	t.Cleanup(func() {
		if !t.Failed() && !t.Skipped() && len(g.commands) > 0 {
			t.Errorf("%s has commands that were not run: %q", page, g.commands)
		}
	})
	return g
}

// next returns the next command, which must hold the given words.
func (g *guide) next(words string) string {
	g.t.Helper()
	if len(g.commands) == 0 || !strings.Contains(g.commands[0], words) {
		g.t.Fatalf("want a command with %q next, but these are left: %q", words, g.commands)
	}
	command := g.commands[0]
	g.commands = g.commands[1:]
	return command
}

// asUsers runs a command that calls the provider, once for each of twelve users.
func (d documented) asUsers(t *testing.T, command string) {
	t.Helper()
	for user := range 12 {
		d.shell(t, strings.Replace(command, "user-42", fmt.Sprint("user-", user), 1)).expect(t, 0, scripted.Word)
	}
}

func TestTheREADMEsExperimentRunsAsWritten(t *testing.T) {
	const page = "../README.md"
	g, d := openGuide(t, page), serveAsDocumented(t, t.TempDir(), blocks(t, page, "yaml")[0])
	g.next("go install ./cmd/tailgate") // TestMain builds it
	g.next("tailgate demo ")            // which has a test of its own
	d.asUsers(t, g.next("curl"))
	d.shell(t, g.next("tailgate report")).expect(t, 0, "This is a shadow")
	d.shell(t, g.next("tailgate gate")).expect(t, 3) // twelve calls decide nothing
	d.shell(t, g.next("tailgate ramp")).expect(t, 0, "Now of 10% of units")
	d.shell(t, g.next("tailgate finish")).expect(t, 0, "everyone gets concise")
	g.next("go test -timeout 30m ./...")
}

func TestTheFirstExperimentGoesFromShadowToShipped(t *testing.T) {
	const page = "../docs/first-experiment.md"
	g, d := openGuide(t, page), serveAsDocumented(t, t.TempDir(), blocks(t, page, "yaml")[0])
	g.next("tailgate serve\n") // with no flags, as it has just been started
	call := g.next("curl")
	armsServed := func() (served string) {
		for user := range 12 {
			headers := strings.NewReplacer("user-42", fmt.Sprint("user-", user), "curl", "curl -i").Replace(call)
			served += regexp.MustCompile(`Tailgate-Arm: \w+`).FindString(d.shell(t, headers).expect(t, 0, scripted.Word).stdout)
		}
		return served
	}
	if served := armsServed(); strings.Count(served, "control") != 12 {
		t.Errorf("in the shadow, users got %s", served)
	}
	d.shell(t, g.next("tailgate report")).expect(t, 0, "This is a shadow")
	d.shell(t, g.next("tailgate ramp support-bot 10%")).expect(t, 0, "Now of 10% of units")
	d.shell(t, g.next("tailgate ramp support-bot 100%")).expect(t, 0)
	if served := armsServed(); !strings.Contains(served, "control") || !strings.Contains(served, "concise") {
		t.Errorf("at 100%%, users got %s", served)
	}
	d.shell(t, g.next("tailgate finish")).expect(t, 0)
	if served := armsServed(); strings.Count(served, "concise") != 12 {
		t.Errorf("once finished, users got %s", served)
	}
}

func TestTheAgentsGuideJoinsItsCallsIntoTurns(t *testing.T) {
	g := openGuide(t, "../docs/agents.md")
	d := serveAsDocumented(t, t.TempDir(), strings.Replace(blocks(t, "../docs/first-experiment.md", "yaml")[0], "shadow: true", "shadow: false", 1))
	d.asUsers(t, g.next("Tailgate-Turn"))
	d.shell(t, g.next("tailgate report")).expect(t, 0, "12 turns")
	d.shell(t, g.next("--per call")).expect(t, 0, "24 calls")
}

func TestTheCIGuideBlocksASlowerPromptAndASlowerAgent(t *testing.T) {
	g := openGuide(t, "../docs/ci.md")
	p := newCIProject(t, func(r scripted.Request) scripted.Reply {
		reply := ponderous(r)
		reply.TTFT += 50 * time.Millisecond
		return reply
	})
	run := func(command string) outcome {
		cmd := shell(t, p.dir, command)
		cmd.Env = append(cmd.Env, p.env...)
		return finish(t, cmd)
	}
	// The SDK takes a second to load, so this agent does without it.
	const agent = `import os, urllib.request as http
for _ in range(%d):
    http.urlopen(http.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b'{"model": "gpt-5-mini", "messages": []}')).read()`
	writeFile(t, p.dir, "questions.txt", "One?\nTwo?\nThree?\nFour?\nFive?\n")
	writeFile(t, p.dir, "agent.py", fmt.Sprintf(agent, 1))
	p.commit(t)
	writeFile(t, p.dir, "prompts/concise.md", "Think hard, and then answer.")
	writeFile(t, p.dir, "agent.py", fmt.Sprintf(agent, 4))
	p.commit(t)
	run(g.next("--baseline")).expect(t, 1, "Gate: FAIL (exit code 1)", "concise breaks", "unchanged")

	python := os.Getenv("TAILGATE_PYTHON")
	if python == "" {
		t.Skip("set TAILGATE_PYTHON to run the agent too")
	}
	run(fmt.Sprintf("PATH=%q:$PATH; %s", filepath.Dir(python), g.next("--exec"))).expect(t, 1, "control breaks total.", "calls a turn")
}

func TestTheProductionGuideGivesAGuardedServerThatCanBeRestored(t *testing.T) {
	const page = "../docs/production.md"
	needProgram(t, "openssl")
	needProgram(t, "pg_dump")
	g, dir := openGuide(t, page), t.TempDir()
	here := strings.NewReplacer("/etc/tailgate", dir, "/var/lib/tailgate", filepath.Join(dir, "data")).Replace
	finish(t, shell(t, dir, here(g.next("TOKEN")))).expect(t, 0)

	unit := here(blocks(t, page, "ini")[0])
	setting := func(start string) string { return regexp.MustCompile(start + `(.*)`).FindStringSubmatch(unit)[1] }
	envFile := setting("EnvironmentFile=")
	provider := configureAsDocumented(t, dir, blocks(t, "../README.md", "yaml")[0])
	d := documented{serve(t, dir, strings.Fields(readFile(t, envFile)), strings.Fields(setting(`ExecStart=\S+ serve `))...), provider}
	asAdmin := func(command string) outcome {
		return d.shell(t, fmt.Sprintf(". %q; TAILGATE_TOKEN=$TAILGATE_ADMIN_TOKEN %s", envFile, command))
	}
	d.run(t, "list").expect(t, 2, "token")
	d.shell(t, g.next("/readyz")).expect(t, 0, `"database":"ok"`)
	d.shell(t, here(g.next("/metrics"))).expect(t, 0, "tailgate_database_up 1")

	if strings.TrimSpace(readFile(t, here("/var/lib/tailgate/postgres/url"))) == "" {
		t.Fatal("the embedded Postgres has no address")
	}
	d.shell(t, here(g.next("pg_dump"))).expect(t, 0)
	asAdmin("tailgate pause support-bot").expect(t, 0)
	d.shell(t, here(g.next("pg_restore"))).expect(t, 0)
	waitUntil(t, "the experiment runs again, as in the backup", func() bool {
		return strings.Contains(asAdmin("tailgate list").stdout, "running")
	})
}
