package arms

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Provider is an upstream API. Only a configuration file can define one, so
// nothing sent to a server can choose a URL or an environment variable.
type Provider struct {
	// URL is the base URL that the SDK used before.
	URL string `json:"url"`
	// APIKeyEnv names the variable that holds the key to send in place of the caller's.
	APIKeyEnv string `json:"api_key_env,omitempty"`
	// Auth is "none" to send no key at all.
	Auth string `json:"auth,omitempty"`
	// StreamUsage is false to never ask for token counts on a caller's behalf.
	StreamUsage *bool `json:"stream_usage,omitempty"`
	// OKFinishReasons count as success, besides those that Succeeded knows.
	OKFinishReasons []string `json:"ok_finish_reasons,omitempty"`
}

// ForwardsKey reports whether the provider gets the caller's own key.
func (p Provider) ForwardsKey() bool { return !p.HoldsKey() && p.Auth == "" }

// HoldsKey reports whether the server has a key of its own for the provider.
func (p Provider) HoldsKey() bool { return p.APIKeyEnv != "" || len(p.KeysInURL()) > 0 }

// keyParameter matches key, api-key, access_token, sig, Azure Functions' code and the like.
var keyParameter = regexp.MustCompile(`(?i)(key|token|secret|password|auth|authorization|sig|signature)$|^code$`)

// KeysInURL returns the keys in the query of the provider's URL.
func (p Provider) KeysInURL() (keys []string) {
	_, query, found := strings.Cut(p.URL, "?")
	if !found {
		return nil
	}
	for pair := range strings.SplitSeq(query, "&") {
		if name, written, _ := strings.Cut(pair, "="); keyParameter.MatchString(name) && written != "" {
			key, _ := url.QueryUnescape(written)
			keys = append(keys, written, key)
		}
	}
	return keys
}

// Check reports what is wrong with the provider, as a *FieldError.
func (p Provider) Check() error {
	address, err := url.Parse(p.URL)
	switch {
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return fieldError("url", "must be an http or https address, like https://api.openai.com/v1")
	case address.User != nil:
		return fieldError("url", "must not hold a password: use api_key_env")
	case p.Auth != "" && p.Auth != "none":
		return fieldError("auth", `can only be "none"`)
	case p.Auth != "" && p.APIKeyEnv != "":
		return fieldError("auth", "cannot be set together with api_key_env")
	case strings.ContainsAny(p.APIKeyEnv, "-$ ={"):
		return fieldError("api_key_env", "must be the name of an environment variable, like OPENAI_API_KEY, and not the key")
	case slices.Contains(p.OKFinishReasons, ""):
		return fieldError("ok_finish_reasons", "must not hold an empty reason")
	}
	return nil
}

// Providers holds providers by name.
type Providers map[string]Provider

// BuiltInProviders returns the providers that need no configuration. None reads
// a key from the environment.
func BuiltInProviders() Providers {
	return Providers{
		"openai":    {URL: "https://api.openai.com/v1"},
		"anthropic": {URL: "https://api.anthropic.com"},
		"gemini":    {URL: "https://generativelanguage.googleapis.com"},
		"ollama":    {URL: "http://127.0.0.1:11434/v1", Auth: "none"},
	}
}

// apiSet is a set of makers' APIs.
type apiSet uint8

const (
	openAIAPI apiSet = 1 << iota
	anthropicAPI
	geminiAPI
)

// knownAddress is what is known of a provider from its URL alone.
type knownAddress struct {
	apis       apiSet // empty: it may serve any
	compatible string // where it serves OpenAI's API, if not at this URL
}

// known goes by the address, since a built-in provider that is given a key may have any name.
func (p Provider) known() knownAddress {
	const ollamaPort = "11434"
	address, err := url.Parse(p.URL)
	if err != nil {
		return knownAddress{}
	}
	switch host, path := strings.ToLower(address.Hostname()), strings.Trim(address.Path, "/"); {
	case host == "api.openai.com", host == "generativelanguage.googleapis.com" && strings.HasSuffix(path, "openai"):
		return knownAddress{apis: openAIAPI}
	case host == "generativelanguage.googleapis.com":
		return knownAddress{geminiAPI, "https://generativelanguage.googleapis.com/v1beta/openai"}
	case host == "api.anthropic.com" && path == "":
		return knownAddress{anthropicAPI, "https://api.anthropic.com/v1"}
	case host == "api.anthropic.com", address.Port() == ollamaPort:
		return knownAddress{apis: openAIAPI | anthropicAPI}
	}
	return knownAddress{}
}

// adviceFor says how one app can reach both providers, which is through OpenAI's API.
func (own knownAddress) adviceFor(other knownAddress) string {
	if own.compatible == "" {
		return "give it the url of its OpenAI-compatible API, " + other.compatible
	}
	advice := "use an OpenAI SDK in the app, and give the experiment's provider the url " + own.compatible
	if other.compatible != "" {
		advice += " and this one " + other.compatible
	}
	return advice
}

// Names returns the providers' names in order.
func (ps Providers) Names() []string { return slices.Sorted(maps.Keys(ps)) }

// Serve reports, as a *FieldError, why the providers cannot serve the experiment:
// one is unknown, or an arm would carry a caller's key to another company, or its
// calls to an address that is known not to serve their API.
func (ps Providers) Serve(e *Experiment) error {
	if err := ps.know("provider", e.Provider); err != nil {
		return err
	}
	for i, arm := range e.Arms {
		if arm.Provider == "" || arm.Provider == e.Provider {
			continue
		}
		field := fmt.Sprintf("arms[%d].provider", i)
		if err := ps.know(field, arm.Provider); err != nil {
			return err
		}
		if ps[arm.Provider].ForwardsKey() {
			return fieldError(field, "%q would receive the caller's key, which is meant for the experiment's own provider: give it api_key_env or auth: none", arm.Provider)
		}
		if own, other := ps[e.Provider].known(), ps[arm.Provider].known(); own.apis != 0 && other.apis != 0 && own.apis&other.apis == 0 {
			return fieldError(field, "%q does not serve the API that an app uses with %q, and Tailgate does not translate: %s", arm.Provider, e.Provider, own.adviceFor(other))
		}
	}
	return nil
}

func (ps Providers) know(field, name string) error {
	if _, ok := ps[name]; !ok && name != "" {
		return fieldError(field, "%q is not a configured provider: there are %s", name, list(ps.Names()))
	}
	return nil
}
