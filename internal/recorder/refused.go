package recorder

import (
	"context"
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/internal/journal"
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
	err := r.refused.Append(frameBatch(experiment, b), limit)
	r.complaints.Do(func() {
		r.log.Error("the store refused a record", "experiment_id", experiment, "record", names(b)[0], "kept_for_next_start", err == nil, "error", cause)
	})
	return r.sendBatch(ctx, experiment, &store.Batch{Dropped: 1, Key: refusalKeys(b)[0]}, false)
}

// refusalKeys are hashes, because an id may be the very thing that was refused.
func refusalKeys(b *store.Batch) []string {
	keys := names(b)
	for i, name := range keys {
		keys[i] = fmt.Sprintf("refused %x", xxhash.Sum64String(name))
	}
	return keys
}

// retryRefused runs beside delivery, so that it holds up no other record.
func (r *Recorder) retryRefused(ctx context.Context, segments []*journal.Segment) {
	for _, segment := range segments {
		data, err := r.refused.Read(segment, nil)
		if err != nil {
			continue // it stays for the next start
		}
		var one record
		all := batches{}
		for frame, intact := range journal.Records(data) {
			if intact && one.decode(frame) {
				all.add(&one)
			}
		}
		for experiment, b := range all {
			if r.sendBatch(ctx, experiment, b, true) != nil {
				return
			}
		}
		if r.refused.Sync() == nil {
			_ = r.refused.Release(segment) // else it is only sent once more
		}
	}
}
