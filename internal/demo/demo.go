// Package demo holds three simulated experiments: one with an honest winner, one
// in which finished calls alone would crown the arm that times out, and one in
// which single calls would crown the arm that needs more of them. Only the
// provider and the users are simulated; their calls go through a real server.
package demo

import (
	_ "embed"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/config"
)

//go:embed experiments.yaml
var experiments []byte

// Headings says what each experiment is there to show.
var Headings = map[string]string{
	"support-bot": "An honest winner (simulated)",
	"code-review": "The trap: an arm that times out (simulated)",
	"order-agent": "Its twin: quicker calls, but more of them (simulated)",
}

// Config returns the experiments, served by a Provider at that address.
func Config(providerURL string) (*config.Config, error) {
	file, err := config.Read("experiments.yaml", func(string) ([]byte, error) { return experiments, nil })
	if err != nil {
		return nil, err
	}
	file.Providers = arms.Providers{"simulated": {URL: providerURL + "/v1", Auth: "none"}}
	return file, nil
}
