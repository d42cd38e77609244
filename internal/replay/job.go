package replay

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Job is all that one replay compares: the arms with control, or each arm that
// has changed with its baseline. Each comparison gets a Plan.
type Job struct {
	Experiment *arms.Experiment
	Providers  arms.Providers
	Only       []string // the arms to judge; none means all

	baseline  *baseline
	unchanged []string
	plans     []*Plan
	callers   []Caller // one for each plan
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

// comparisons returns an experiment for each, and the arms that need none.
func (j *Job) comparisons() (experiments []*arms.Experiment, unchanged []string) {
	leftOut := func(arm arms.Arm) bool { return len(j.Only) > 0 && !slices.Contains(j.Only, arm.Name) }
	chosen := *j.Experiment
	chosen.Arms = slices.DeleteFunc(slices.Clone(chosen.Arms), func(arm arms.Arm) bool {
		return leftOut(arm) && (j.baseline != nil || arm.Name != j.Experiment.Control().Name)
	})
	if j.baseline == nil {
		return []*arms.Experiment{&chosen}, nil
	}
	for i := range chosen.Arms {
		if pair := j.baseline.against(j.Experiment, j.Providers, &chosen.Arms[i]); pair != nil {
			experiments = append(experiments, pair)
		} else {
			unchanged = append(unchanged, chosen.Arms[i].Name)
		}
	}
	return experiments, unchanged
}

// Prepare plans and checks every comparison, so that no fault is found after calls have been paid for.
func (j *Job) Prepare(app App, prompts []Prompt, settings Settings) ([]*Plan, error) {
	var experiments []*arms.Experiment
	experiments, j.unchanged = j.comparisons()
	for _, e := range experiments {
		plan, err := NewPlan(e, prompts, settings)
		if err != nil {
			return nil, err
		}
		caller, err := app.Caller(plan)
		if err != nil {
			return nil, err
		}
		j.plans, j.callers = append(j.plans, plan), append(j.callers, caller)
	}
	return j.plans, nil
}

// Run carries out the prepared plans in turn, and returns one verdict on them
// all, with the report to show first.
func (j *Job) Run(ctx context.Context, observer Observer) (*report.Report, *gate.Result, error) {
	results := make([]*gate.Result, len(j.plans))
	for i, plan := range j.plans {
		var err error
		if results[i], err = plan.Run(ctx, j.callers[i], observer); err != nil {
			return nil, nil, err
		}
	}
	result := gate.Combine(results, j.unchanged)
	if len(result.Reports) == 0 {
		return report.Build(report.Input{Experiment: j.Experiment, Tally: tally.New()}), result, nil
	}
	return result.Reports[0], result, nil
}
