package replay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/config"
)

// ErrNoBaseline says that the experiment did not exist at the baseline.
var ErrNoBaseline = errors.New("does not exist")

var errNoHistory = errors.New("git does not have the file at the baseline")

// baseline is an experiment as it was at a git ref. Its arms and providers carry
// the ref in their names, as in "control@main", so they can stand beside today's.
type baseline struct {
	providers  arms.Providers
	experiment *arms.Experiment
	suffix     string
	commit     *gitCommit
	checkout   *checkout // nil until a command needs it
	unseen     string    // a file of request bodies that the commit lacks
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
	b := &baseline{providers: arms.Providers{}, suffix: "@" + commit.label, commit: commit}
	if b.experiment, err = old.Experiment(name); err != nil {
		return nil, fmt.Errorf("%s %w at %s", name, ErrNoBaseline, commit.label)
	}
	for name, provider := range old.AllProviders() {
		b.providers[name+b.suffix] = provider
	}
	return b, nil
}

// namesake returns the arm as it was, or for a new arm the control as it was.
func (b *baseline) namesake(arm string) *arms.Arm {
	return cmp.Or(b.experiment.Arm(arm), b.experiment.Control())
}

// against returns a two-arm experiment in which control is the arm's namesake,
// and reports whether the configuration makes them differ.
func (b *baseline) against(e *arms.Experiment, providers arms.Providers, arm *arms.Arm) (pair *arms.Experiment, changed bool) {
	before, after := resolved(b.experiment, b.namesake(arm.Name)), resolved(e, arm)
	changed = before.Name != after.Name || !sameRequests(before, after)
	before.Name, before.Provider = before.Name+b.suffix, before.Provider+b.suffix
	if b.providers[before.Provider].URL == providers[after.Provider].URL {
		before.Provider = after.Provider // today's key, whatever its variable was called then
	} else {
		changed = true
	}
	pair = new(*e)
	pair.Arms = []arms.Arm{before, after}
	return pair, changed
}

// promptFile reads a file of request bodies as it was.
func (b *baseline) promptFile(name string) (*promptFile, error) {
	if _, inside := b.commit.pathOf(name); !inside {
		return nil, errNoHistory
	}
	data, err := b.commit.readFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoHistory
	} else if err != nil {
		return nil, err
	}
	file := &promptFile{name: name + " at " + b.commit.label}
	if file.prompts, err = ReadPrompts(name, bytes.NewReader(data)); err != nil {
		return nil, fmt.Errorf("at %s: %w", b.commit.label, err)
	}
	if !file.hasBodies() { // questions then, and whole requests now, are not the same thing changed
		return nil, errNoHistory
	}
	return file, nil
}

// code returns the commit's files, and checks them out when first asked.
func (b *baseline) code() (_ *checkout, err error) {
	if b.checkout == nil {
		b.checkout, err = b.commit.checkOut()
	}
	return b.checkout, err
}

// whyUntested explains a gate that passed without a call, and what it could not see.
func (b *baseline) whyUntested() string {
	text := fmt.Sprintf("Nothing was tested, which is safe because each arm would send the same requests to the same provider as at %s.", b.commit.label)
	if b.unseen != "" {
		return text + fmt.Sprintf(" Git has no request bodies in %s there, so a change in them was not seen: commit that file, or use --exec.", b.unseen)
	}
	return text + " To test what the app's own code builds or does, use --exec."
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
