package replay

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/stats"
)

// Defaults of Settings.
const (
	DefaultBudget      = 500
	DefaultConcurrency = 4
)

const (
	fewestRounds   = 2 // a pass needs that many
	smallestBudget = fewestRounds * stats.FewestGroups
	largestBudget  = 100_000
	mostConcurrent = 256
	// enoughPrompts is the fewest with which an equal arm is known to pass reliably.
	enoughPrompts = 20
)

// Settings are the choices of whoever runs a replay.
type Settings struct {
	Budget      int // measured calls an arm, at most
	Concurrency int
	WarmCache   bool // let the provider answer repeats from its prompt cache

	Rules           []arms.Rule
	UndecidedPasses bool
	Where           map[string]string // the tags by which the prompts were selected
	By              string
	Per             arms.Per
}

// Check reports a setting that is out of range, by its flag.
func (s *Settings) Check() error {
	switch {
	case s.Budget < smallestBudget || s.Budget > largestBudget:
		return fmt.Errorf("--budget must be %d to %s calls an arm", smallestBudget, phrase.Count(largestBudget))
	case s.Concurrency < 1 || s.Concurrency > mostConcurrent:
		return fmt.Errorf("--concurrency must be 1 to %d", mostConcurrent)
	}
	return nil
}

// Plan is a replay that has not spent anything yet.
type Plan struct {
	experiment *arms.Experiment
	settings   Settings
	prompts    []Prompt // in random order
	offered    int      // how many prompts there were to choose from
	rounds     int
	commands   map[string]command      // by arm; empty when Tailgate makes the calls
	applied    map[string]*atomic.Bool // by arm: some call of its command took its changes
}

// NewPlan fits whole rounds into the budget. Where the prompts are too many for
// two rounds it takes a sample, the same one each time.
func NewPlan(e *arms.Experiment, prompts []Prompt, settings Settings) (*Plan, error) {
	relative := func(rule arms.Rule) bool { return rule.Bound != arms.Absolute }
	switch {
	case len(prompts) < stats.FewestGroups:
		return nil, fmt.Errorf("a verdict needs at least %d prompts, and is reliable from %d: there are %d", stats.FewestGroups, enoughPrompts, len(prompts))
	case len(e.Arms) == 1 && (len(settings.Rules) == 0 || slices.ContainsFunc(settings.Rules, relative)):
		return nil, fmt.Errorf("%s has nothing to be compared with: add an arm, use --baseline, or give only absolute rules", e.Control().Name)
	}
	even := *e
	even.Arms = slices.Clone(e.Arms)
	for i := range even.Arms {
		even.Arms[i].Weight = nil
	}
	sample := slices.Clone(prompts)
	seeded(e).Shuffle(len(sample), func(i, j int) { sample[i], sample[j] = sample[j], sample[i] })
	sample = sample[:min(len(sample), settings.Budget/fewestRounds)]
	return &Plan{experiment: &even, settings: settings, prompts: sample, offered: len(prompts), rounds: settings.Budget / len(sample)}, nil
}

// Calls returns the most calls that the replay will measure, over all arms.
func (p *Plan) Calls() int64 { return p.callsEach() * int64(len(p.experiment.Arms)) }

func (p *Plan) callsEach() int64 { return int64(p.rounds * len(p.prompts)) }

// noun names what the budget counts.
func (p *Plan) noun() string {
	if len(p.commands) > 0 {
		return "run"
	}
	return "call"
}

// String states what the replay may spend.
func (p *Plan) String() string {
	prompts := phrase.Counted(int64(len(p.prompts)), "prompt")
	if p.offered > len(p.prompts) {
		prompts = fmt.Sprintf("a sample of %s out of %s", prompts, phrase.Count(int64(p.offered)))
	}
	count := int64(len(p.experiment.Arms))
	warmUp := int64(p.unmeasured()) * count
	text := fmt.Sprintf("Replaying %s through %s, %d at a time, with a timeout of %s.\nBudget: up to %s an arm in %s, after up to %s to warm up: at most %s in all.",
		prompts, phrase.Plain(phrase.List(p.experiment.ArmNames())), p.settings.Concurrency, p.experiment.Timeout,
		phrase.Counted(p.callsEach(), p.noun()), phrase.Counted(int64(p.rounds), "round"),
		phrase.Count(warmUp/count), phrase.Counted(p.Calls()+warmUp, p.noun()))
	if len(p.prompts) < enoughPrompts {
		text += fmt.Sprintf("\nWith fewer than %d prompts, even an equal arm may stay undecided.", enoughPrompts)
	}
	return text
}

func (p *Plan) cacheText() string {
	if p.settings.WarmCache {
		return "with a warm prompt cache"
	}
	return "with only their shared prefix cacheable"
}
