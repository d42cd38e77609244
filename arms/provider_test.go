package arms

import (
	"strings"
	"testing"
)

func TestAnArmOnAProviderOfAnotherAPIIsRefusedWithAdvice(t *testing.T) {
	const gemini, claude = "https://generativelanguage.googleapis.com", "https://api.anthropic.com"
	for _, c := range []struct{ own, url, advice string }{
		{"openai", gemini, "OpenAI-compatible API, " + gemini + "/v1beta/openai"},
		{"openai", claude + "/", "OpenAI-compatible API, " + claude + "/v1"},
		{"ollama", gemini + "/v1beta", "OpenAI-compatible API, " + gemini + "/v1beta/openai"},
		{"anthropic", "https://api.openai.com/v1", "use an OpenAI SDK in the app, and give the experiment's provider the url " + claude + "/v1"},
		{"gemini", claude, gemini + "/v1beta/openai and this one " + claude + "/v1"},
		{"gemini", BuiltInProviders()["ollama"].URL, "use an OpenAI SDK"},

		{"openai", gemini + "/v1beta/openai/", ""},
		{"openai", claude + "/v1", ""},
		{"anthropic", BuiltInProviders()["ollama"].URL, ""},
		{"gemini", "https://gateway.example", ""},
	} {
		providers := BuiltInProviders()
		providers["other"] = Provider{URL: c.url, APIKeyEnv: "KEY"}
		err := providers.Serve(&Experiment{Provider: c.own, Arms: []Arm{{Name: "a"}, {Name: "b", Provider: "other"}}})
		if (err == nil) != (c.advice == "") || err != nil && !strings.Contains(err.Error(), c.advice) {
			t.Errorf("%s beside %s: %v, want advice %q", c.url, c.own, err, c.advice)
		}
	}
}
