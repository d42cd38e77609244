// Package config reads Tailgate's YAML file. Every fault names the file, the
// line and the key.
package config

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

// DefaultPath is the file that commands read when none is named.
const DefaultPath = "tailgate.yaml"

// Config is a configuration file.
type Config struct {
	// Providers holds the file's own; AllProviders adds the built-in ones.
	Providers   arms.Providers    `json:"providers"`
	Experiments []arms.Experiment `json:"experiments"`
	Alerts      Alerts            `json:"alerts"`
	// Retention is how long raw calls are kept; 0 keeps them all.
	Retention arms.Duration `json:"retention"`

	places places
}

// Alerts says where broken guardrails and mismatches are announced.
type Alerts struct {
	Webhook    string `json:"webhook"`
	WebhookEnv string `json:"webhook_env"`
	// PublicURL is the server's address as people reach it, for links.
	PublicURL string `json:"public_url"`
}

// Load reads the file at path, and the prompt files that it names.
func Load(path string) (*Config, error) { return Read(path, os.ReadFile) }

// Read is Load with another source of files, such as a git commit. Prompt paths
// reach readFile joined to the folder of path.
func Read(path string, readFile func(string) ([]byte, error)) (*Config, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	config := &Config{places: places{file: path}}
	readPrompt := func(name string) ([]byte, error) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		return readFile(name)
	}
	if err := decode(data, config, &config.places, readPrompt); err != nil {
		return nil, err
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	return config, nil
}

// Experiment returns the experiment of that name.
func (c *Config) Experiment(name string) (*arms.Experiment, error) {
	var names []string
	for i := range c.Experiments {
		if c.Experiments[i].Name == name {
			return &c.Experiments[i], nil
		}
		names = append(names, c.Experiments[i].Name)
	}
	return nil, fmt.Errorf("%s has no experiment %q: it has %q", c.places.file, name, names)
}

// AllProviders returns the built-in providers, overridden by the file's.
func (c *Config) AllProviders() arms.Providers {
	all := arms.BuiltInProviders()
	maps.Copy(all, c.Providers)
	return all
}

// CheckProviders reports an experiment that the file's providers cannot serve.
// It is apart from Read because a file for apply relies on the server's.
func (c *Config) CheckProviders() error {
	providers := c.AllProviders()
	for i := range c.Experiments {
		if err := providers.Serve(&c.Experiments[i]); err != nil {
			return c.Locate(i, err)
		}
	}
	return nil
}

// CheckEnvironment reports a variable that the file names and that is not set.
func (c *Config) CheckEnvironment(getenv func(string) string) error {
	for _, name := range c.Providers.Names() {
		if variable := c.Providers[name].APIKeyEnv; variable != "" && getenv(variable) == "" {
			return c.places.fault("providers."+name+".api_key_env", "the environment variable %s is not set", variable)
		}
	}
	if variable := c.Alerts.WebhookEnv; variable != "" && !isHTTP(getenv(variable)) {
		return c.places.fault("alerts.webhook_env", "the environment variable %s must hold an http or https address", variable)
	}
	return nil
}

// Locate adds the file and line to a fault in the experiment at that index.
func (c *Config) Locate(index int, err error) error {
	return c.places.locate(fmt.Sprintf("experiments[%d].", index), err)
}

func (c *Config) check() error {
	for _, name := range c.Providers.Names() {
		if err := c.Providers[name].Check(); err != nil {
			return c.places.locate("providers."+name+".", err)
		}
	}
	for i := range c.Experiments {
		experiment := &c.Experiments[i]
		experiment.SetDefaults()
		if err := experiment.Check(); err != nil {
			return c.Locate(i, err)
		}
		if slices.ContainsFunc(c.Experiments[:i], func(e arms.Experiment) bool { return e.Name == experiment.Name }) {
			return c.Locate(i, &arms.FieldError{Field: "name", Problem: fmt.Sprintf("two experiments are named %q", experiment.Name)})
		}
	}
	return c.places.locate("alerts.", c.Alerts.check())
}

func (a Alerts) check() error {
	switch {
	case a.Webhook != "" && a.WebhookEnv != "":
		return &arms.FieldError{Field: "webhook_env", Problem: "cannot be set together with webhook"}
	case a.Webhook != "" && !isHTTP(a.Webhook):
		return &arms.FieldError{Field: "webhook", Problem: "must be an http or https address"}
	case a.PublicURL != "" && !isHTTP(a.PublicURL):
		return &arms.FieldError{Field: "public_url", Problem: "must be an http or https address"}
	}
	return nil
}

func isHTTP(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}
