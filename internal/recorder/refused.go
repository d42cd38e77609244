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

// keepStrays sets aside the records of an experiment that the database does not
// have, unless it was deleted: the server may be on the wrong database, or on one
// that is being restored.
func (r *Recorder) keepStrays(ctx context.Context, experiment int64, b *store.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, r.writeTimeout)
	defer cancel()
	deleted, err := r.db.WasDeleted(ctx, experiment)
	if deleted || err != nil {
		return err
	}
	frames := frameBatch(experiment, b)
	if b.Dropped > 0 {
		frames = (&record{kind: dropNote, experiment: experiment, dropped: b.Dropped}).appendTo(frames)
	}
	if err := r.refused.append(frames, math.MaxInt64); err != nil { // they only move here from the journal
		return err
	}
	if _, told := r.strays.LoadOrStore(experiment, true); !told {
		r.log.Warn("keeping records for an experiment that this database does not have", "experiment_id", experiment, "folder", r.refused.dir)
	}
	return r.refused.sync()
}

// retrySetAside tries the segments, and later ones whenever a missing experiment
// turns up. It runs beside delivery, so that it holds up no other record.
func (r *Recorder) retrySetAside(ctx context.Context, segments []*segment) {
	for ; ; segments = r.refused.takeSealed() {
		r.retrySegments(ctx, segments)
		select {
		case <-r.found:
		case <-ctx.Done():
			return
		}
	}
}

func (r *Recorder) retrySegments(ctx context.Context, segments []*segment) {
	for _, s := range segments {
		all := batches{}
		if _, err := r.refused.read(s, (&decoder{into: all}).add); err != nil {
			continue // it stays for the next start
		}
		for experiment, b := range all {
			if b.Key = s.name; r.sendBatch(ctx, experiment, b, true) != nil {
				return
			}
		}
		if r.refused.sync() == nil {
			_ = r.refused.release(s) // else it is only sent once more
		}
	}
}
