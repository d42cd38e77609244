package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/recorder"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// A report works on its own copy of a tally, and a breakdown on one for each value.
const reportBytes, breakdownBytes = 2 << 20, 32 << 20

// Reporter reads live experiments.
type Reporter struct {
	catalog   *Catalog
	store     *store.Store
	recorder  *recorder.Recorder
	heartbeat atomic.Pointer[heartbeat]
}

// NewReporter returns a Reporter.
func NewReporter(experiments *Catalog, db *store.Store, calls *recorder.Recorder) *Reporter {
	return &Reporter{catalog: experiments, store: db, recorder: calls}
}

// Report returns the report, with the calls that this server has seen so far.
func (r *Reporter) Report(ctx context.Context, name string, query Query) (*report.Report, error) {
	r.catchUp(ctx, name)
	memory, need := r.store.Memory.Claim(ctx, budget.Reports, ""), reportBytes
	defer memory.Close()
	if query.By != "" {
		need = breakdownBytes
	}
	if err := memory.Take(need); err != nil {
		return nil, err
	}
	in, err := r.input(ctx, name, query, r.store.Tally)
	if err != nil {
		return nil, err
	}
	if query.By != "" {
		if in.Segments, err = r.store.TallyBy(ctx, in.Experiment.ID, in.Filter, query.By); err != nil {
			return nil, err
		}
	}
	if query.Filter.Phase != 0 {
		return report.Build(in), nil
	}
	// The timeline shows the way to this phase, whichever others are pooled with it.
	if query.Filter.WholePhase() && len(in.Phases) > 1 {
		if in.History, err = r.store.Timeline(ctx, in.Experiment.ID, query.Per); err != nil {
			return nil, err
		}
	}
	return r.pooled(ctx, in)
}

// Overview returns the report from what is stored already. It suits callers that go through many experiments.
func (r *Reporter) Overview(ctx context.Context, name string) (*report.Report, error) {
	in, err := r.input(ctx, name, Query{}, r.store.Tally)
	if err != nil {
		return nil, err
	}
	return r.pooled(ctx, in)
}

// SinceResumed reports on the current phase alone, with no blocks of time, and without the calls from before its last pause.
// A guardrail reads it, so that those calls cannot overrule whoever resumed.
func (r *Reporter) SinceResumed(ctx context.Context, experiment *arms.Experiment) (*report.Report, error) {
	phases, err := r.catalog.Phases(ctx, experiment)
	if err != nil {
		return nil, err
	}
	if !experiment.StateSince.After(phases[len(phases)-1].StartedAt) {
		return r.withoutTimeline(ctx, experiment.Name, arms.Filter{})
	}
	result, err := r.withoutTimeline(ctx, experiment.Name, arms.Filter{Since: experiment.StateSince})
	if gone, ok := errors.AsType[*store.PastRetention](err); ok {
		// The calls that are left all came after the pause. A new start means reading
		// them again, so it moves in steps of about a tenth of their span.
		step := time.Duration(1) << bits.Len64(uint64(max(time.Since(gone.Cutoff), 0)/16))
		return r.withoutTimeline(ctx, experiment.Name, arms.Filter{Since: gone.Cutoff.Truncate(step).Add(step)})
	}
	return result, err
}

func (r *Reporter) withoutTimeline(ctx context.Context, name string, filter arms.Filter) (*report.Report, error) {
	in, err := r.input(ctx, name, Query{Filter: filter}, r.store.TallyWithoutTimeline)
	if err != nil {
		return nil, err
	}
	return report.Build(in), nil
}

// Phases returns the experiment's phases in order.
func (r *Reporter) Phases(ctx context.Context, name string) ([]arms.Phase, error) {
	experiment, err := r.catalog.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	return r.catalog.Phases(ctx, experiment)
}

// List returns a few of the calls that the report compares.
func (r *Reporter) List(ctx context.Context, name string, query Query, listing store.Listing) ([]arms.Call, error) {
	id, filter, err := r.inPhase(ctx, name, query.Filter)
	if err != nil {
		return nil, err
	}
	return r.store.List(ctx, id, filter, listing)
}

// SlowestTurns returns up to n of the longest turns of several calls that the report compares.
func (r *Reporter) SlowestTurns(ctx context.Context, name string, query Query, n int) ([]store.TurnCalls, error) {
	id, filter, err := r.inPhase(ctx, name, query.Filter)
	if err != nil {
		return nil, err
	}
	return r.store.SlowestTurns(ctx, id, filter, n)
}

// inPhase returns the experiment's id, and the filter with the current phase unless it names another.
func (r *Reporter) inPhase(ctx context.Context, name string, filter arms.Filter) (int64, arms.Filter, error) {
	experiment, err := r.catalog.Find(ctx, name)
	if err != nil {
		return 0, filter, err
	}
	filter, err = resolve(filter, experiment, experiment.Phase)
	return experiment.ID, filter, err
}

type readTally func(ctx context.Context, id int64, filter arms.Filter) (*tally.Tally, error)

func (r *Reporter) input(ctx context.Context, name string, query Query, read readTally) (report.Input, error) {
	if query.Filter.Phase == arms.AllPhases {
		return report.Input{}, &arms.FieldError{Field: "phase", Problem: "name one phase, or none for all those that can be pooled"}
	}
	phases, err := r.Phases(ctx, name)
	if err != nil {
		return report.Input{}, err
	}
	current := &phases[len(phases)-1].Experiment
	filter, err := resolve(query.Filter, current, current.Phase)
	if err != nil {
		return report.Input{}, err
	}
	experiment := phases[filter.Phase-1].Experiment
	experiment.Status = current.Status
	experiment.Phase = filter.Phase
	experiment.Primary = cmp.Or(query.Primary, experiment.Primary)
	experiment.Margin = cmp.Or(query.Margin, experiment.Margin)
	freshness := r.freshness(current) // first, so that the tally holds at least what it promises
	calls, err := read(ctx, current.ID, filter)
	return report.Input{Experiment: &experiment, Tally: calls, Filter: filter, Phases: phases, Per: query.Per, By: query.By, Freshness: freshness}, err
}

// resolve gives the filter a phase that exists.
func resolve(filter arms.Filter, experiment *arms.Experiment, fallback int) (arms.Filter, error) {
	filter.Phase = cmp.Or(filter.Phase, fallback)
	if filter.Phase > experiment.Phase {
		problem := fmt.Sprintf("%s is in phase %d, so it has no phase %d", experiment.Name, experiment.Phase, filter.Phase)
		return filter, &arms.FieldError{Field: "phase", Problem: problem}
	}
	return filter, nil
}

// catchUp waits for this server's latest calls of the experiment, unless they are held up.
func (r *Reporter) catchUp(ctx context.Context, name string) {
	if experiment := r.catalog.Get(name); experiment != nil {
		r.recorder.CatchUp(ctx, experiment.ID)
	}
}
