// Package ingest takes in calls that Tailgate did not make itself: their starts,
// their records, later facts about them, and whole files.
package ingest

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/catalog"
	"github.com/tailgate-ab/tailgate/internal/recorder"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// MaxBatchRows bounds a batch of calls or outcomes, which is held in memory.
const MaxBatchRows = 100_000

// maxFaults bounds the faults that a receipt lists; the rest are only counted.
const maxFaults = 100

// ErrBatchTooLarge refuses a whole batch.
var ErrBatchTooLarge = fmt.Errorf("a batch holds at most %d rows; nothing was stored", MaxBatchRows)

// Service takes in calls.
type Service struct {
	catalog  *catalog.Catalog
	store    *store.Store
	recorder *recorder.Recorder
}

// New returns a Service.
func New(experiments *catalog.Catalog, db *store.Store, calls *recorder.Recorder) *Service {
	return &Service{catalog: experiments, store: db, recorder: calls}
}

// Receipt says what became of a batch's rows.
type Receipt struct {
	Accepted int `json:"accepted" doc:"Rows kept. One whose id is stored already changes nothing."`
	// Uncounted rows are kept as previews.
	Uncounted int     `json:"uncounted,omitempty" doc:"Accepted calls that stay out of reports because the experiment was not running."`
	Rejected  int     `json:"rejected"`
	Faults    []Fault `json:"-"`
}

// Fault is why one row was rejected.
type Fault struct {
	Line int
	Err  error
}

func (f Fault) Error() string { return fmt.Sprintf("line %d: %v", f.Line, f.Err) }

func (r *Receipt) reject(line int, err error) {
	if r.Rejected++; len(r.Faults) < maxFaults {
		r.Faults = append(r.Faults, Fault{line, err})
	}
}

// Start announces a call that an app is about to make.
type Start struct {
	ID      string            `json:"id,omitempty" doc:"The call's id, if the app has one. Sending a start again then changes nothing."`
	Unit    string            `json:"unit,omitempty" doc:"Who is randomised. Without one, the call is its own unit."`
	Arm     string            `json:"arm,omitempty" doc:"The arm, when the app assigns it."`
	Preview string            `json:"preview,omitempty" doc:"An arm to try; the call stays out of reports."`
	Attempt int               `json:"attempt,omitempty" minimum:"0" maximum:"1000"`
	Tags    map[string]string `json:"tags,omitempty"`
}

// Start notes a call before it is made, and returns its id and arm.
func (s *Service) Start(experiment *arms.Experiment, start *Start) (string, *arms.Arm, error) {
	call := arms.Call{
		ID: start.ID, StartedAt: time.Now(), Phase: experiment.Phase,
		Unit: start.Unit, Tags: start.Tags, Attempt: start.Attempt, Source: arms.FromApp, Noted: true,
		Timeout: arms.Milliseconds(time.Duration(experiment.Timeout)),
		Preview: start.Preview != "" || experiment.State != arms.StateRunning,
		Ending:  arms.Lost, // what it would be stored as, and so checked as
	}
	if call.ID == "" {
		call.ID = arms.NewCallID()
	}
	arm, err := experiment.Choose(call.Randomised(), start.Arm, start.Preview)
	if err != nil {
		return "", nil, err
	}
	call.Arm = arm.Name
	if err := call.Check(); err != nil {
		return "", nil, &arms.FieldError{Field: "body", Problem: err.Error()}
	}
	call.Ending = arms.Running
	return call.ID, arm, s.recorder.Record(experiment.ID, &store.Batch{Open: []arms.Call{call}})
}

// ending returns what a record that names no ending means.
func ending(call *arms.Call) arms.Ending {
	if call.Deadline != "" {
		return cmp.Or(call.Ending, arms.Timeout)
	}
	return cmp.Or(call.Ending, arms.OK)
}
