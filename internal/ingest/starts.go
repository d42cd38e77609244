package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	call.Ending, call.Unit = arms.Running, arms.StoredUnit(call.Unit)
	if err := s.recorder.Record(experiment.ID, &store.Batch{Open: []arms.Call{call}}); err != nil {
		return "", assigned, err
	}
	s.started.ContainsOrAdd(startKey{experiment.ID, call.ID}, knownStart{call.Arm, call.Phase, call.StartedAt})
	return call.ID, assigned, nil
}

// lookUpStarts returns the stored starts that have these ids.
func (s *Service) lookUpStarts(ctx context.Context, experiment *arms.Experiment, ids []string) (map[string]knownStart, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpWait)
	defer cancel()
	found := map[string]knownStart{}
	err := s.addStoredStarts(ctx, experiment, ids, found)
	if ids = slices.DeleteFunc(ids, func(id string) bool { return found[id].arm != "" }); err == nil && len(ids) > 0 {
		time.Sleep(otherServerDelay)
		err = s.addStoredStarts(ctx, experiment, ids, found)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrStartsUnknown, err)
	}
	return found, nil
}

func (s *Service) addStoredStarts(ctx context.Context, experiment *arms.Experiment, ids []string, to map[string]knownStart) error {
	if !s.recorder.CatchUp(ctx, experiment.ID) {
		return errors.New("the experiment's latest starts are not stored yet")
	}
	const page = 2000
	for ids := range slices.Chunk(ids, page) {
		starts, err := s.store.Starts(ctx, experiment.ID, ids)
		if err != nil {
			return err
		}
		for id, start := range starts {
			to[id] = knownStart{start.Arm, start.Phase, start.StartedAt}
		}
	}
	return nil
}
