package recorder

import (
	"context"
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/internal/store"
)

// Records are checked before they reach the journal, so one that the store refuses
// most likely shows a fault in Tailgate. It is counted as dropped, but kept in a
// second journal, and each start tries it again: an upgrade brings it back.

// setAside keeps and counts the only record of a batch.
func (r *Recorder) setAside(ctx context.Context, experiment int64, b *store.Batch, again bool, cause error) error {
	limit := int64(math.MaxInt64) // it takes the place of its earlier copy
	if !again {
		limit = r.refusedBytes()
		r.dropped.Add(1)
	}
	err := r.refused.append(frameBatch(experiment, b), limit)
	names, keys := identify(b)
	r.complaints.Do(func() {
		r.log.Error("the store refused a record", "experiment_id", experiment, "record", names[0], "kept_for_next_start", err == nil, "error", cause)
	})
	return r.sendBatch(ctx, experiment, &store.Batch{Dropped: 1, Key: keys[0]}, false)
}

var kindNames = map[kind]string{reportedStart: "start", reportedCall: "call", reportedOutcome: "outcome"}

// identify returns each record's name, and the key under which the store counts it as
// dropped. That is a hash, because an id may be the very thing that was refused.
func identify(b *store.Batch) (names, keys []string) {
	for r := range recordsOf(0, b) {
		name := kindNames[r.kind] + " " + r.call.ID
		names, keys = append(names, name), append(keys, fmt.Sprintf("refused %x", xxhash.Sum64String(name)))
	}
	return names, keys
}

// retryRefused runs beside delivery, so that it holds up no other record.
func (r *Recorder) retryRefused(ctx context.Context, segments []*segment) {
	for _, s := range segments {
		all := batches{}
		if _, err := r.refused.read(s, all.addEncoded); err != nil {
			continue // it stays for the next start
		}
		for experiment, b := range all {
			if r.sendBatch(ctx, experiment, b, true) != nil {
				return
			}
		}
		if r.refused.sync() == nil {
			_ = r.refused.release(s) // else it is only sent once more
		}
	}
}
