package replay

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

func read(t *testing.T, name, content string) []Prompt {
	t.Helper()
	prompts, err := ReadPrompts(name, strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return prompts
}

func TestPromptsAreReadHoweverTheyWereSaved(t *testing.T) {
	want := []string{"Où est ma commande, s'il vous plaît?", `[urgent] "this" broke`}
	lines := want[0] + "\r\n\r\n" + want[1] + "\r\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	first, second := `"`+want[0]+`"`, `"[urgent] \"this\" broke"`
	for name, content := range map[string]string{
		"plain.txt":    want[0] + "\n" + want[1],
		"notepad.txt":  "\ufeff" + lines,
		"shell.txt":    utf16,
		"quoted.jsonl": first + "\n" + second + "\n",
		"rows.jsonl":   `{"id": 1, "prompt": ` + first + "}\n" + `{"question": ` + second + `, "answer": "x", "tags": ["a"]}`,
		"pretty.json":  "\n[\n  " + first + ",\n  {\n    \"input\": " + second + "\n  }\n]\n",
		"semi.csv":     "id;question\n1;" + want[0] + "\n2;" + want[1],
		"tabs.tsv":     "Support questions\n\nprompt\tid\n" + want[0] + "\t1\n" + want[1] + "\t2\n",
		"mac.txt":      want[0] + "\r" + want[1] + "\r",
		"fence.jsonl":  "```json\n" + `{"prompt": ` + first + "}\n// a remark\n" + `{"prompt": ` + second + "}\n```\n",
		"fence.json":   "\n```json\n[" + first + ",\n" + second + "]\n```",
		"fence.txt":    "```\n" + lines + "```\n",
		"sheet.CSV":    "\ufeffid, Question\r\n1," + first + "\r\n,\r\n2,\"[urgent] \"\"this\"\" broke\"\r\n",
	} {
		var got []string
		for _, prompt := range read(t, name, content) {
			got = append(got, prompt.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestAPromptThatLooksLikeARemarkIsKept(t *testing.T) {
	for name, content := range map[string]string{"p.txt": "# Task\n", "p.csv": "prompt\n# Task\n", "wide.csv": "id,prompt\n1,# Task\n"} {
		if got := read(t, name, content); len(got) != 1 || got[0].Text != "# Task" {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestRequestBodiesAreKeptWhole(t *testing.T) {
	const messages = `[{"role":"user","content":"Hi"}]`
	const body = `{"model":"m","messages":` + messages + `}`
	prompts := read(t, "p.jsonl", strings.Join([]string{
		body,
		`{"tags":{"topic":"billing"},` + body[1:],
		`{"custom_id":"1","method":"POST","url":"/v1/messages","body":` + body + `}`,
		messages,
	}, "\n"))
	for i, want := range []string{body, body, body, `{"messages":` + messages + `}`} {
		if got := string(prompts[i].Body); got != want {
			t.Errorf("line %d is %s", i+1, got)
		}
	}
	if prompts[1].Tags["topic"] != "billing" || prompts[2].API != dialect.Anthropic {
		t.Errorf("%+v", prompts)
	}
	if kept := Select(prompts, &arms.Experiment{Match: arms.Match{Model: "other"}}, nil); len(kept) != 1 {
		t.Errorf("an experiment on another model keeps %d prompts", len(kept))
	}
}

func TestARowKeepsItsSystemPrompt(t *testing.T) {
	for name, content := range map[string]string{"p.csv": "System,prompt\nBe kind.,Hi", "p.jsonl": `{"system": "Be kind.", "prompt": "Hi"}`} {
		if got := read(t, name, content)[0]; got.System != "Be kind." || got.Text != "Hi" {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestTooManyPromptsAreRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("a million prompts are slow under the race detector")
	}
	if _, err := ReadPrompts("p.txt", strings.NewReader(strings.Repeat("a\n", maxPrompts+1))); err == nil || !strings.Contains(err.Error(), "limit of 1,000,000") {
		t.Error(err)
	}
}

func TestABadPromptNamesItsFileAndLine(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"p.txt", " \n\n", "p.txt holds no prompts"},
		{"p.txt", "fine\n\ncaf\xe9\n", "p.txt:3: this is not UTF-8"},
		{"p.jsonl", `"fine"` + "\n" + `{"messages": [`, "p.jsonl:2: a line that starts with {"},
		{"p.jsonl", `{"answer": "x"}`, "p.jsonl:1: this is neither"},
		{"p.jsonl", `{"prompt": " "}`, "p.jsonl:1: the prompt is empty"},
		{"p.jsonl", `{"url": "/v1/embeddings", "body": {"model": "m", "input": "x"}}`, "does not generate text"},
		{"p.json", "[\n\"a\",\n{\"x\": 1}\n]", "p.json:3: this is neither"},
		{"p.json", "[\n\"a\",\n17\n]", "p.json:3: this is neither"},
		{"p.json", "[\n\"a\",\n]", "p.json: not a JSON array"},
		{"p.jsonl", "Here are the prompts:\n" + `{"prompt": "x"}`, `p.jsonl: line 1: "Here are the prompts:" is not JSON`},
		{"p.csv", "id;frage\n1;x\n", "p.csv: the header must name a column"},
		{"p.csv", "prompt\nfine\none, two\n", "line 3"},
	} {
		if _, err := ReadPrompts(c.name, strings.NewReader(c.content)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q gave %v, want %q", c.content, err, c.want)
		}
	}
}
