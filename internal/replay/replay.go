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

// Reply is how a call, or a run of the app's command, went.
type Reply struct {
	Call       arms.Call
	RetryAfter time.Duration // how long the provider asked to be left alone, if it did
	Problem    string        // why the call did not finish, for people
	// Earlier holds the other calls of a command's run, of which Call ended last.
	Earlier []arms.Call

	commandFailed bool // through no fault of the provider's
}

// Observer follows a replay. Its functions are called one at a time.
type Observer struct {
	// Record gets the calls of each measured turn. An error ends the replay.
	Record func([]arms.Call) error
	// Notice gets news for the person waiting.
	Notice func(text string)
}

// run is a replay under way.
type run struct {
	*Plan
	caller   Caller
	observer Observer
	throttle *throttle

	concurrency int    // 1 once calls are found to share a queue
	queueNote   string // says so

	mu         sync.Mutex
	folder     *tally.Folder
	errorShown map[string]bool // the arms whose first error has been told
}

// Run carries out the plan. It looks only after whole rounds, so that every
// prompt weighs the same in every arm.
func (p *Plan) Run(ctx context.Context, caller Caller, observer Observer) (*gate.Result, error) {
	r := &run{Plan: p, caller: caller, observer: observer, concurrency: p.settings.Concurrency, folder: p.newFolder(),
		throttle: newThrottle(p), errorShown: map[string]bool{}}
	if err := r.warmUp(ctx); err != nil {
		return nil, err
	}
	random := seeded(p.experiment)
	for round, forecast := 1, false; ; round++ {
		if err := r.send(ctx, random.Perm(len(p.prompts)), round, r.concurrency, r.record); err != nil {
			return nil, err
		}
		if err := p.checkApplied(); err != nil {
			return nil, err
		}
		result := r.look(round)
		spent, more := int64(round*len(p.prompts)), result.MoreCalls()
		if round == p.rounds || result.Certain() || unmeasurable(result) || r.futile(spent, more) {
			r.adviseOnBudget(result, spent)
			return result, nil
		}
		// Early forecasts swing too much to be worth a line.
		if left := p.callsEach() - spent; !forecast && round >= fewestRounds && 4*spent >= p.callsEach() && more > left {
			forecast = true
			r.observer.Notice(fmt.Sprintf("No verdict after %s an arm. If the gap stays as it is, one would take about %s more, and the budget has %s left.",
				phrase.Counted(spent, p.noun()), phrase.Roughly(more), phrase.Count(left)))
		}
	}
}

// futile reports whether the estimate lies so near a limit, so late, that the
// rest of the budget would all but surely buy no verdict.
func (r *run) futile(spent, needed int64) bool {
	const worthSaving = 100 // calls an arm
	return 3*spent >= 2*r.callsEach() && r.callsEach()-spent >= worthSaving && needed > 10*r.callsEach()
}

func seeded(e *arms.Experiment) *rand.Rand {
	return rand.New(rand.NewPCG(xxhash.Sum64String(e.Seed), 0))
}

func (p *Plan) newFolder() *tally.Folder {
	folder := tally.NewFolder()
	folder.By, folder.Gap = p.settings.By, arms.MaxTurnTime/2 // a run is one turn, though its tools outlast turn_gap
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
func (r *run) send(ctx context.Context, order []int, round, concurrency int, keep func([]Reply) error) error {
	workers, stop := errgroup.WithContext(ctx)
	workers.SetLimit(concurrency)
	for _, index := range order {
		if stop.Err() != nil {
			break
		}
		workers.Go(func() (err error) {
			replies := make([]Reply, len(r.experiment.Arms))
			for place := range replies {
				arm := (index + round + place) % len(replies)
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
		label := func(c *arms.Call) {
			c.ID, c.Arm, c.Unit, c.Tags = arms.NewCallID(), arm.Name, "prompt-"+strconv.Itoa(prompt.Number), prompt.Tags
			c.Source, c.Noted = arms.FromReplay, true
		}
		for i := range reply.Earlier {
			label(&reply.Earlier[i])
		}
		label(&reply.Call)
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
	for _, reply := range replies {
		calls := slices.Concat(reply.Earlier, []arms.Call{reply.Call})
		turn := make([]*arms.Call, len(calls))
		for i := range calls {
			turn[i] = &calls[i]
		}
		r.folder.AddWhole(turn)
		if c := &reply.Call; (c.Ending == arms.Error || reply.commandFailed) && !r.errorShown[c.Arm] {
			r.errorShown[c.Arm] = true // the message may quote a prompt, so it stays out of the report
			r.observer.Notice(fmt.Sprintf("A %s of %s failed on %s: %s", r.noun(), phrase.Plain(c.Arm), c.Unit, reply.Problem))
		}
		if err := r.observer.Record(calls); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) look(round int) *gate.Result {
	in := report.Input{
		Experiment: r.experiment, Tally: r.folder.Tally(), Look: report.Replay, Budget: r.callsEach(),
		Filter: arms.Filter{Tags: r.settings.Where}, Per: r.settings.Per, By: r.settings.By, Segments: r.folder.Segments(),
	}
	judged := report.Build(in)
	if r.sharesQueue(judged) {
		in.Withheld = "calls waited for each other at the provider, which hides a gap, so replay with --concurrency 1"
		judged = report.Build(in)
	}
	judged.Notes = append(judged.Notes, r.notes(round)...)
	return gate.Evaluate(judged, r.settings.Rules, gate.Options{UndecidedPasses: r.settings.UndecidedPasses, Statistic: arms.Typical})
}

func (r *run) adviseOnBudget(result *gate.Result, spent int64) {
	if more := result.MoreCalls(); result.Outcome == gate.Undecided && more > 0 {
		r.observer.Notice(fmt.Sprintf("This budget buys no verdict: try --budget %d.", min(spent+more+int64(len(r.prompts)), largestBudget)))
	}
}

// notes tells the reader what the calls alone do not show.
func (r *run) notes(rounds int) []report.Note {
	notes := []report.Note{{Code: "replay", Text: fmt.Sprintf("Replayed %s for %d of at most %s, %s.",
		phrase.Counted(int64(len(r.prompts)), "prompt"), rounds, phrase.Counted(int64(r.rounds), "round"), r.cacheText())}}
	if r.queueNote != "" {
		notes = append(notes, report.Note{Code: "replay_queue", Text: r.queueNote})
	}
	for _, arm := range r.experiment.ArmNames() {
		if n := r.throttle.deferred[arm]; n > 0 {
			notes = append(notes, report.Note{Code: "replay_rate_limited", Arm: arm,
				Text: fmt.Sprintf("The provider rate-limited %s of %s. Each was sent again, and the wait is not counted.", phrase.Counted(n, "call"), arm)})
		}
	}
	return notes
}
