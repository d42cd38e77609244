package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
)

const (
	// A server remembers its latest starts, so that their records need no database.
	rememberedStarts = 50_000
	// otherServerDelay is how long a start that another server took may need to be stored.
	otherServerDelay = 1500 * time.Millisecond
	// lookUpWait bounds the search for other starts, since an app is waiting.
	lookUpWait = 10 * time.Second
)

// ErrStartsUnknown refuses a whole batch whose starts cannot be looked up.
var ErrStartsUnknown = errors.New("a record has no arm, and the database cannot be asked for its start; nothing was stored: send it with its arm, or again later")

type startKey struct {
	experiment int64
	id         string
}

// knownStart is what a record with only an id takes from its start.
type knownStart struct {
	arm       string
	phase     int
	startedAt time.Time
}

func (s knownStart) copyTo(call *arms.Call) {
	call.Arm, call.Phase, call.StartedAt = s.arm, s.phase, s.startedAt
}

// Start announces a call that an app is about to make.
type Start struct {
	ID      string            `json:"id,omitempty" doc:"The call's id, if the app has one. Sending a start again then changes nothing."`
	Unit    string            `json:"unit,omitempty" doc:"Who is randomised. Without one, the call is its own unit."`
	Turn    string            `json:"turn,omitempty" doc:"An id that the calls of one turn share."`
	Arm     string            `json:"arm,omitempty" doc:"The arm, when the app assigns it."`
	Preview string            `json:"preview,omitempty" doc:"An arm to try; the call stays out of reports."`
	Attempt int               `json:"attempt,omitempty" minimum:"0" maximum:"1000"`
	Tags    map[string]string `json:"tags,omitempty"`
	Model   string            `json:"model,omitempty" doc:"For match.model, which holds if none is given."`
	Prompt  string            `json:"prompt,omitempty" doc:"The system prompt, for match.prompt, which holds if none is given. It is not stored."`
}

// Assigned is the arm for a call that an app makes itself.
type Assigned struct {
	Arm     *arms.Arm
	Counted bool
	// unmatched is true when only the match keeps the call from counting.
	unmatched bool
}

// Assign follows the proxy's rules, as far as the start tells of the call. A
// shadow counts none, since Tailgate cannot copy a call that it does not make.
func Assign(e *arms.Experiment, start *Start) (Assigned, error) {
	by := cmp.Or(start.Unit, start.Turn, start.ID)
	counts := start.Preview == "" && !e.Shadow && e.Counts(by)
	if m := e.Match; !m.HasModel(cmp.Or(start.Model, m.Model)) || !m.HasTags(start.Tags) ||
		start.Prompt != "" && !strings.Contains(start.Prompt, string(m.Prompt)) {
		return Assigned{Arm: e.Control(), unmatched: counts}, nil
	}
	arm, err := e.Choose(by, start.Arm, start.Preview)
	return Assigned{Arm: arm, Counted: counts}, err
}

// Start notes a call before it is made, and returns its id and arm.
func (s *Service) Start(experiment *arms.Experiment, start Start) (string, Assigned, error) {
	if start.ID == "" {
		start.ID = arms.NewCallID()
	}
	assigned, err := Assign(experiment, &start)
	if err != nil {
		return "", assigned, err
	}
	call := arms.Call{
		ID: start.ID, StartedAt: time.Now(), Phase: experiment.Phase, Arm: assigned.Arm.Name,
		Unit: start.Unit, Turn: start.Turn, Tags: start.Tags, Attempt: start.Attempt, Source: arms.FromApp, Noted: true,
		Timeout: arms.Milliseconds(time.Duration(experiment.Timeout)), Preview: !assigned.Counted,
		Ending: arms.Lost, // what it would be stored as, and so checked as
	}
	if assigned.unmatched && call.Turn != "" {
		call.Preview, call.Flags = false, arms.Unmatched
	}
	if err := call.Check(); err != nil {
		return "", assigned, &arms.FieldError{Field: "body", Problem: err.Error()}
	}
	call.Ending = arms.Running
	if err := s.recorder.Record(experiment.ID, &store.Batch{Open: []arms.Call{call}}); err != nil {
		return "", assigned, err
	}
	s.started.ContainsOrAdd(startKey{experiment.ID, call.ID}, knownStart{call.Arm, call.Phase, call.StartedAt})
	return call.ID, assigned, nil
}

// armsFromStarts gives a record that has only an id the arm of its start.
func (s *Service) armsFromStarts(ctx context.Context, experiment *arms.Experiment, calls []arms.Call) error {
	var armless []*arms.Call
	for i := range calls {
		call := &calls[i]
		if call.Arm != "" || call.ID == "" || arms.CheckUnit(call.ID) != nil {
			continue
		}
		if start, ok := s.started.Peek(startKey{experiment.ID, call.ID}); ok {
			start.copyTo(call)
		} else {
			armless = append(armless, call)
		}
	}
	if len(armless) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpWait)
	defer cancel()
	armless, err := s.armsFromStore(ctx, experiment, armless)
	if err == nil && len(armless) > 0 {
		time.Sleep(otherServerDelay)
		_, err = s.armsFromStore(ctx, experiment, armless)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrStartsUnknown, err)
	}
	return nil
}

// armsFromStore returns the calls that have no stored start.
func (s *Service) armsFromStore(ctx context.Context, experiment *arms.Experiment, calls []*arms.Call) (armless []*arms.Call, err error) {
	ids := make([]string, len(calls))
	for i, call := range calls {
		ids[i] = call.ID
	}
	if err := s.recorder.Flush(ctx); err != nil {
		return nil, err
	}
	starts, err := s.store.Starts(ctx, experiment.ID, ids)
	for _, call := range calls {
		if start, ok := starts[call.ID]; ok {
			knownStart{start.Arm, start.Phase, start.StartedAt}.copyTo(call)
		} else {
			armless = append(armless, call)
		}
	}
	return armless, err
}
