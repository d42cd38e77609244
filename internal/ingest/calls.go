package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// Calls keeps the good records of a batch and says what is wrong with the others.
// After an error nothing is kept.
func (s *Service) Calls(ctx context.Context, experiment *arms.Experiment, records iter.Seq2[*callfile.Record, error]) (*Receipt, error) {
	var (
		receipt Receipt
		calls   []arms.Call
		lines   []int
	)
	for record, err := range records {
		switch {
		case err != nil:
			return nil, &arms.FieldError{Field: "body", Problem: err.Error() + "; nothing was stored"}
		case len(calls)+receipt.Rejected == MaxBatchRows:
			return nil, ErrBatchTooLarge
		case record.Err != nil:
			receipt.reject(record.Line, record.Err)
		case len(record.Call.Tags) > arms.MaxTags || len(record.Call.Stages) > arms.MaxStages: // before the batch holds on to them
			receipt.reject(record.Line, fmt.Errorf("it has %d tags and %d stages, and the limits are %d and %d",
				len(record.Call.Tags), len(record.Call.Stages), arms.MaxTags, arms.MaxStages))
		default:
			calls, lines = append(calls, record.Call.Clone()), append(lines, record.Line)
		}
	}
	if err := s.armsFromStarts(ctx, experiment, calls); err != nil {
		return nil, err
	}
	phases, err := s.phasesFor(ctx, experiment, calls)
	if err != nil {
		return nil, err
	}
	good, now := calls[:0], time.Now()
	layOutTurns(calls, now)
	for i := range calls {
		call := &calls[i]
		s.settleEnding(experiment, call)
		mayHaveStart := call.ID != "" && !strings.HasPrefix(string(call.Source), string(arms.FromOTLP))
		phase, err := complete(call, phases, now)
		if err != nil {
			receipt.reject(lines[i], err)
			continue
		}
		if !hasTags(phase.Experiment.Match, call, mayHaveStart) {
			call.Flags |= arms.Unmatched
		}
		stopped := experiment.State != arms.StateRunning && !call.StartedAt.Before(experiment.StateSince)
		if !call.Preview && (stopped || !takesPart(&phase.Experiment, call)) {
			call.Preview = true
			receipt.Uncounted++
		}
		good = append(good, *call)
	}
	slices.SortFunc(receipt.Faults, func(a, b Fault) int { return a.Line - b.Line })
	if receipt.Accepted = len(good); len(good) == 0 {
		return &receipt, nil
	}
	return &receipt, s.recorder.Record(experiment.ID, &store.Batch{Calls: good})
}

// layOutTurns takes the records of a turn that give no start to have run one after another, up to now.
func layOutTurns(calls []arms.Call, now time.Time) {
	before := map[uint64]time.Duration{}
	for i := len(calls) - 1; i >= 0; i-- {
		if c := &calls[i]; c.Turn != "" && c.StartedAt.IsZero() && c.Total.Value >= 0 && c.Total.Value <= arms.MaxCallMs {
			turn := c.TurnKey(c.Turn)
			before[turn] += time.Duration(c.Total.Value * float64(time.Millisecond))
			c.StartedAt = now.Add(-before[turn])
		}
	}
}

// hasTags takes a tag that the record lacks to hold if its start, which was judged itself, may have had it.
func hasTags(m arms.Match, call *arms.Call, mayHaveStart bool) bool {
	for name, want := range m.Tags {
		if value, ok := call.Tags[name]; ok && value != want || !ok && !mayHaveStart {
			return false
		}
	}
	return true
}

// takesPart is false for a call that got the control without being assigned to it.
func takesPart(e *arms.Experiment, call *arms.Call) bool {
	return !e.Shadow && (call.Unit == "" || e.Covers(call.Unit)) && (call.Flags&arms.Unmatched == 0 || call.Turn != "")
}

// phasesFor returns the phases that the calls may belong to, the current one
// last. It leaves the database alone unless a call could be from an earlier one.
func (s *Service) phasesFor(ctx context.Context, experiment *arms.Experiment, calls []arms.Call) ([]arms.Phase, error) {
	placed := func(call arms.Call) bool { return call.Phase != 0 || !call.StartedAt.IsZero() }
	if experiment.Phase > 1 && slices.ContainsFunc(calls, placed) {
		return s.catalog.Phases(ctx, experiment)
	}
	return []arms.Phase{{Number: experiment.Phase, Experiment: *experiment}}, nil
}

// complete fills in what an app may leave out of a record, checks it, and returns its phase.
func complete(call *arms.Call, phases []arms.Phase, now time.Time) (*arms.Phase, error) {
	if call.Arm == "" && call.ID != "" {
		return nil, errors.New("arm is missing, and no start has this id")
	}
	call.Source = cmp.Or(call.Source, arms.FromApp)
	call.Streamed = call.Streamed || call.TTFT.Known
	if arms.AsksForTool(call.FinishReason) {
		call.Flags |= arms.AskedTool
	}
	if err := call.Check(); err != nil {
		return nil, err
	}
	phase, err := phaseOf(call, phases)
	if err != nil {
		return nil, err
	}
	call.Phase = phase.Number
	if call.ID == "" {
		call.ID = arms.NewCallID()
	}
	if call.StartedAt.IsZero() {
		call.StartedAt = now.Add(-time.Duration(call.Total.Value * float64(time.Millisecond)))
	}
	if call.Deadline == arms.FirstTokenDeadline || call.Deadline == arms.IdleDeadline {
		call.Timeout = call.Timeout.Or(arms.Milliseconds(time.Duration(phase.Experiment.Timeout)))
	}
	return phase, checkArm(call, phase)
}

// phaseOf returns the phase that a call names, or else the one it started in. A
// call with no time, or from before the experiment, joins the current phase.
func phaseOf(call *arms.Call, phases []arms.Phase) (*arms.Phase, error) {
	current := &phases[len(phases)-1]
	for i := len(phases) - 1; i >= 0; i-- {
		if phases[i].Number == call.Phase || call.Phase == 0 && !call.StartedAt.Before(phases[i].StartedAt) {
			return &phases[i], nil
		}
	}
	if call.Phase != 0 {
		return nil, fmt.Errorf("phase is %d, and the experiment is in phase %d", call.Phase, current.Number)
	}
	return current, nil
}

func checkArm(call *arms.Call, phase *arms.Phase) error {
	if phase.Experiment.Arm(call.Arm) == nil {
		return fmt.Errorf("arm %q is not one of the arms of phase %d: %q", call.Arm, phase.Number, phase.Experiment.ArmNames())
	}
	return nil
}
