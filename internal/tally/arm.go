package tally

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// maxLabels is how many sources, and how many models, an arm tells apart.
const maxLabels = 16

// Arm summarises the compared calls of one arm. Its zero value is empty.
type Arm struct {
	Counts
	// First counts first attempts by group. SDKs retry timeouts, so a slow arm
	// gains calls, and only first attempts follow the planned split.
	First Attempts
	// Retries is nil until there is one.
	Retries *Attempts

	Sources, Models Named[int64]
	Detail          Detail

	span    span
	metrics [metricCount]readings
}

// Counts holds an arm's plain counts of calls.
type Counts struct {
	Calls                                        int64
	OK, Timeout, Abandoned, Error, Lost, Running int64
	FirstToken                                   int64 // got one, or finished without streaming
	Reasoned                                     int64 // their first token was not part of the answer
	BrokeOff                                     int64 // errors and lost calls that had a first token
	Unnoted                                      int64 // were recorded only once they had ended

	PassageMissing, PromptVaried, ConversationWithoutUnit int64
}

func (n *Counts) all() [14]*int64 {
	return [...]*int64{
		&n.Calls, &n.OK, &n.Timeout, &n.Abandoned, &n.Error, &n.Lost, &n.Running, &n.FirstToken,
		&n.Reasoned, &n.BrokeOff, &n.Unnoted, &n.PassageMissing, &n.PromptVaried, &n.ConversationWithoutUnit,
	}
}

// Attempts counts calls by group.
type Attempts struct{ Started, Ended, Unfinished stats.PerGroup }

func (a *Attempts) all() [3]*stats.PerGroup {
	return [...]*stats.PerGroup{&a.Started, &a.Ended, &a.Unfinished}
}

// NewArm returns an empty arm.
func NewArm() *Arm { return &Arm{} }

// groupOf is the same in every arm, and unrelated to the hash that assigns.
// Stored tallies depend on it.
func groupOf(c *arms.Call) int { return int(xxhash.Sum64String(c.Randomised()) % stats.Groups) }

// Add folds in a call with any ending, or a running one, unless it is not to be
// compared. It keeps no reference to c.
func (a *Arm) Add(c *arms.Call) {
	if !c.Compared() {
		return
	}
	group := groupOf(c)
	if c.Randomised() == "" {
		// A call with neither unit nor id still stands alone.
		group = int(a.Calls % stats.Groups)
	}
	a.count(c)
	a.attempts(c.Attempt).add(group, c.Ending)
	a.span.add(c.StartedAt)
	addLabel(&a.Sources, string(c.Source))
	addLabel(&a.Models, c.Model)
	a.addMetrics(group, c)
	a.Detail.addCall(group, c)
}

// AddOutcome folds in later facts about c, which is the call as it was folded.
// The outcome holds only facts that c lacked.
func (a *Arm) AddOutcome(c *arms.Call, o *arms.Outcome) {
	if c.Compared() {
		a.note(e2eMetric, groupOf(c), readE2E(c, o.E2E))
		a.reviseE2E(groupOf(c), c, o.E2E)
		a.Detail.addOutcome(c, o)
	}
}

func (n *Counts) count(c *arms.Call) {
	n.Calls++
	switch c.Ending {
	case arms.OK:
		n.OK++
	case arms.Timeout:
		n.Timeout++
	case arms.Abandoned:
		n.Abandoned++
	case arms.Error:
		n.Error++
	case arms.Lost:
		n.Lost++
	case arms.Running:
		n.Running++
	}
	n.FirstToken += oneIf(c.TTFT.Known || c.FirstAnswer.Known || c.Ending == arms.OK)
	n.Reasoned += oneIf(c.FirstAnswer != c.TTFT && (c.FirstAnswer.Known || watched(c)))
	n.BrokeOff += oneIf(c.TTFT.Known && (c.Ending == arms.Error || c.Ending == arms.Lost))
	n.Unnoted += oneIf(!c.Noted)
	n.PassageMissing += oneIf(c.Flags&arms.PassageMissing != 0)
	n.PromptVaried += oneIf(c.Flags&arms.PromptVaried != 0)
	n.ConversationWithoutUnit += oneIf(c.Flags&arms.ConversationWithoutUnit != 0)
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func (a *Arm) attempts(attempt int) *Attempts {
	if attempt == 0 {
		return &a.First
	}
	if a.Retries == nil {
		a.Retries = &Attempts{}
	}
	return a.Retries
}

func (a *Attempts) add(group int, ending arms.Ending) {
	a.Started[group]++
	if ending != arms.Running {
		a.Ended[group]++
		a.Unfinished[group] += float64(oneIf(ending != arms.OK))
	}
}

// Merge adds the other's counts, if there is one.
func (a *Attempts) Merge(other *Attempts) {
	if other == nil {
		return
	}
	for i, from := range other.all() {
		a.all()[i].Add(from)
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
func (a *Arm) Merge(other *Arm) {
	mine := a.all()
	for i, count := range other.all() {
		*mine[i] += *count
	}
	a.First.Merge(&other.First)
	if other.Retries != nil {
		a.attempts(1).Merge(other.Retries)
	}
	sum := func(into, from *int64) { *into += *from }
	a.Sources.merge(&other.Sources, maxLabels, sum)
	a.Models.merge(&other.Models, maxLabels, sum)
	a.span.cover(other.span)
	for m := range a.metrics {
		for k := range a.metrics[m] {
			a.metrics[m][k].merge(&other.metrics[m][k])
		}
	}
	a.Detail.merge(&other.Detail)
}

// Clone returns a copy that shares no memory with the arm.
func (a *Arm) Clone() *Arm {
	clone := NewArm()
	clone.Merge(a)
	return clone
}

// Bytes returns roughly how much memory the arm holds, tag values aside.
func (a *Arm) Bytes() int {
	size := 24 << 10 // the counts by group, and the detail's sums
	for m := range a.metrics {
		for k := range a.metrics[m] {
			size += a.metrics[m][k].bytes()
		}
	}
	return size
}

// Span returns when the first and the last dated call started, or zero times.
func (a *Arm) Span() (first, last time.Time) {
	if a.span == (span{}) {
		return first, last
	}
	return time.UnixMicro(a.span.first).UTC(), time.UnixMicro(a.span.last).UTC()
}

// span is in microseconds since 1970, the precision that Postgres keeps.
type span struct{ first, last int64 }

func (s *span) add(moment time.Time) {
	if micros := moment.UnixMicro(); micros > 0 {
		s.cover(span{micros, micros})
	}
}

func (s *span) cover(other span) {
	if s.first == 0 || other.first != 0 && other.first < s.first {
		s.first = other.first
	}
	s.last = max(s.last, other.last)
}
