package replay

import (
	"context"
	"encoding/json"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// command is a shell command that runs the app once, on the prompt that it reads.
type command struct {
	line     string
	arm      string    // as the app knows it, with no ref in its name
	checkout *checkout // nil for today's code
}

// placeholderKey satisfies an SDK that will not start without a key.
const placeholderKey = "held-by-tailgate"

// sdkVariables lists where the official SDKs look, by built-in provider.
var sdkVariables = map[string]struct{ urls, keys []string }{
	"openai":    {[]string{"OPENAI_BASE_URL", "OPENAI_API_BASE"}, []string{"OPENAI_API_KEY"}},
	"anthropic": {[]string{"ANTHROPIC_BASE_URL"}, []string{"ANTHROPIC_API_KEY"}},
	"gemini":    {[]string{"GOOGLE_GEMINI_BASE_URL"}, []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}},
}

// prepare returns the process, which ends with its children when ctx does. The
// prompt goes to standard input alone, where no shell can take it for code.
func (c command) prepare(ctx context.Context, environment []string, prompt *Prompt) *exec.Cmd {
	line, dir := c.line, ""
	environment = append(environment, "TAILGATE_ARM="+c.arm)
	if c.checkout != nil {
		line, dir = c.checkout.redirect(line), c.checkout.dir
		for i := range environment {
			environment[i] = c.checkout.redirect(environment[i])
		}
	}
	process := shell(ctx, line)
	process.Cancel = func() error { return killTree(process.Process) }
	process.WaitDelay = time.Second // a child that lives on holds the pipes open
	process.Dir, process.Env, process.Stdin = dir, environment, strings.NewReader(prompt.Text+string(prompt.Body))
	return process
}

// environment is Tailgate's own without its secrets, and with the SDKs pointed at
// baseURL. Of two values for a name, the later one counts.
func (a App) environment(e *arms.Experiment, arm *arms.Arm, baseURL string) []string {
	var secrets []string
	for _, provider := range a.Providers {
		if key := strings.TrimSpace(a.Getenv(provider.APIKeyEnv)); len(key) >= tellingBytes {
			secrets = append(secrets, key)
		}
	}
	var environment []string
	for _, pair := range a.Environ {
		name, value, _ := strings.Cut(pair, "=")
		if a.holdsKeyIn(name) || slices.ContainsFunc(secrets, func(key string) bool { return strings.Contains(value, key) }) {
			pair = name + "=" + placeholderKey
		}
		if !strings.HasPrefix(name, "TAILGATE_") {
			environment = append(environment, pair)
		}
	}
	provider := a.Providers[e.Provider]
	own := builtInAt(provider.URL)
	for name, sdk := range sdkVariables {
		if own != "" && own != name { // an app may call a second company, which is no part of this
			continue
		}
		for _, variable := range sdk.urls {
			environment = append(environment, variable+"="+baseURL)
		}
		if !provider.ForwardsKey() || !slices.ContainsFunc(sdk.keys, func(variable string) bool { return a.Getenv(variable) != "" }) {
			environment = append(environment, sdk.keys[0]+"="+placeholderKey)
		}
	}
	for _, variable := range []string{"NO_PROXY", "no_proxy"} {
		environment = append(environment, variable+"="+strings.Trim("127.0.0.1,"+a.Getenv("NO_PROXY")+","+a.Getenv("no_proxy"), ","))
	}
	vars := []byte("{}")
	if arm.Vars != nil {
		vars, _ = json.Marshal(arm.Vars) // they were read as JSON
	}
	return append(environment, "TAILGATE_BASE_URL="+baseURL, "TAILGATE_VARS="+string(vars))
}

func (a App) holdsKeyIn(variable string) bool {
	return variable != "" && slices.ContainsFunc(a.Providers.Names(), func(name string) bool { return a.Providers[name].APIKeyEnv == variable })
}

// builtInAt returns the provider whose SDK calls that address by default, if any.
func builtInAt(address string) string {
	for name := range sdkVariables {
		if known, err := url.Parse(arms.BuiltInProviders()[name].URL); err == nil && strings.HasPrefix(address, "https://"+known.Host) {
			return name
		}
	}
	return ""
}

// lastLines keeps the end of a command's output.
type lastLines struct{ kept []byte }

func (l *lastLines) Write(part []byte) (int, error) {
	const mostBytes = 2000
	l.kept = append(l.kept, part...)
	l.kept = l.kept[max(0, len(l.kept)-mostBytes):]
	return len(part), nil
}

// String indents the lines, and leaves nothing in them that a terminal or a CI runner would obey.
func (l *lastLines) String() string {
	const mostLines = 10
	text := strings.TrimSpace(strings.ToValidUTF8(string(l.kept), ""))
	if text == "" {
		return "It printed nothing."
	}
	lines := strings.Split(text, "\n")
	text = "Its last lines:"
	for _, line := range lines[max(0, len(lines)-mostLines):] {
		text += "\n  | " + phrase.Plain(line)
	}
	return text
}
