package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

const ramp = `experiments:
  - name: bot
    arms:
      - {name: control, weight: 95}
      - {name: concise, weight: 5}
`

func TestTheEmbeddedPostgresKeepsExperimentsAndItsDirectoryToItself(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "tailgate.yaml", ramp)
	first := serve(t, dir, nil)
	first.run(t, "pause", "bot").expect(t, 0, "everyone gets control")
	tailgate(t, dir, "serve", "--listen", "127.0.0.1:0").expect(t, 2, "another server is using the data directory")
	if code := first.stop(syscall.SIGTERM); code != 0 {
		t.Errorf("exit %d: %s", code, first.log())
	}
	serve(t, dir, nil).run(t, "apply", "tailgate.yaml").expect(t, 0, "bot: unchanged", "still paused")
}

func TestApplySaysWhatChangedAndChangesNothingAfterAFault(t *testing.T) {
	dir := t.TempDir()
	s := serve(t, dir, nil, "--database-url", testenv.DatabaseURL(t))
	apply := func(text string, flags ...string) outcome {
		writeFile(t, dir, "next.yaml", text)
		return s.run(t, append([]string{"apply", "next.yaml"}, flags...)...)
	}
	apply(ramp).expect(t, 0, "bot: created", s.url+"/x/bot")
	half := strings.Replace(ramp, "weight: 95", "weight: 5", 1)
	apply(half+"  - name: other\n    provider: nowhere\n    arms: [{name: a}]\n").expect(t, 2, "next.yaml:7:", "not a configured provider")
	apply(half, "--dry-run").expect(t, 0, "phase 2 starts", "nothing has changed")
	apply(half).expect(t, 0, "phase 2 starts", "control: weight: 95 -> 5")
	apply(half+"    margin: 5%\n").expect(t, 0, "still in phase 2")
	s.run(t, "rebuild", "bot").expect(t, 0, "rebuilt")
	s.run(t, "__complete", "report", "").expect(t, 0, "bot")
}

func TestExperimentsAreListedAndDeletedOnlyWhenConfirmed(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "tailgate.yaml", ramp)
	s := serve(t, dir, nil, "--database-url", testenv.DatabaseURL(t))
	s.run(t, "delete", "bot").expect(t, 2, "even a finished one's winner", "add --yes")
	s.run(t, "pause", "").expect(t, 2, "EXPERIMENT is empty")
	s.run(t, "list").expect(t, 0, "running", "wait: concise", "95% to control, 5% to concise")
	s.run(t, "delete", "bot", "--yes").expect(t, 0, "bot: deleted")
	s.run(t, "report", "bot").expect(t, 2, "no experiment")
}

func TestAServerWithoutTokensStaysOnLoopback(t *testing.T) {
	tailgate(t, t.TempDir(), "serve", "--listen", "0.0.0.0:0").expect(t, 2, "set TAILGATE_ADMIN_TOKEN")
}

func TestACommandSaysWhichTokenItLacks(t *testing.T) {
	s := serve(t, t.TempDir(), []string{"TAILGATE_ADMIN_TOKEN=secret"}, "--database-url", testenv.DatabaseURL(t))
	s.run(t, "report", "bot").expect(t, 2, "TAILGATE_TOKEN")
	finish(t, command(t.TempDir(), []string{"TAILGATE_TOKEN=secret"}, "report", "bot", "--server", s.url)).expect(t, 2, `no experiment "bot"`)
}
