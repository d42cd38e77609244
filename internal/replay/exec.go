package replay

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// commandCaller returns a Caller that runs the app's own command. All the calls
// of one run are one turn, which starts with the first of them.
func (a App) commandCaller(plan *Plan) Caller {
	e := plan.experiment
	samples := map[string]*samples{}
	plan.applied = map[string]*atomic.Bool{}
	for _, arm := range e.ArmNames() {
		samples[arm], plan.applied[arm] = newSamples(plan), new(atomic.Bool)
	}
	return func(ctx context.Context, arm *arms.Arm, prompt *Prompt) (Reply, error) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		proxy := &privateProxy{app: a, experiment: e, arm: arm, stop: cancel, applied: plan.applied[arm.Name], mark: samples[arm.Name].marking(prompt.Number)}
		baseURL, err := proxy.open(ctx)
		if err != nil {
			return Reply{}, err
		}
		var output lastLines
		process := plan.commands[arm.Name].prepare(ctx, a.environment(e, arm, baseURL), prompt.version(arm.Name))
		process.Stdout, process.Stderr = &output, &output
		if err = process.Start(); err == nil {
			err = process.Wait()
			_ = killTree(process.Process) // mostly there is nothing left to end
		}
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		} else if errors.Is(err, exec.ErrWaitDelay) {
			err = nil
		}
		cancel(nil)
		return turnOf(proxy.close(), err, &output, time.Duration(e.Timeout)), nil
	}
}

// checkApplied refuses an arm whose changes reached none of a command's calls: it
// was sent as control is, and would pass untested. Only a whole round can tell.
func (p *Plan) checkApplied() error {
	for _, arm := range p.experiment.Arms {
		changesNothing := sameRequests(arm, arms.Arm{}) || sameRequests(arm, arms.Arm{Model: p.experiment.Match.Model})
		if applied := p.applied[arm.Name]; applied != nil && !applied.Load() && !changesNothing {
			return fmt.Errorf("no call of the command took the changes of %s, so it was not tested: check the experiment's match, and any passage that the arm replaces", phrase.Plain(arm.Name))
		}
	}
	return nil
}

// turnOf makes one reply of a run's calls. A command that did not end well adds a
// record that says so, since calls that finished are no answer to anyone.
func turnOf(calls []Reply, failure error, output *lastLines, timeout time.Duration) (turn Reply) {
	slices.SortFunc(calls, func(a, b Reply) int {
		first, _ := a.Call.Ends()
		second, _ := b.Call.Ends()
		return first.Compare(second)
	})
	for _, reply := range calls {
		turn.Earlier, turn.Problem = append(turn.Earlier, reply.Call), reply.Problem
	}
	id := arms.NewCallID()
	for i := range turn.Earlier {
		turn.Earlier[i].Turn = id
	}
	exited := errors.As(failure, new(*exec.ExitError))
	switch last := len(calls) - 1; {
	case last >= 0 && (failure == nil || exited && turn.Problem != ""): // the provider is to blame for that exit
		turn.Call, turn.Earlier = turn.Earlier[last], turn.Earlier[:last]
		return turn
	case failure == nil:
		failure = errors.New("made no call to the address in TAILGATE_BASE_URL and the SDKs' variables")
	case exited:
		failure = fmt.Errorf("failed (%w)", failure)
	}
	turn.Call = arms.Call{Turn: id, StartedAt: time.Now().UTC(), Ending: arms.Error, Total: arms.Some(0.0), Timeout: arms.Milliseconds(timeout)}
	if errors.Is(failure, errIdle) {
		turn.Call.StartedAt, turn.Call.Total = turn.Call.StartedAt.Add(-timeout), turn.Call.Timeout
		turn.Call.Ending, turn.Call.Deadline = arms.Timeout, arms.IdleDeadline
	}
	turn.Problem, turn.commandFailed = fmt.Sprintf("the command %v. %s", failure, output), true
	return turn
}
