package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

const documentedServer = "http://127.0.0.1:8080"

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func pages() []string {
	docs, _ := filepath.Glob("../docs/*.md")
	return append(docs, "../README.md", "../CHANGELOG.md")
}

// blocks returns a page's fenced code in one language.
func blocks(t *testing.T, page, language string) []string {
	var found []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readFile(t, page), -1) {
		found = append(found, match[1])
	}
	return found
}

// documented is a server on which the docs' commands can run, with a scripted provider in OpenAI's place.
type documented struct {
	*process
	provider string
}

func serveAsDocumented(t *testing.T, dir, experiments string) documented {
	provider := configureAsDocumented(t, dir, experiments)
	return documented{serve(t, dir, []string{"TAILGATE_DATABASE_URL=" + testenv.DatabaseURL(t)}), provider}
}

// configureAsDocumented writes the configuration file, and returns the provider's base URL.
func configureAsDocumented(t *testing.T, dir, experiments string) string {
	provider := httptest.NewServer(scripted.New(func(r scripted.Request) scripted.Reply {
		if r.Header.Get("Authorization") != "Bearer "+exampleKey {
			return scripted.Reply{Status: http.StatusUnauthorized}
		}
		return scripted.Reply{}
	}))
	t.Cleanup(provider.Close)
	writeFile(t, dir, config.DefaultPath, fmt.Sprintf("providers: {openai: {url: %s/v1}}\n%s", provider.URL, experiments))
	return provider.URL + "/v1"
}

func (d documented) shell(t *testing.T, script string) outcome {
	t.Helper()
	cmd := shell(t, d.cmd.Dir, strings.ReplaceAll(script, documentedServer, d.url))
	cmd.Env = append(cmd.Env, "TAILGATE_SERVER="+d.url, "OPENAI_BASE_URL="+d.provider, "OPENAI_API_KEY="+exampleKey)
	return finish(t, cmd)
}

// shell runs a script that finds the binary on its PATH.
func shell(t *testing.T, dir, script string) *exec.Cmd {
	if runtime.GOOS == "windows" {
		t.Skip("the docs' commands are for a POSIX shell")
	}
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = dir, command(dir, []string{"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH")}).Env
	return cmd
}

func TestTheExamplesRecordTheirCall(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../examples")); err != nil {
		t.Fatal(err)
	}
	d := serveAsDocumented(t, dir, readFile(t, "../examples/tailgate.yaml"))
	module, _ := filepath.Abs("..")
	python, node := os.Getenv("TAILGATE_PYTHON"), os.Getenv("TAILGATE_NODE_MODULES")
	for _, example := range []struct{ name, needs, script, recorded string }{
		{"curl", "curl", "curl/proxy.sh", `"score":0.9`},
		{"Go", "go", fmt.Sprintf("go run -C %q ./examples/go", module), `"source":"proxy"`},
		{"Python", python, fmt.Sprintf("%q python/proxy.py", python), `"region":"eu"`},
		{"Python without the proxy", python, fmt.Sprintf("%q python/direct.py", python), `"source":"app"`},
		{"TypeScript", node, fmt.Sprintf("ln -s %q node_modules; node_modules/.bin/tsx typescript/proxy.mts", node), `"region":"eu"`},
		{"the manual's own", "curl", strings.Join(blocks(t, "../docs/integrations.md", "sh"), "") + "echo arm:", `"reranker":130`},
	} {
		t.Run(example.name, func(t *testing.T) {
			if example.needs == "" {
				t.Skip("set TAILGATE_PYTHON and TAILGATE_NODE_MODULES to run the examples in those languages")
			}
			before := d.run(t, "export", "support-bot").stdout
			d.shell(t, example.script).expect(t, 0, "arm:")
			var added []string
			for line := range strings.Lines(d.run(t, "export", "support-bot").stdout) {
				if !strings.Contains(before, line) {
					added = append(added, line)
				}
			}
			if len(added) != 1 {
				t.Fatalf("recorded %q", added)
			}
			outcome{stdout: added[0]}.expect(t, 0, `"unit":"user-42"`, `"ending":"ok"`, `"noted":true`, example.recorded)
		})
	}
}

func TestEveryConfigurationInTheDocsLoads(t *testing.T) {
	for _, page := range pages() {
		for _, block := range blocks(t, page, "yaml") {
			if _, err := config.Read(page, func(string) ([]byte, error) { return []byte(block), nil }); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestEveryCommandHasAnExampleAndTheDocsUseOnlyRealFlags(t *testing.T) {
	dir := t.TempDir()
	var texts []string
	for _, page := range pages() {
		texts = append(texts, blocks(t, page, "sh")...)
	}
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(tailgate(t, dir, "--help").stdout, -1) {
		texts = append(texts, tailgate(t, dir, match[1], "--help").expect(t, 0, "Examples:").stdout)
	}
	// Flags are parsed before help is shown, so asking for help checks them and runs nothing.
	commands := regexp.MustCompile(`(?m)(?:^ *|\| |=\S+ )(tailgate [a-z]+(?:'[^'\n]*'|[^'\n|>#\[])*)`).FindAllStringSubmatch(strings.ReplaceAll(strings.Join(texts, "\n"), "\\\n", ""), -1)
	for _, match := range commands {
		if result := finish(t, shell(t, dir, match[1]+" --help")); result.code != 0 {
			t.Errorf("%s: %s", match[1], result)
		}
	}
	if len(commands) < 40 {
		t.Errorf("found only %d commands", len(commands))
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	heading := regexp.MustCompile(`[^a-z0-9#\n-]`)
	for _, page := range pages() {
		for _, link := range regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(readFile(t, page), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" {
				anchors := heading.ReplaceAllString(strings.ReplaceAll(strings.ToLower(readFile(t, target)), " ", "-"), "")
				if !strings.Contains(anchors, "#-"+link[2]+"\n") {
					t.Errorf("%s: %s has no heading %s", page, target, link[2])
				}
			}
		}
	}
}
