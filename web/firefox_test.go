package web_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// firefox is a tab of a real Firefox, driven over WebDriver BiDi.
type firefox struct {
	t           *testing.T
	socket      *websocket.Conn
	tab, origin string
	sent        int
}

// firefoxSettings keeps it from looking up any host, and has Tab reach links on macOS too.
const firefoxSettings = `user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.captive-portal-service.enabled", false);
user_pref("accessibility.tabfocus", 7);
`

func startFirefox(t *testing.T) (address string) {
	path, err := exec.LookPath("firefox-esr")
	if err != nil {
		if path, err = exec.LookPath("firefox"); err != nil {
			missing(t, "there is no firefox on PATH to test the pages in")
		}
	}
	profile := t.TempDir()
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxSettings), 0o644); err != nil {
		t.Fatal(err)
	}
	process := exec.Command(path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0", "about:blank")
	log, logged := io.Pipe()
	process.Env, process.Stderr, process.WaitDelay = append(os.Environ(), "HOME="+profile), logged, 10*time.Second
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { _ = process.Wait(); logged.Close(); close(exited) }()
	t.Cleanup(func() { _ = process.Process.Kill(); <-exited })
	defer time.AfterFunc(patience, func() { _ = process.Process.Kill() }).Stop()
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "WebDriver BiDi listening on "); ok {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return address
		}
	}
	t.Fatal("Firefox ended before it listened")
	return ""
}

func openFirefox(t *testing.T, origin string) *firefox {
	socket, _, err := websocket.Dial(t.Context(), startFirefox(t)+"/session", nil) //nolint:bodyclose // the library closes it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.CloseNow() })
	f := &firefox{t: t, socket: socket, origin: origin}
	f.must(f.command("session.new", `{"capabilities": {}}`))
	f.tab = f.must(f.command("browsingContext.create", `{"type": "tab"}`)).Result.Context
	return f
}

type bidiAnswer struct {
	ID             int
	Error, Message string
	Result         struct {
		Context string
		Result  struct{ Value json.RawMessage }
	}
}

// command sends parameters in which TAB stands for the tab's id.
func (f *firefox) command(method, parameters string) (answer bidiAnswer) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	f.sent++
	err := wsjson.Write(ctx, f.socket, struct {
		ID     int             `json:"id"`
		Method string          `json:"method"`
		Params json.RawMessage `json:"params"`
	}{f.sent, method, json.RawMessage(strings.Replace(parameters, "TAB", jsonText(f.tab), 1))})
	for err == nil && answer.ID != f.sent {
		err = wsjson.Read(ctx, f.socket, &answer)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	return answer
}

func (f *firefox) must(answer bidiAnswer) bidiAnswer {
	f.t.Helper()
	if answer.Error != "" {
		f.t.Fatal(answer.Error, ": ", answer.Message)
	}
	return answer
}

func jsonText(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func (f *firefox) open(path string) {
	f.must(f.command("browsingContext.navigate", `{"context": TAB, "wait": "complete", "url": `+jsonText(f.origin+path)+`}`))
}

var webDriverKeys = map[rune]rune{'\t': '\uE004', '\r': '\uE007'}

func (f *firefox) keys(keys string) {
	var actions []string
	for _, key := range keys {
		if special, ok := webDriverKeys[key]; ok {
			key = special
		}
		value := jsonText(string(key))
		actions = append(actions, `{"type": "keyDown", "value": `+value+`}, {"type": "keyUp", "value": `+value+`}`)
	}
	f.must(f.command("input.performActions", `{"context": TAB, "actions": [{"type": "key", "id": "keys", "actions": [`+strings.Join(actions, ",")+`]}]}`))
}

func (f *firefox) isTrue(condition string) bool {
	answer := f.command("script.evaluate", `{"target": {"context": TAB}, "awaitPromise": false, "expression": `+jsonText("Boolean("+condition+")")+`}`)
	return string(answer.Result.Result.Value) == "true"
}
