// Package replay sends the same prompts through every arm of an experiment, round
// after round, until a gate's verdict is certain or the budget is spent.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Caller makes one timed call. An error is a fault in the request, and ends the replay.
type Caller func(ctx context.Context, arm *arms.Arm, prompt *Prompt) (Reply, error)

// Reply is how a call went.
type Reply struct {
	Call       arms.Call
	RetryAfter time.Duration // how long the provider asked to be left alone, if it did
	Problem    string        // why the call did not finish, for people
}

// Observer follows a replay. Its functions are called one at a time.
type Observer struct {
	// Record gets each measured call. An error ends the replay.
	Record func(*arms.Call) error
	// Notice gets news for the person waiting.
	Notice func(text string)
}

// run is a replay under way.
type run struct {
	*Plan
	caller   Caller
	observer Observer
	throttle *throttle

	mu         sync.Mutex
	folder     *tally.Folder
	segments   map[string]*tally.Folder
	errorShown map[string]bool // the arms whose first error has been told
}

// Run carries out the plan. It looks only after whole rounds, so that every
// prompt weighs the same in every arm.
func (p *Plan) Run(ctx context.Context, caller Caller, observer Observer) (*gate.Result, error) {
	r := &run{Plan: p, caller: caller, observer: observer, folder: pairingFolder(),
		throttle: newThrottle(p), segments: map[string]*tally.Folder{}, errorShown: map[string]bool{}}
	if err := r.warmUp(ctx); err != nil {
		return nil, err
	}
	random := seeded(p.experiment)
	for round := 1; ; round++ {
		if err := r.send(ctx, random.Perm(len(p.prompts)), round, r.record); err != nil {
			return nil, err
		}
		result := r.look()
		if round == p.rounds || result.Certain() || unmeasurable(result) {
			judged := result.Reports[0]
			judged.Notes = slices.Concat(judged.Notes, r.notes(round))
			r.adviseOnBudget(result)
			return result, nil
		}
	}
}

func seeded(e *arms.Experiment) *rand.Rand {
	return rand.New(rand.NewPCG(xxhash.Sum64String(e.Seed), 0))
}

func pairingFolder() *tally.Folder {
	folder := tally.NewFolder()
	folder.KeepPairs()
	return folder
}

// unmeasurable reports whether a rule asks for something that finished calls do not have.
func unmeasurable(result *gate.Result) bool {
	return result.Outcome == gate.NoData &&
		!slices.ContainsFunc(result.Reports[0].Arms, func(arm report.ArmSummary) bool { return arm.Endings.OK == 0 })
}

// send takes each of the prompts through all arms, one straight after another, so
// that a provider's slow minute touches both sides of a pair. The arm that goes
// first rotates from prompt to prompt and from round to round.
func (r *run) send(ctx context.Context, order []int, round int, keep func([]Reply) error) error {
	workers, stop := errgroup.WithContext(ctx)
	workers.SetLimit(r.settings.Concurrency)
	for _, index := range order {
		if stop.Err() != nil {
			break
		}
		workers.Go(func() (err error) {
			replies := make([]Reply, len(r.experiment.Arms))
			for turn := range replies {
				arm := (index + round + turn) % len(replies)
				if replies[arm], err = r.call(stop, &r.experiment.Arms[arm], &r.prompts[index]); err != nil {
					return err
				}
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			return keep(replies)
		})
	}
	return cmp.Or(workers.Wait(), ctx.Err())
}

// call sends a prompt, and again for as long as the provider only asks to wait.
func (r *run) call(ctx context.Context, arm *arms.Arm, prompt *Prompt) (Reply, error) {
	for {
		if err := r.throttle.wait(ctx); err != nil {
			return Reply{}, err
		}
		reply, err := r.caller(ctx, arm, prompt)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return Reply{}, err
		}
		c := &reply.Call
		c.ID, c.Arm, c.Unit, c.Tags = arms.NewCallID(), arm.Name, "prompt-"+strconv.Itoa(prompt.Number), prompt.Tags
		c.Source, c.Noted = arms.FromReplay, true
		pause, err := r.throttle.note(&reply)
		if pause > 0 {
			r.mu.Lock()
			r.observer.Notice(fmt.Sprintf("The provider is busy: waiting %s.", phrase.Millis(arms.Milliseconds(pause).Value)))
			r.mu.Unlock()
		}
		if err != nil || !reply.deferred() {
			return reply, err
		}
	}
}

func (r *run) record(replies []Reply) error {
	for i := range replies {
		c := &replies[i].Call
		r.folder.Add(c)
		if value, ok := c.Tags[r.settings.By]; ok {
			if r.segments[value] == nil {
				r.segments[value] = pairingFolder()
			}
			r.segments[value].Add(c)
		}
		if c.Ending == arms.Error && !r.errorShown[c.Arm] {
			r.errorShown[c.Arm] = true // the message may quote a prompt, so it stays out of the report
			r.observer.Notice(fmt.Sprintf("A call of %s failed on %s: %s", c.Arm, c.Unit, replies[i].Problem))
		}
		if err := r.observer.Record(c); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) look() *gate.Result {
	segments := map[string]*tally.Tally{}
	for value, folder := range r.segments {
		segments[value] = folder.Tally()
	}
	judged := report.Build(report.Input{
		Experiment: r.experiment, Tally: r.folder.Tally(), Look: report.Replay, Budget: r.callsEach(),
		Filter: arms.Filter{Tags: r.settings.Where}, By: r.settings.By, Segments: segments,
	})
	return gate.Evaluate(judged, r.settings.Rules, gate.Options{UndecidedPasses: r.settings.UndecidedPasses, Statistic: arms.Typical})
}

func (r *run) adviseOnBudget(result *gate.Result) {
	if more := result.MoreCalls(); result.Outcome == gate.Undecided && more > 0 {
		r.observer.Notice(fmt.Sprintf("The budget is spent with no verdict: try --budget %d.", min(r.callsEach()+more+int64(len(r.prompts)), largestBudget)))
	}
}

// notes tells the reader what the calls alone do not show.
func (r *run) notes(rounds int) []report.Note {
	notes := []report.Note{{Code: "replay", Text: fmt.Sprintf("Replayed %s for %d of at most %s, %s.",
		phrase.Counted(int64(len(r.prompts)), "prompt"), rounds, phrase.Counted(int64(r.rounds), "round"), r.cacheText())}}
	for _, arm := range r.experiment.ArmNames() {
		if n := r.throttle.deferred[arm]; n > 0 {
			notes = append(notes, report.Note{Code: "replay_rate_limited", Arm: arm,
				Text: fmt.Sprintf("The provider rate-limited %s of %s. Each was sent again, and the wait is not counted.", phrase.Counted(n, "call"), arm)})
		}
	}
	return notes
}
