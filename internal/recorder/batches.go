package recorder

import (
	"iter"
	"slices"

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
	if len(r.parts) == 0 {
		r.addTo(bs.of(r.experiment))
		return
	}
	shared := &store.SharedCall{Call: r.call, Parts: slices.Clone(r.parts)}
	for i := range shared.Parts {
		if part := &shared.Parts[i]; part.Needs(&r.call) {
			b := bs.of(part.Experiment)
			b.Shares = append(b.Shares, store.Share{SharedCall: shared, Part: part})
		}
	}
}

// decoder adds encoded records to batches.
type decoder struct {
	into             batches
	last             record
	records, entries int // the second counts a record once for each batch that has it
}

// add reports whether data was a record. A start is of no use here, so it is not decoded.
func (d *decoder) add(data []byte) bool {
	if len(data) > 0 && kind(data[0]) == proxiedStart {
		return true // stored from memory, if it is still running
	}
	ok := d.last.decode(data)
	if ok {
		d.into.add(&d.last)
		d.records, d.entries = d.records+1, d.entries+d.last.inBatches()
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

// recordsOf is the reverse of addTo, drops aside. A share comes out as the experiment's own call.
func recordsOf(experiment int64, b *store.Batch) iter.Seq[record] {
	return func(yield func(record) bool) {
		more := true
		each := func(k kind, c arms.Call) { more = more && yield(record{kind: k, experiment: experiment, call: c}) }
		for i := range b.Open {
			each(reportedStart, b.Open[i])
		}
		for _, s := range b.Shares {
			if s.Call.Ending == arms.Running {
				each(reportedStart, s.Record())
			} else {
				each(reportedCall, s.Record())
			}
		}
		for i := range b.Calls {
			each(reportedCall, b.Calls[i])
		}
		for _, o := range b.Outcomes {
			each(reportedOutcome, outcomeAsCall(&o))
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

func size(b *store.Batch) int { return len(b.Open) + len(b.Calls) + len(b.Shares) + len(b.Outcomes) }

func isEmpty(b *store.Batch) bool { return size(b) == 0 && b.Dropped == 0 }

// halve splits a batch of two or more records or drops, keeping their order.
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
