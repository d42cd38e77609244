package web_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// runSnippet runs code as a reader would after copying it, with only the given variables set.
func runSnippet(t *testing.T, language, code string, env []string) {
	t.Helper()
	folder, modules := t.TempDir(), os.Getenv("TAILGATE_NODE_MODULES")
	file, command := "snippet.sh", []string{"sh"}
	switch language {
	case "Python":
		if file, command = "snippet.py", []string{os.Getenv("TAILGATE_PYTHON")}; command[0] == "" {
			missing(t, "TAILGATE_PYTHON does not name a Python with the providers' SDKs")
		}
	case "TypeScript":
		if modules == "" {
			missing(t, "TAILGATE_NODE_MODULES does not name a folder with tsx and the providers' SDKs")
		}
		file, command = "snippet.mts", []string{filepath.Join(modules, ".bin", "tsx")}
		if err := os.Symlink(modules, filepath.Join(folder, "node_modules")); err != nil {
			t.Fatal(err)
		}
	default:
		if _, err := exec.LookPath("curl"); err != nil {
			missing(t, "there is no curl on PATH")
		}
	}
	if err := os.WriteFile(filepath.Join(folder, file), []byte(code+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	process := exec.CommandContext(t.Context(), command[0], file)
	process.Dir, process.Env = folder, slices.Concat(env, []string{"PATH=" + os.Getenv("PATH")})
	if output, err := process.CombinedOutput(); err != nil {
		t.Fatalf("%.2000s\n%v: %s", code, err, output)
	}
}

func TestEverySnippetWorksInEveryDialect(t *testing.T) {
	withoutCallToken := map[string]string{access.Admin.Variable(): adminToken}
	for _, test := range []struct {
		provider, path, auth, key string
		tokens                    map[string]string
		token                     access.Role
	}{
		{"openai", "/v1", "", "OPENAI_API_KEY", tokens, access.Call},
		{"anthropic", "", "", "ANTHROPIC_API_KEY", withoutCallToken, access.Admin},
		{"gemini", "", "", "GEMINI_API_KEY", nil, ""},
		{"local", "/v1", "none", "", nil, ""},
		{"local-anthropic", "", "none", "", nil, ""},
		{"local-gemini", "", "none", "", tokens, access.Call},
	} {
		t.Run(test.provider, func(t *testing.T) {
			requests := make(chan scripted.Request, 20)
			provider := httptest.NewServer(scripted.New(func(r scripted.Request) scripted.Reply { requests <- r; return scripted.Reply{} }))
			t.Cleanup(provider.Close)
			config := fmt.Sprintf("providers: {%s: {url: %q, auth: %q}}", test.provider, provider.URL+test.path, test.auth)
			server := servertest.Start(t, servertest.Options{Config: config, Env: test.tokens})
			long := arms.Text(strings.Repeat("It's \"$HOME\" & `more` <here>.\nJSON\n", 5000)) // too long for one argument of a command
			e := &arms.Experiment{
				Name: "copy", App: "shop", Provider: test.provider, Assignment: arms.External,
				Match: arms.Match{Tags: map[string]string{"plan": "free"}, Prompt: "You are the planner."},
				Arms: []arms.Arm{
					{Name: `it's "$HOME"`},
					{Name: "`long`", SystemReplace: &arms.Replacement{Find: long, With: "First."}},
					{Name: "short", SystemReplace: &arms.Replacement{Find: "Explain.", With: "Second."}},
				},
			}
			put(t, server, e)
			env := []string{cmp.Or(test.key, "UNUSED") + "=a-key", test.token.Variable() + "=" + test.tokens[test.token.Variable()]}
			v := visit(t, server)
			v.post("/sign-in", map[string][]string{"token": {adminToken}})
			received := func(t *testing.T) scripted.Request {
				if len(requests) != 1 {
					t.Fatalf("the provider got %d requests", len(requests))
				}
				return <-requests
			}

			page, counted := v.get("/experiments/copy"), 0
			for _, tab := range page.elements("label") {
				if title := textOf(tab); strings.HasPrefix(attribute(tab, "id"), "snippet-") {
					t.Run(title, func(t *testing.T) {
						runSnippet(t, title, textOf(tab.NextSibling.FirstChild.FirstChild), env)
						if counted++; title != "Report timings" && received(t).Prompt != "Hello" {
							t.Error("the prompt did not arrive")
						}
					})
				}
			}
			if counted == 0 {
				t.Skip("no snippet could be run")
			}
			for arm, want := range map[string]string{"`long`": "First.", "short": "Second."} {
				runSnippet(t, "curl", textOf(v.get(page.link(arm)).elements("code")[0]), env)
				if got := received(t).System; got != "You are the planner.\n"+want {
					t.Errorf("the preview of %s sent %.100q", arm, got)
				}
			}
			v.get("/experiments/copy").want(t, http.StatusOK, "arms", fmt.Sprintf(`it's "$HOME"%d call`, counted), "`long`0 calls")
			r, err := server.Client.Report(t.Context(), "copy", nil)
			if err != nil || r.Arms[0].Endings.OK != int64(counted) {
				t.Errorf("not all %d calls finished: %+v, %v", counted, r.Arms[0].Endings, err)
			}
		})
	}
}
