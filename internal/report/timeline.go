package report

import (
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// Timeline follows the arms over time. Every arm has the same buckets, evenly
// spaced, empty ones included.
type Timeline struct {
	Step   float64       `json:"step"` // the length of a bucket
	Arms   []TimelineArm `json:"arms"`
	Phases []PhaseMark   `json:"phases,omitempty"` // those that began within the timeline
}

// TimelineArm is one arm over time.
type TimelineArm struct {
	Name   string          `json:"name"`
	Points []TimelinePoint `json:"points"`
}

// TimelinePoint describes the calls that started in one bucket.
type TimelinePoint struct {
	Start      time.Time `json:"start"`
	Calls      int64     `json:"calls"`
	Endings    Endings   `json:"endings"`
	Unfinished *float64  `json:"unfinished"` // share of ended calls
	// Metrics holds ttft, first_answer and total, where the calls have them.
	Metrics map[arms.Metric]TimelineLatency `json:"metrics,omitempty"`
}

// TimelineLatency counts unfinished calls as taking at least as long as they
// ran. A null percentile lies beyond MoreThan.
type TimelineLatency struct {
	P50      *float64 `json:"p50"`
	P95      *float64 `json:"p95"`
	MoreThan *float64 `json:"more_than,omitempty"`
}

// PhaseMark is the start of a phase.
type PhaseMark struct {
	Number    int       `json:"number"`
	StartedAt time.Time `json:"started_at"`
}
