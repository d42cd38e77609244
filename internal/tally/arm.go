package tally

import (
	"strconv"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

const (
	metricCount = len(arms.MetricTable)
	// maxLabels is how many sources, models, statuses or finish reasons an arm tells apart.
	maxLabels = 16
)

// Arm summarises the compared calls of one arm. Its zero value is empty.
type Arm struct {
	Counts
	// First counts first attempts by group. SDKs retry timeouts, so a slow arm
	// gains calls, and only first attempts follow the planned split.
	First, Retries Attempts

	Sources, Models Named[int64]
	// The HTTP statuses and the finish reasons of the calls that ended in error.
	ErrorStatuses, ErrorReasons Named[int64]
	Detail                      Detail

	span    span
	metrics metrics
	sizes   sizes
	pooled  []weighted // see Pool
}

func (a *Arm) fields() []field {
	labels := func(n *Named[int64]) value { return limited[int64]{n, maxLabels, countOf} }
	return append(a.Counts.fields(), []field{
		{"first", section{&a.First}},
		{"retries", section{&a.Retries}},
		{"sources", labels(&a.Sources)},
		{"models", labels(&a.Models)},
		{"error_statuses", labels(&a.ErrorStatuses)},
		{"error_reasons", labels(&a.ErrorReasons)},
		{"span", &a.span},
		{"metrics", section{&a.metrics}},
		{"sizes", &a.sizes},
		{"detail", section{&a.Detail}},
	}...)
}

// metrics holds the readings of each row of arms.MetricTable.
type metrics [metricCount]readings

func (m *metrics) fields() []field {
	fields := make([]field, len(m))
	for i := range m {
		fields[i] = field{string(arms.MetricTable[i].Name), section{&m[i]}}
	}
	return fields
}

// NewArm returns an empty arm.
func NewArm() *Arm { return &Arm{} }

// groupOf is the same in every arm, and unrelated to the hash that assigns.
// Stored tallies depend on it.
func groupOf(c *arms.Call) int { return int(uint64(UnitHash(c.Randomised())) % stats.Groups) }

// Add folds in a call with any ending, or a running one, unless it is not to be
// compared. It keeps no reference to c.
func (a *Arm) Add(c *arms.Call) {
	if !c.Compared() {
		a.addLeftOut(c)
		return
	}
	group := groupOf(c)
	if c.Randomised() == "" {
		// A call with neither unit nor id still stands alone.
		group = int(a.Calls % stats.Groups)
	}
	a.addCall(c)
	if c.Attempt == 0 {
		a.First.add(group, c.Ending)
	} else {
		a.Retries.add(group, c.Ending)
	}
	a.span.add(c.StartedAt)
	a.addLabels(c)
	for m := range a.metrics {
		metric, readings := &arms.MetricTable[m], &a.metrics[m]
		if metric.Censoring == arms.UntilShown && cutShort(c) {
			// The app may yet report this time. Until then the total is its floor.
			readings.add(group, reading{leastTotal(c), presumedAt})
		}
		readings.addCall(group, c, metric)
	}
	a.sizes.add(group, c)
	a.Detail.addCall(group, c)
}

// AddOutcome folds in later facts about c, which is the call as it was folded.
// The outcome holds only facts that c lacked.
func (a *Arm) AddOutcome(c *arms.Call, o *arms.Outcome) {
	if !c.Compared() {
		return
	}
	known, e2e := *c, arms.E2E.Spec()
	known.E2E = o.E2E
	a.readingsOf(arms.E2E).addCall(groupOf(c), &known, &e2e)
	a.Detail.addOutcome(c, o)
}

func (a *Arm) addLabels(c *arms.Call) {
	addLabel(&a.Sources, string(c.Source))
	addLabel(&a.Models, c.Model)
	if c.Ending == arms.Error {
		addLabel(&a.ErrorReasons, c.FinishReason)
		if c.Status.Known {
			addLabel(&a.ErrorStatuses, strconv.FormatInt(c.Status.Value, 10))
		}
	}
}

func addLabel(labels *Named[int64], label string) {
	if label == "" {
		return
	}
	if calls := labels.keep(label, maxLabels); calls != nil {
		*calls++
	}
}

// Merge adds the other's calls, and shares no memory with it.
func (a *Arm) Merge(other *Arm) { mergeFields(a, other) }

// Clone returns a copy that shares no memory with the arm.
func (a *Arm) Clone() *Arm {
	clone := NewArm()
	clone.Merge(a)
	return clone
}

// MarshalBinary returns the stored form, which is the same for the same calls in any order.
func (a *Arm) MarshalBinary() ([]byte, error) {
	likelySize := 4096 + min(24*a.Calls, 400<<10)
	return encodeFields(append(make([]byte, 0, likelySize), format), a.fields()), nil
}

// UnmarshalBinary replaces the arm with a stored one.
func (a *Arm) UnmarshalBinary(data []byte) error {
	*a = Arm{}
	return unmarshal(data, a.decodeFormat1, section{a}.decode)
}

// Bytes returns roughly how much memory the arm holds, tag values aside.
func (a *Arm) Bytes() int {
	size := 24 << 10 // the counts by group, and the detail's sums
	for m := range a.metrics {
		for k := range a.metrics[m] {
			size += a.metrics[m][k].bytes()
		}
	}
	return size + len(a.sizes.bins)*(3<<10)
}

// Span returns when the first and the last dated call started, or zero times.
func (a *Arm) Span() (first, last time.Time) {
	if a.span == (span{}) {
		return first, last
	}
	return time.UnixMicro(a.span.first).UTC(), time.UnixMicro(a.span.last).UTC()
}
