// Package ingest takes in calls that Tailgate did not make itself: their starts,
// their records, later facts about them, whole files, and OpenTelemetry spans.
package ingest

import (
	"cmp"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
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
	catalog  *live.Catalog
	store    *store.Store
	recorder *recorder.Recorder
	started  *lru.Cache[startKey, knownStart]
	spans    *spanMemory
}

// New returns a Service.
func New(experiments *live.Catalog, db *store.Store, calls *recorder.Recorder) *Service {
	started, _ := lru.New[startKey, knownStart](rememberedStarts) // it fails only for a size below 1
	return &Service{catalog: experiments, store: db, recorder: calls, started: started, spans: newSpanMemory()}
}

// Receipt says what became of a batch's rows.
type Receipt struct {
	Accepted int `json:"accepted" doc:"Rows kept. One whose id is stored already changes nothing."`
	// Uncounted rows are kept as previews.
	Uncounted int     `json:"uncounted,omitempty" doc:"Accepted calls that stay out of reports because the experiment was not running, or they are outside its match or traffic."`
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

// okReasons returns the further finish reasons that the arm's provider counts as success.
func okReasons(providers arms.Providers, experiment *arms.Experiment, arm string) []string {
	return providers[experiment.ProviderOf(cmp.Or(experiment.Arm(arm), &arms.Arm{}))].OKFinishReasons
}

// settleEnding gives an ending to a record that names none. To send one is to
// say that the call finished, unless its other fields tell otherwise.
func (s *Service) settleEnding(experiment *arms.Experiment, call *arms.Call) {
	switch {
	case call.Ending != "":
	case call.Deadline != "":
		call.Ending = arms.Timeout
	default:
		call.Ending, call.Deadline = arms.Evidence{
			Status: int(call.Status.Value), FinishReason: call.FinishReason, Ended: true,
			OKReasons: okReasons(s.catalog.Providers(), experiment, call.Arm),
		}.Ending()
	}
}
