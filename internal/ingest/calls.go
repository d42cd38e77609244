package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/recorder"
)

// Rows is a batch of records that can be read more than once.
type Rows struct {
	Read func() iter.Seq2[*callfile.Record, error]
	// About is a guess at their number.
	About int
}

// Calls keeps the good records of a batch and says what is wrong with the others.
// After an error nothing is kept.
func (s *Service) Calls(ctx context.Context, memory *budget.Claim, experiment *arms.Experiment, rows Rows) (*Receipt, error) {
	batch := &callBatch{Service: s, experiment: experiment, memory: memory, now: time.Now(), turnTimes: map[uint64]time.Duration{}}
	receipt, err := batch.take(ctx, rows)
	if err != nil || !batch.needsRereading {
		return receipt, err
	}
	if len(batch.unknown) > 0 {
		if batch.starts, err = s.lookUpStarts(ctx, experiment, batch.unknown); err != nil {
			return nil, err
		}
	}
	batch.needsRereading, batch.rereading = false, true
	return batch.take(ctx, rows)
}

// callBatch holds one call at a time. If some turn out to need a start that this
// server does not remember, or the later calls of their turn, the batch is read twice.
type callBatch struct {
	*Service
	experiment *arms.Experiment
	memory     *budget.Claim
	now        time.Time
	phases     []arms.Phase // the current one last

	needsRereading, rereading bool
	unknown                   []string // ids whose starts are to be looked up
	starts                    map[string]knownStart
	turnTimes                 map[uint64]time.Duration // of the calls with no start that are yet to be placed
}

// entryBytes is the memory that a batch takes to remember an id or a turn.
const entryBytes = 200

func (b *callBatch) take(ctx context.Context, rows Rows) (*Receipt, error) {
	draft, err := recorder.NewDraft(b.memory, b.experiment.ID, min(rows.About, MaxBatchRows))
	if err != nil {
		return nil, err
	}
	defer draft.Close()
	var receipt Receipt
	for record, err := range rows.Read() {
		switch {
		case err != nil:
			return nil, &arms.FieldError{Field: "body", Problem: err.Error() + "; nothing was stored"}
		case receipt.Accepted+receipt.Rejected == MaxBatchRows:
			return nil, ErrBatchTooLarge
		case record.Err != nil:
			receipt.reject(record.Line, record.Err)
			continue
		}
		call := record.Call
		if err := cmp.Or(b.findStart(&call), b.placeInTurn(&call), b.findPhases(ctx, &call)); err != nil {
			return nil, err
		}
		if err := b.admit(&call, &receipt); err != nil {
			receipt.reject(record.Line, err)
		} else if err := draft.AddCall(&call); err != nil {
			return nil, err
		}
	}
	if b.needsRereading {
		return nil, nil
	}
	return &receipt, b.recorder.Commit(draft)
}

// findStart gives a record that has only an id the arm of its start.
func (b *callBatch) findStart(call *arms.Call) error {
	if storable := arms.CheckUnit(call.ID) == nil; call.Arm != "" || call.ID == "" || !storable {
		return nil
	}
	start, ok := b.started.Peek(startKey{b.experiment.ID, call.ID})
	if !ok {
		start, ok = b.starts[call.ID]
	}
	if ok {
		call.Arm, call.Phase, call.StartedAt = start.arm, start.phase, start.startedAt
	} else if !b.rereading {
		b.needsRereading = true
		b.unknown = append(b.unknown, strings.Clone(call.ID)) // or it would hold on to the whole row
		return b.memory.Take(len(call.ID) + entryBytes)
	}
	return nil
}

// placeInTurn takes the records of a turn that give no start to have run one after another, up to now.
func (b *callBatch) placeInTurn(call *arms.Call) error {
	if ms := call.Total.Value; call.Turn == "" || call.Arm == "" || !call.StartedAt.IsZero() || !(ms >= 0 && ms <= arms.MaxCallMs) {
		return nil
	}
	turn, took := arms.TurnKey(call.Turn, call.Unit, call.Phase), arms.FromMilliseconds(call.Total.Value)
	sum, seen := b.turnTimes[turn]
	if b.rereading {
		call.StartedAt, b.turnTimes[turn] = b.now.Add(-sum), sum-took
		return nil
	}
	call.StartedAt, b.turnTimes[turn], b.needsRereading = b.now.Add(-took), sum+took, b.needsRereading || seen
	return b.memory.Take(entryBytes)
}

// findPhases leaves the database alone until a call could be from an earlier phase.
func (b *callBatch) findPhases(ctx context.Context, call *arms.Call) (err error) {
	if b.phases == nil {
		b.phases = []arms.Phase{{Number: b.experiment.Phase, Experiment: *b.experiment}}
	}
	if b.phases[0].Number > 1 && (call.Phase != 0 || !call.StartedAt.IsZero()) {
		b.phases, err = b.catalog.Phases(ctx, b.experiment)
	}
	return err
}

// admit makes a call ready to be stored and counts it, or says why it cannot be.
func (b *callBatch) admit(call *arms.Call, receipt *Receipt) error {
	b.settleEnding(b.experiment, call)
	mayHaveStart := call.ID != "" && !strings.HasPrefix(string(call.Source), string(arms.FromOTLP))
	phase, err := complete(call, b.phases, b.now)
	if err != nil {
		return err
	}
	if !hasTags(phase.Experiment.Match, call, mayHaveStart) {
		call.Flags |= arms.Unmatched
	}
	stopped := b.experiment.State != arms.StateRunning && !call.StartedAt.Before(b.experiment.StateSince)
	if !call.Preview && (stopped || !takesPart(&phase.Experiment, call)) {
		call.Preview = true
		receipt.Uncounted++
	}
	call.Unit = arms.StoredUnit(call.Unit)
	receipt.Accepted++
	return nil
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
		call.StartedAt = now.Add(-arms.FromMilliseconds(call.Total.Value))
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
