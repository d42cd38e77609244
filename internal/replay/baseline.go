package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/config"
)

// ErrNoBaseline says that the experiment did not exist at the baseline.
var ErrNoBaseline = errors.New("does not exist")

// baseline is an experiment as it was at a git ref. Its arms and providers carry
// the ref in their names, as in "control@main", so they can stand beside today's.
type baseline struct {
	providers  arms.Providers
	experiment *arms.Experiment
	suffix     string
}

// loadBaseline reads the configuration file at path, and the prompt files that it
// names, as they were at the ref.
func loadBaseline(commit *gitCommit, path, name string) (*baseline, error) {
	if _, err := commit.readFile(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w at %s", path, ErrNoBaseline, commit.label)
	}
	old, err := config.Read(path, commit.readFile)
	if err == nil {
		err = old.CheckProviders()
	}
	if err != nil {
		return nil, fmt.Errorf("at %s: %w", commit.label, err)
	}
	b := &baseline{providers: arms.Providers{}, suffix: "@" + commit.label}
	if b.experiment, err = old.Experiment(name); err != nil {
		return nil, fmt.Errorf("%s %w at %s", name, ErrNoBaseline, commit.label)
	}
	for name, provider := range old.AllProviders() {
		b.providers[name+b.suffix] = provider
	}
	return b, nil
}

// against returns a two-arm experiment in which control is the arm as it was, or
// for a new arm the control as it was. It returns nil if the arm has not changed.
func (b *baseline) against(e *arms.Experiment, providers arms.Providers, arm *arms.Arm) *arms.Experiment {
	namesake := b.experiment.Arm(arm.Name)
	before, after := resolved(b.experiment, cmp.Or(namesake, b.experiment.Control())), resolved(e, arm)
	before.Name, before.Provider = before.Name+b.suffix, before.Provider+b.suffix
	if b.providers[before.Provider].URL == providers[after.Provider].URL {
		if namesake != nil && sameRequests(before, after) {
			return nil
		}
		before.Provider = after.Provider // today's key, whatever its variable was called then
	}
	pair := *e
	pair.Arms = []arms.Arm{before, after}
	return &pair
}

// resolved spells out what an arm leaves to its experiment.
func resolved(e *arms.Experiment, arm *arms.Arm) arms.Arm {
	own := *arm
	own.Provider, own.Model = e.ProviderOf(arm), cmp.Or(arm.Model, e.Match.Model)
	return own
}

// sameRequests leaves aside what never reaches the provider.
func sameRequests(a, b arms.Arm) bool {
	alone := func(arm arms.Arm) *arms.Experiment {
		arm.Name, arm.Provider, arm.Weight, arm.Vars = "", "", nil, nil
		return &arms.Experiment{Arms: []arms.Arm{arm}}
	}
	return !alone(a).StartsPhase(alone(b))
}
