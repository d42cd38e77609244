package recorder

import (
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// batches holds what is to be stored next, by experiment.
type batches map[int64]*store.Batch

func (bs batches) of(experiment int64) *store.Batch {
	b := bs[experiment]
	if b == nil {
		b = &store.Batch{}
		bs[experiment] = b
	}
	return b
}

func (bs batches) add(r *record) {
	switch b := bs.of(r.experiment); r.kind {
	case flightStart: // stored from memory, if it is still running
	case reportedStart:
		b.Open = append(b.Open, r.call)
	case flightEnd, reportedCall:
		b.Calls = append(b.Calls, r.call)
	case reportedOutcome:
		b.Outcomes = append(b.Outcomes, arms.Outcome{ID: r.call.ID, E2E: r.call.E2E, Stages: r.call.Stages, Score: r.call.Score})
	case dropNote:
		b.Dropped += r.dropped
	}
}

func (bs batches) haveDrops() bool {
	for _, b := range bs {
		if b.Dropped > 0 {
			return true
		}
	}
	return false
}

func size(b *store.Batch) int { return len(b.Open) + len(b.Calls) + len(b.Outcomes) }

func isEmpty(b *store.Batch) bool { return size(b) == 0 && b.Dropped == 0 }

// halve splits a batch of two or more parts, keeping their order.
func halve(b *store.Batch) (first, second *store.Batch) {
	left := (size(b) + 1) / 2
	open := min(left, len(b.Open))
	calls := min(left-open, len(b.Calls))
	outcomes := left - open - calls
	return &store.Batch{Open: b.Open[:open], Calls: b.Calls[:calls], Outcomes: b.Outcomes[:outcomes]},
		&store.Batch{Open: b.Open[open:], Calls: b.Calls[calls:], Outcomes: b.Outcomes[outcomes:], Dropped: b.Dropped, Key: b.Key}
}

// names identifies each record of a batch.
func names(b *store.Batch) (all []string) {
	for i := range b.Open {
		all = append(all, "start "+b.Open[i].ID)
	}
	for i := range b.Calls {
		all = append(all, "call "+b.Calls[i].ID)
	}
	for i := range b.Outcomes {
		all = append(all, "outcome "+b.Outcomes[i].ID)
	}
	return all
}

// frameBatch is the reverse of add.
func frameBatch(experiment int64, b *store.Batch) []byte {
	const usualRecord = 160
	frames := make([]byte, 0, size(b)*usualRecord)
	for i := range b.Open {
		frames = frameCall(frames, reportedStart, experiment, &b.Open[i])
	}
	for i := range b.Calls {
		frames = frameCall(frames, reportedCall, experiment, &b.Calls[i])
	}
	for _, o := range b.Outcomes {
		frames = frameCall(frames, reportedOutcome, experiment, &arms.Call{ID: o.ID, E2E: o.E2E, Stages: o.Stages, Score: o.Score})
	}
	return frames
}
