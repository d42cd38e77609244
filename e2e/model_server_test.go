package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// modelProject is a directory whose experiment shortens a long system prompt on
// llama.cpp's server. Its prompt cache is off, so that every prompt is read.
func modelProject(t *testing.T) (dir string) {
	address := os.Getenv("TAILGATE_MODEL_SERVER")
	if address == "" || testing.Short() {
		t.Skip("needs TAILGATE_MODEL_SERVER, the address of a llama.cpp server, and no -short")
	}
	dir = t.TempDir()
	writeFile(t, dir, "tailgate.yaml", fmt.Sprintf(`
providers:
  llama: {url: %q, auth: none}
experiments:
  - name: prompts
    provider: llama
    arms:
      - {name: long, system: %q, params: {max_tokens: 4, cache_prompt: false}}
      - {name: short, system: Be kind., params: {max_tokens: 4, cache_prompt: false}}
`, address, strings.Repeat("Answer every question with care. ", 20)))
	return dir
}

// tokenCounts are as llama.cpp gives them in the timings of its last chunk,
// apart from the usage that Tailgate reads.
type tokenCounts struct {
	Input  int64 `json:"prompt_n"`
	Output int64 `json:"predicted_n"`
}

// askModel makes one call, and returns its id and the server's own counts.
func askModel(t *testing.T, url string, number int) (id string, counts tokenCounts) {
	t.Helper()
	body := fmt.Sprintf(`{"model":"m","stream":%t,"user":"u%d","messages":[{"role":"user","content":"Question %[2]d"}]}`, number%10 != 0, number)
	response, err := http.Post(url+"/v1/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatalf("call %d: %v", number, err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	_, timings, _ := strings.Cut(string(reply), `"timings":`)
	if err != nil || response.StatusCode != http.StatusOK || json.NewDecoder(strings.NewReader(timings)).Decode(&counts) != nil {
		t.Fatalf("call %d: %s, %v: %s", number, response.Status, err, reply)
	}
	return response.Header.Get("Tailgate-Call"), counts
}

func parseCalls(t *testing.T, lines string) (calls []arms.Call) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var call arms.Call
		if err := json.Unmarshal([]byte(line), &call); err != nil {
			t.Fatal(err)
		}
		calls = append(calls, call)
	}
	return calls
}

func expectTheShortPromptToWin(t *testing.T, output outcome) {
	t.Helper()
	var r report.Report
	if err := json.Unmarshal([]byte(output.stdout), &r); err != nil || len(r.Comparisons) != 1 {
		t.Fatalf("%v: %s", err, output)
	}
	t.Log(r.Summary)
	short := r.Comparisons[0]
	namesPrompt := slices.ContainsFunc(short.Why.Findings, func(f report.Finding) bool { return f.Topic == report.TopicPrompt })
	if short.Verdict != report.Faster || !namesPrompt || short.Why.Split == nil {
		t.Fatalf("verdict %s, because %+v", short.Verdict, short.Why)
	}
	split := short.Why.Split
	if !slices.ContainsFunc(split.Parts, func(p report.Part) bool { return p.Cause == report.CauseWaiting && p.Value/split.Gap > 0.5 }) {
		t.Errorf("the wait for the first token is not most of the gap: %+v", split)
	}
}

func TestARealModelServerIsProxiedWithNoFailureAndItsOwnCounts(t *testing.T) {
	const calls = 1000
	s := serve(t, modelProject(t), nil, "--database-url", testenv.DatabaseURL(t))
	counted := map[string]tokenCounts{}
	for number := range calls {
		id, counts := askModel(t, s.url+"/x/prompts", number)
		counted[id] = counts
	}
	stored := parseCalls(t, s.run(t, "export", "prompts").expect(t, 0).stdout)
	if len(stored) != calls {
		t.Errorf("%d calls are stored", len(stored))
	}
	for _, c := range stored {
		if got := (tokenCounts{c.InputTokens.Value, c.OutputTokens.Value}); c.Ending != arms.OK || got != counted[c.ID] || got.Output == 0 || c.TTFT.Known != c.Streamed {
			t.Fatalf("the server counted %+v for %+v", counted[c.ID], c)
		}
	}
	expectTheShortPromptToWin(t, s.run(t, "report", "prompts", "--format", "json").expect(t, 0))
}

func TestAReplayOnARealModelServerHasNoFailure(t *testing.T) {
	dir := modelProject(t)
	var questions strings.Builder
	for number := range 100 {
		fmt.Fprintln(&questions, "Question", number)
	}
	writeFile(t, dir, "questions.txt", questions.String())
	tailgate(t, dir, "replay", "prompts", "--prompts", "questions.txt", "--model", "m", "--budget", "100", "--concurrency", "1", "--save", "calls.jsonl").expect(t, 0)
	saved, err := os.ReadFile(filepath.Join(dir, "calls.jsonl"))
	calls := parseCalls(t, string(saved))
	if err != nil || len(calls) < 40 {
		t.Fatalf("%d calls were saved: %v", len(calls), err)
	}
	for _, c := range calls {
		if c.Ending != arms.OK || c.OutputTokens.Value != 4 {
			t.Fatalf("%+v", c)
		}
	}
	expectTheShortPromptToWin(t, tailgate(t, dir, "compare", "calls.jsonl", "--control", "long", "--format", "json").expect(t, 0))
}
