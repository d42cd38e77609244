// Package upstream makes the timed call to a provider: it applies an arm to a
// request, sends it under the rules on keys, passes the reply on as it comes,
// enforces the deadlines, and gives the call exactly one ending.
//
//	request, err := dialect.Parse(dialect.Recognise("POST", "/v1/chat/completions"), body)
//	call, err := client.Prepare(experiment, arm, request, upstream.Caller{})
//	result := call.Do(ctx, nil) // call.Record now holds the measurements
package upstream

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

// Client calls the configured providers. It is safe for concurrent use.
type Client struct {
	providers map[string]*provider
	// takesUsage remembers whether a model accepted stream_options.
	takesUsage *lru.Cache[modelKey, bool]
	// lastPrompt holds a hash of the prompt that an arm last overwrote.
	lastPrompt *lru.Cache[armKey, uint64]
}

type modelKey struct{ provider, model string }

type armKey struct {
	experiment, arm string
	phase           int
}

type provider struct {
	arms.Provider
	name      string
	base      base
	key       string  // sent in a header
	secrets   secrets // that key, and those in its URL
	fault     error   // why it cannot be called
	transport *transport
	inFlight  atomic.Int64
}

// NewClient reads the providers' keys, and HTTP_PROXY, HTTPS_PROXY and NO_PROXY,
// through getenv.
func NewClient(providers arms.Providers, getenv func(string) string) *Client {
	const remembered = 10_000
	c := &Client{providers: map[string]*provider{}}
	c.takesUsage, _ = lru.New[modelKey, bool](remembered) // fails only for a size below 1
	c.lastPrompt, _ = lru.New[armKey, uint64](remembered)
	for name, settings := range providers {
		p := &provider{Provider: settings, name: name}
		if err := p.setUp(getenv); err != nil {
			p.fault = refuse(http.StatusInternalServerError, "provider %q cannot be called: %v", name, err)
		}
		c.providers[name] = p
	}
	return c
}

func (p *provider) setUp(getenv func(string) string) (err error) {
	if err = p.Check(); err != nil {
		return err
	}
	if p.base, err = parseBase(p.URL); err != nil {
		return err
	}
	if p.APIKeyEnv != "" {
		if p.key = strings.TrimSpace(getenv(p.APIKeyEnv)); p.key == "" {
			return fmt.Errorf("its key is read from %s, which is not set", p.APIKeyEnv)
		}
	}
	p.secrets = newSecrets(append(p.KeysInURL(), p.key)...)
	p.transport, err = newTransport(p.base.url, getenv)
	return err
}

// Close closes the idle connections.
func (c *Client) Close() {
	for _, p := range c.providers {
		if p.transport != nil {
			p.transport.pooled.CloseIdleConnections()
		}
	}
}

// Check reports why one of the experiment's arms could not be called.
func (c *Client) Check(e *arms.Experiment) error {
	for i := range e.Arms {
		if _, err := c.provider(e.Alone(), e.ProviderOf(&e.Arms[i])); err != nil {
			return err
		}
	}
	return nil
}

// provider checks on every call what was checked when the experiment was saved,
// since a stored experiment outlives the configuration it was saved under.
func (c *Client) provider(app *arms.App, name string) (*provider, error) {
	switch p := c.providers[name]; {
	case name == "":
		return nil, refuse(http.StatusBadRequest, "%q names no provider, so calls cannot be sent through it", app.Name)
	case p == nil:
		return nil, refuse(http.StatusInternalServerError, "provider %q of %q is not configured", name, app.Name)
	case name != app.Provider && p.ForwardsKey():
		return nil, refuse(http.StatusInternalServerError,
			"provider %q would receive the caller's key, which is meant for the experiment's own provider: give it api_key_env or auth: none", name)
	default:
		return p, p.fault
	}
}

// Prefix starts the messages that a caller gets from Tailgate and not from the provider.
const Prefix = "tailgate: "

// Error is a refusal or a failure of Tailgate's own, with the status that tells
// a caller so. Its message holds no key and no part of a body.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// AsError gives a status to whatever kept a call from being prepared. Unless the
// error has one, or the server is busy, the request is at fault.
func AsError(err error) *Error {
	status := http.StatusBadRequest
	if own, ok := errors.AsType[*Error](err); ok {
		status = own.Status
	} else if errors.Is(err, budget.ErrBusy) {
		status = http.StatusServiceUnavailable
	}
	return &Error{status, err.Error()}
}

func refuse(status int, format string, args ...any) *Error {
	return &Error{status, fmt.Sprintf(format, args...)}
}
