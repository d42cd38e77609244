package replay

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/config"
)

const committedConfig = `
providers:
  main: {url: "http://127.0.0.1:1/v1", api_key_env: OLD_KEY}
experiments:
  - name: bot
    provider: main
    match: {model: big}
    arms:
      - {name: control, weight: 90, system: {file: ../prompts/a.md}}
      - {name: short, weight: 10, system: {file: ../prompts/b.md}, params: {seed: 1, stop: [x]}, vars: {depth: 1}}
`

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// repository commits a configuration in a subfolder, and returns its path.
func repository(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	path := filepath.Join(dir, "my app", "tailgate.yaml")
	write(t, path, committedConfig)
	write(t, filepath.Join(dir, "prompts", "a.md"), "Be kind.\n")
	write(t, filepath.Join(dir, "prompts", "b.md"), "Be brief.")
	for _, args := range []string{"init -q -b main", "add .", "-c user.name=test -c user.email=test@example.com commit -q -m first"} {
		if output, err := exec.Command("git", append([]string{"-C", dir}, strings.Fields(args)...)...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, output)
		}
	}
	return path
}

// changedArms describes each comparison that a replay against main would make.
func changedArms(t *testing.T, path string, only ...string) (described []string) {
	t.Helper()
	today, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	job := Job{Experiment: &today.Experiments[0], Providers: today.AllProviders(), Only: only, Prompts: PerArm{"": "-"}, Stdin: strings.NewReader("Why?")}
	if err := job.UseBaseline(path, "main"); err != nil {
		t.Fatal(err)
	}
	describe := func(arm *arms.Arm) string {
		return fmt.Sprintf("%s %q %s%s", arm.Name, *arm.System, arm.Model, strings.TrimPrefix(job.Providers[arm.Provider].URL, "http://127.0.0.1"))
	}
	comparisons, err := job.comparisons()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range comparisons {
		pair := c.experiment
		described = append(described, describe(&pair.Arms[0])+" -> "+describe(&pair.Arms[1]))
	}
	return described
}

func TestOnlyArmsWhoseRequestsChangedAreCompared(t *testing.T) {
	path := repository(t)
	for name, c := range map[string]struct {
		edits []string
		want  string
	}{
		"nothing that is sent": {[]string{"90", "50", "depth: 1", "depth: 2", "OLD_KEY", "NEW_KEY", "seed: 1, stop: [x]", "stop: [x], seed: 1", "{file: ../prompts/b.md}", "Be brief."}, ""},
		"a parameter":          {[]string{"seed: 1", "seed: 2"}, `short@main "Be brief." big:1/v1 -> short "Be brief." big:1/v1`},
		"a new arm":            {[]string{"name: short", "name: novel"}, `control@main "Be kind.\n" big:1/v1 -> novel "Be brief." big:1/v1`},
		"the model and the provider": {[]string{"big", "small", ":1/", ":2/"},
			`control@main "Be kind.\n" big:1/v1 -> control "Be kind.\n" small:2/v1; short@main "Be brief." big:1/v1 -> short "Be brief." small:2/v1`},
	} {
		write(t, path, strings.NewReplacer(c.edits...).Replace(committedConfig))
		if got := strings.Join(changedArms(t, path), "; "); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestABaselineReadsPromptFilesAsTheyWere(t *testing.T) {
	path := repository(t)
	t.Chdir(filepath.Dir(path))
	write(t, "../prompts/a.md", "Be thorough.")
	if got := strings.Join(changedArms(t, "tailgate.yaml"), "; "); got != `control@main "Be kind.\n" big:1/v1 -> control "Be thorough." big:1/v1` {
		t.Error(got)
	}
}

func TestAnArmThatIsNotChosenIsNotComparedWithItsBaseline(t *testing.T) {
	path := repository(t)
	write(t, path, strings.Replace(committedConfig, "big", "small", 1))
	if got := changedArms(t, path, "short"); len(got) != 1 || !strings.HasPrefix(got[0], "short@main") {
		t.Error(got)
	}
}

func TestAMissingBaselineIsToldFromAMissingRef(t *testing.T) {
	path := repository(t)
	use := func(path, name, ref string) error {
		return (&Job{Experiment: &arms.Experiment{Name: name}}).UseBaseline(path, ref)
	}
	if err := use(path, "newer-bot", "main"); !errors.Is(err, ErrNoBaseline) {
		t.Errorf("a new experiment gave %v", err)
	}
	if err := use(path+".new", "bot", "main"); !errors.Is(err, ErrNoBaseline) {
		t.Errorf("a new file gave %v", err)
	}
	for _, ref := range []string{"trunk", "--all"} {
		if err := use(path, "bot", ref); err == nil || !strings.Contains(err.Error(), "git has no commit") {
			t.Errorf("%s gave %v", ref, err)
		}
	}
}
