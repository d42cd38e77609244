package report

import (
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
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

// With fewer calls in a bucket its p95 is mostly noise, and with fewer buckets no change shows.
const (
	steadyBucketCalls = 50
	fewestBuckets     = 12
)

// timelineOf lists the report's arms first, then any that only earlier phases had.
func timelineOf(calls *tally.Timeline, reported []ArmSummary, phases []arms.Phase) *Timeline {
	if calls == nil || len(calls.Arms()) == 0 {
		return nil
	}
	calls = calls.Steadied(steadyBucketCalls, fewestBuckets)
	var names []string
	measured := map[arms.Metric]bool{}
	for i := range reported {
		names = append(names, reported[i].Name)
		for metric := range reported[i].Metrics {
			measured[metric] = true
		}
	}
	for _, name := range calls.Arms() {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	timeline := &Timeline{Step: float64(calls.Step().Milliseconds())}
	for _, name := range names {
		arm := TimelineArm{Name: name}
		for start, bucket := range calls.Buckets(name) {
			arm.Points = append(arm.Points, timelinePoint(start, bucket, measured))
		}
		timeline.Arms = append(timeline.Arms, arm)
	}
	points := timeline.Arms[0].Points
	start, end := points[0].Start, points[len(points)-1].Start.Add(calls.Step())
	for _, phase := range phases {
		if phase.Number > 1 && phase.StartedAt.After(start) && phase.StartedAt.Before(end) {
			timeline.Phases = append(timeline.Phases, PhaseMark{Number: phase.Number, StartedAt: phase.StartedAt.UTC()})
		}
	}
	return timeline
}

func timelinePoint(start time.Time, b *tally.Bucket, measured map[arms.Metric]bool) TimelinePoint {
	endings := endingsOf(b.Endings)
	point := TimelinePoint{
		Start:      start,
		Calls:      b.Calls(),
		Endings:    endings,
		Unfinished: finite(float64(endings.unfinished()) / float64(b.OK+endings.unfinished())),
		Metrics:    map[arms.Metric]TimelineLatency{},
	}
	for _, metric := range tally.TimelineMetrics {
		// Timeouts alone do not show that the calls would have had a first token.
		if latency, ok := b.LatencyOf(metric); ok && (measured[metric] || finite(latency.P50) != nil) {
			point.Metrics[metric] = timelineLatency(latency)
		}
	}
	if len(point.Metrics) == 0 {
		point.Metrics = nil
	}
	return point
}

func timelineLatency(from tally.Latency) TimelineLatency {
	latency := TimelineLatency{P50: finite(from.P50), P95: finite(from.P95)}
	if latency.P95 == nil {
		latency.MoreThan = &from.Longest
	}
	return latency
}
