package recorder

import (
	"iter"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// batches holds what is to be stored next, by experiment.
type batches map[int64]*store.Batch

func (bs batches) add(r *record) {
	if bs[r.experiment] == nil {
		bs[r.experiment] = &store.Batch{}
	}
	r.addTo(bs[r.experiment])
}

// addEncoded reports whether data was a record. A start is of no use here, so it is not decoded.
func (bs batches) addEncoded(data []byte) bool {
	if len(data) > 0 && kind(data[0]) == proxiedStart {
		return true // stored from memory, if it is still running
	}
	var r record
	ok := r.decode(data)
	if ok {
		bs.add(&r)
	}
	return ok
}

func (bs batches) haveDrops() bool {
	for _, b := range bs {
		if b.Dropped > 0 {
			return true
		}
	}
	return false
}

func (r *record) addTo(b *store.Batch) {
	switch r.kind {
	case proxiedStart, reportedStart:
		b.Open = append(b.Open, r.call)
	case proxiedEnd, reportedCall:
		b.Calls = append(b.Calls, r.call)
	case reportedOutcome:
		b.Outcomes = append(b.Outcomes, arms.Outcome{ID: r.call.ID, E2E: r.call.E2E, Stages: r.call.Stages, Score: r.call.Score})
	case dropNote:
		b.Dropped += r.dropped
	}
}

// recordsOf is the reverse of addTo, drops aside.
func recordsOf(experiment int64, b *store.Batch) iter.Seq[record] {
	return func(yield func(record) bool) {
		more := true
		for i := range b.Open {
			more = more && yield(record{reportedStart, experiment, b.Open[i], 0})
		}
		for i := range b.Calls {
			more = more && yield(record{reportedCall, experiment, b.Calls[i], 0})
		}
		for _, o := range b.Outcomes {
			more = more && yield(record{reportedOutcome, experiment, outcomeAsCall(&o), 0})
		}
	}
}

func outcomeAsCall(o *arms.Outcome) arms.Call {
	return arms.Call{ID: o.ID, E2E: o.E2E, Stages: o.Stages, Score: o.Score}
}

func frameBatch(experiment int64, b *store.Batch) []byte {
	frames := make([]byte, 0, size(b)*usualRecord)
	for r := range recordsOf(experiment, b) {
		frames = r.appendTo(frames)
	}
	return frames
}

func size(b *store.Batch) int { return len(b.Open) + len(b.Calls) + len(b.Outcomes) }

func isEmpty(b *store.Batch) bool { return size(b) == 0 && b.Dropped == 0 }

// halve splits a batch of two or more parts, keeping their order.
func halve(b *store.Batch) (first, second *store.Batch) {
	first, second = &store.Batch{}, &store.Batch{Dropped: b.Dropped, Key: b.Key}
	for r := range recordsOf(0, b) {
		if 2*size(first) < size(b) {
			r.addTo(first)
		} else {
			r.addTo(second)
		}
	}
	return first, second
}
