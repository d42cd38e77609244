package config

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tailgate-ab/tailgate/arms"
)

const clean = `providers:
  main: {url: "https://example.com/v1", api_key_env: MAIN_KEY}
experiments:
  - name: support-bot
    provider: main
    timeout: 60s
    guardrails: [unfinished <= +2pp]
    arms:
      - {name: control, weight: 50}
      - name: concise
        weight: 50
        system_replace: {find: Explain step by step., with: {file: prompts/short.txt}}
        params: {temperature: null, schema: {z: 1, a: [true, "2"]}}
`

func read(text string) (*Config, error) {
	files := map[string]string{"conf/tailgate.yaml": text, "conf/prompts/short.txt": "\uFEFFTwo sentences,\r\nno more.\r\n"}
	return Read("conf/tailgate.yaml", func(path string) ([]byte, error) {
		if content, ok := files[filepath.ToSlash(path)]; ok {
			return []byte(content), nil
		}
		return nil, fmt.Errorf("open %s: %w", path, fs.ErrNotExist)
	})
}

func TestAFileIsReadWithItsPromptsAndDefaults(t *testing.T) {
	file, err := read(clean)
	if err != nil {
		t.Fatal(err)
	}
	e := file.Experiments[0]
	if e.Timeout != arms.Duration(time.Minute) || e.Margin != 0.1 || e.Seed != "support-bot" || e.PrimaryMeasure().String() != "first_answer.p95" {
		t.Errorf("settings: %+v", e)
	}
	if got := e.Arms[1].SystemReplace.With; got != "Two sentences,\nno more." {
		t.Errorf("prompt = %q", got)
	}
	if params := e.Arms[1].Params; string(params["schema"]) != `{"z":1,"a":[true,"2"]}` || string(params["temperature"]) != "null" {
		t.Errorf("params = %s", params)
	}
}

func TestFilesAsEditorsSaveThemReadAlike(t *testing.T) {
	want, _ := read(clean)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "byte order mark": "\uFEFF" + clean, "UTF-16": wide,
		"document markers": "---\n" + clean + "---\n", "a space in a time": strings.Replace(clean, "60s", "60 S", 1),
	} {
		got, err := read(text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want.Experiments, got.Experiments); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAFaultNamesItsLineAndCause(t *testing.T) {
	for _, test := range []struct{ old, with, want string }{
		{"timeout: 60s", "timout: 60s", ":6: experiments[0].timout: unknown key"},
		{"timeout: 60s", "timeout: 60", ":6: experiments[0].timeout: \"60\" is not a length of time"},
		{"timeout: 60s", "timeout: 0", ":6: experiments[0].timeout: cannot be 0"},
		{"timeout: 60s", "turn_gap: 0s", ":6: experiments[0].turn_gap: cannot be 0"},
		{"timeout: 60s", "margin: 0.1", ":6: experiments[0].margin: \"0.1\" is not a percentage"},
		{"timeout: 60s", "state: paused", ":6: experiments[0].state: unknown key"},
		{"timeout: 60s", "provider: main", ":6: experiments[0].provider: the key is given twice"},
		{"name: concise", "name: control", ":10: experiments[0].arms[1].name: two arms"},
		{"        weight: 50", "        weight: -1", ":11: experiments[0].arms[1].weight"},
		{"short.txt", "gone.txt", ":12: experiments[0].arms[1].system_replace.with.file: open"},
		{"+2pp", "2", ":7: experiments[0].guardrails[0]: rule"},
		{"MAIN_KEY", "sk-123", ":2: providers.main.api_key_env: must be the name"},
		{"    timeout", "\ttimeout", ":6: not valid YAML"},
		{"provider: main", "provider: other", ":5: experiments[0].provider: \"other\" is not a configured provider"},
		{"        weight: 50", "        weight: 50\n        provider: openai", ":12: experiments[0].arms[1].provider: \"openai\" would receive the caller's key"},
		{"[true, \"2\"]", strings.Repeat("[", 200) + strings.Repeat("]", 200), ":13: values are nested"},
	} {
		file, err := read(strings.Replace(clean, test.old, test.with, 1))
		if err == nil {
			err = file.CheckProviders()
		}
		if err == nil || !strings.Contains(err.Error(), "conf/tailgate.yaml"+test.want) {
			t.Errorf("%.30s: got %v, want %s", test.with, err, test.want)
		}
	}
}

func TestAMissingKeyIsFoundAtStartUp(t *testing.T) {
	file, _ := read(clean)
	if err := file.CheckEnvironment(func(string) string { return "" }); err == nil || !strings.Contains(err.Error(), ":2: providers.main.api_key_env: the environment variable MAIN_KEY is not set") {
		t.Errorf("got %v", err)
	}
}

func TestAliasesCannotMultiplyAFile(t *testing.T) {
	text := "experiments:\n- name: e\n  arms:\n  - name: a\n    vars:\n      v0: &v0 [1,1,1,1,1,1,1,1,1,1]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("      v%d: &v%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*v%d,", i-1), 10))
	}
	if _, err := read(text); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}
