package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Job is all that one replay compares: the arms with control, or each arm that
// has changed with its baseline. Each comparison gets a Plan.
type Job struct {
	Experiment *arms.Experiment
	Providers  arms.Providers
	Only       []string // the arms to judge; none means all
	Prompts    PerArm   // file names, of which "-" is Stdin
	Commands   PerArm   // if there are any, they make the calls
	Stdin      io.Reader
	Observer   Observer

	baseline  *baseline
	files     map[string]*promptFile
	unchanged []string
	plans     []*Plan
	callers   []Caller // one for each plan
}

// comparison is what one plan is made from.
type comparison struct {
	experiment *arms.Experiment
	prompts    []Prompt
	commands   map[string]command // by arm
}

// UseBaseline has the arms compared with their namesakes in the configuration at
// a git ref. After ErrNoBaseline, the job can still compare them with control.
func (j *Job) UseBaseline(configPath, ref string) error {
	commit, err := findCommit(filepath.Dir(configPath), ref)
	if err != nil {
		return fmt.Errorf("--baseline: %w", err)
	}
	if j.baseline, err = loadBaseline(commit, configPath, j.Experiment.Name); err != nil {
		return err
	}
	maps.Copy(j.Providers, j.baseline.providers)
	return nil
}

// Close removes the copy of the baseline's code, if one was made.
func (j *Job) Close() error {
	if j.baseline == nil || j.baseline.checkout == nil {
		return nil
	}
	return j.baseline.checkout.remove()
}

// Prepare plans and checks every comparison, so that no fault is found after calls have been paid for.
func (j *Job) Prepare(app App, settings Settings) ([]*Plan, error) {
	comparisons, err := j.comparisons()
	if err != nil {
		return nil, err
	}
	for _, c := range comparisons {
		prompts := Select(c.prompts, j.Experiment, settings.Where)
		if left := len(c.prompts) - len(prompts); left > 0 {
			j.Observer.Notice(fmt.Sprintf("Left out %d of %s, which --where or the experiment's match does not select.", left, phrase.Counted(int64(len(c.prompts)), "prompt")))
		}
		plan, err := NewPlan(c.experiment, prompts, settings)
		if err != nil {
			return nil, err
		}
		plan.commands = c.commands
		caller, err := app.Caller(plan)
		if err != nil {
			return nil, err
		}
		j.plans, j.callers = append(j.plans, plan), append(j.callers, caller)
	}
	return j.plans, nil
}

func (j *Job) comparisons() (all []comparison, err error) {
	chosen := *j.Experiment
	chosen.Arms = slices.DeleteFunc(slices.Clone(chosen.Arms), func(arm arms.Arm) bool {
		return len(j.Only) > 0 && !slices.Contains(j.Only, arm.Name) && (j.baseline != nil || arm.Name != j.Experiment.Control().Name)
	})
	if err = j.Prompts.cover("--prompts", chosen.ArmNames()); err == nil && len(j.Commands) > 0 {
		err = j.Commands.cover("--exec", chosen.ArmNames())
	}
	if err != nil {
		return nil, err
	}
	if j.baseline == nil {
		c, err := j.againstControl(&chosen)
		return []comparison{c}, err
	}
	for i, arm := range chosen.Arms {
		switch c, changed, err := j.againstBaseline(&chosen.Arms[i]); {
		case err != nil:
			return nil, err
		case changed:
			all = append(all, c)
		default:
			j.unchanged = append(j.unchanged, arm.Name)
		}
	}
	return all, nil
}

func (j *Job) againstControl(e *arms.Experiment) (c comparison, err error) {
	c = comparison{experiment: e, commands: map[string]command{}}
	files := map[string]*promptFile{}
	for _, arm := range e.ArmNames() {
		if files[arm], err = j.file(arm); err != nil {
			return c, err
		}
		if line := j.Commands.of(arm); line != "" {
			c.commands[arm] = command{line: line, arm: arm}
		}
	}
	c.prompts, _, err = j.pair(files[e.Control().Name], files)
	return c, err
}

// againstBaseline takes an app's code to have changed, since only running it can tell.
func (j *Job) againstBaseline(arm *arms.Arm) (c comparison, changed bool, err error) {
	c.experiment, changed = j.baseline.against(j.Experiment, j.Providers, arm)
	before, formerly := c.experiment.Control().Name, j.baseline.namesake(arm.Name).Name
	today, err := j.file(arm.Name)
	if err != nil {
		return c, false, err
	}
	old := today
	if name := cmp.Or(j.Prompts.of(formerly), today.name); today.hasBodies() {
		if old, err = j.baseline.promptFile(name); errors.Is(err, errNoHistory) {
			old, j.baseline.unseen = today, today.name
		} else if err != nil {
			return c, false, err
		}
	}
	var differ bool
	if c.prompts, differ, err = j.pair(today, map[string]*promptFile{before: old}); err != nil || len(j.Commands) == 0 {
		return c, changed || differ, err
	}
	line := j.Commands.of(arm.Name)
	code, err := j.baseline.code()
	c.commands = map[string]command{
		arm.Name: {line: line, arm: arm.Name},
		before:   {line: cmp.Or(j.Commands.of(formerly), line), arm: formerly, checkout: code},
	}
	return c, true, err
}

func (j *Job) pair(file *promptFile, byArm map[string]*promptFile) (prompts []Prompt, differ bool, err error) {
	prompts, differ, err = file.paired(byArm)
	if left := len(file.prompts) - len(prompts); left > 0 && err == nil {
		j.Observer.Notice(fmt.Sprintf("Left out %s of %s that the other side lacks.", phrase.Counted(int64(left), "prompt"), file.name))
	}
	return prompts, differ, err
}

// file returns an arm's prompts, and reads each file once.
func (j *Job) file(arm string) (*promptFile, error) {
	name := j.Prompts.of(arm)
	if file := j.files[name]; file != nil {
		return file, nil
	}
	file, source := &promptFile{name: "standard input"}, j.Stdin
	if name != "-" {
		opened, err := os.Open(name)
		if err != nil {
			return nil, fmt.Errorf("--prompts: %w", err)
		}
		defer opened.Close()
		file.name, source = name, opened
	}
	if j.files == nil {
		j.files = map[string]*promptFile{}
	}
	var err error
	j.files[name] = file
	file.prompts, err = ReadPrompts(file.name, source)
	return file, err
}

// Run carries out the prepared plans in turn, and returns one verdict on them
// all, with the report to show first.
func (j *Job) Run(ctx context.Context) (*report.Report, *gate.Result, error) {
	results := make([]*gate.Result, len(j.plans))
	for i, plan := range j.plans {
		var err error
		if results[i], err = plan.Run(ctx, j.callers[i], j.Observer); err != nil {
			return nil, nil, err
		}
	}
	result := gate.Combine(results, j.unchanged)
	if len(result.Reports) > 0 {
		return result.Reports[0], result, nil
	}
	result.Summary += " " + j.baseline.whyUntested()
	return report.Build(report.Input{Experiment: j.Experiment, Tally: tally.New()}), result, nil
}
