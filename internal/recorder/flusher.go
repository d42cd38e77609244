package recorder

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// A segment is handed over in pieces of at most so many records, and of so many entries
// in all the experiments' batches. Larger pieces cost more in memory than they save in transactions.
const (
	recordsAtOnce = 2500
	entriesAtOnce = 25_000
)

// flusher reads the journal a segment at a time, and hands its records to the queue.
type flusher struct {
	*Recorder
	queue   *writeQueue
	batches batches
	owed    int64   // the part of pending that this round has yet to hand over
	intact  density // of all that has been read, from which damage is estimated
}

// run delivers in rounds until ctx ends, which is the only cause of an error in here.
func (r *Recorder) run(ctx context.Context, inherited []*segment, left *backlog) {
	f := &flusher{Recorder: r, queue: newWriteQueue(r.store), batches: batches{}}
	defer f.queue.wait()
	if f.recoverLost(ctx, inherited) != nil || f.deliver(ctx, inherited, nil, func() { f.settle(left) }) != nil {
		return
	}
	ticker := time.NewTicker(f.period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-f.wake:
		}
		segments, backlogs, done := f.beginRound()
		if f.deliver(ctx, segments, backlogs, func() { close(done) }) != nil {
			return
		}
	}
}

// recoverLost batches the calls that an earlier process started and never ended.
func (f *flusher) recoverLost(ctx context.Context, segments []*segment) error {
	type key struct {
		experiment int64
		id         string
	}
	started := map[key]record{}
	for _, s := range segments {
		_, err := f.read(ctx, s, func(data []byte) bool {
			var r record
			if !r.decode(data) {
				return false
			}
			call := key{r.experiment, r.call.ID}
			if len(r.parts) > 0 { // an arm that cannot be called has a record of its own, with the same id
				call.experiment = r.parts[0].Experiment
			}
			switch r.kind {
			case proxiedStart:
				started[call] = r
			case proxiedEnd:
				delete(started, call)
				f.owed += int64(r.inBatches())
			case reportedStart, reportedCall, reportedOutcome:
				f.owed++
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	for _, r := range started {
		r.kind, r.call.Ending = proxiedEnd, arms.Lost
		f.batches.add(&r)
		f.owed += int64(r.inBatches())
	}
	f.pending.Add(f.owed)
	if f.owed > 0 {
		f.log.Info("storing what the last run left in the journal", "records", f.owed, "lost", len(started))
	}
	return nil
}

// beginRound batches the running calls that have changed, and seals the journal.
// Their ends can then only be in a later round.
func (f *flusher) beginRound() (segments []*segment, backlogs map[int64]*backlog, done chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	done, f.nextRound = f.nextRound, make(chan struct{})
	now := time.Now()
	for rc := range f.running {
		if rc.refresh(now) {
			f.batches.add(&rc.record)
			f.expectParts(&rc.record)
		}
	}
	for i := range f.unwritten {
		f.batches.add(&f.unwritten[i])
	}
	f.unwritten = nil
	f.noteDrops()
	for experiment, n := range f.drops { // not even the count found room
		f.batches.add(&record{kind: dropNote, experiment: experiment, dropped: n})
		f.backlogOf(experiment).inMemory += n
	}
	clear(f.drops)
	if f.fresh {
		segments = f.journal.takeSealed()
		f.carryRunning()
	}
	f.owed, f.added, f.fresh = f.added, 0, false
	backlogs, f.next = f.next, map[int64]*backlog{}
	for experiment, b := range backlogs {
		if b.records {
			f.lastRecord[experiment] = now
		}
	}
	return segments, backlogs, done
}

// carryRunning notes the running calls again, because the segments that hold
// their starts are about to go. Without room for that, a crash leaves them open
// in the store until they are overdue.
func (f *flusher) carryRunning() {
	f.frames = f.frames[:0]
	for rc := range f.running {
		f.frames = rc.record.appendTo(f.frames)
	}
	if len(f.frames) > 0 {
		_ = f.journal.append(f.frames, f.journalBytes)
	}
}

// deliver hands over what is batched already, and then the segments. Once all
// that is stored, done is called.
func (f *flusher) deliver(ctx context.Context, segments []*segment, backlogs map[int64]*backlog, done func()) error {
	// A segment's name is the key of its drops, so drops from elsewhere cannot join it.
	if len(segments) == 0 || f.batches.haveDrops() {
		if err := f.send(ctx, rand.Text()); err != nil {
			return err
		}
	}
	for _, s := range segments {
		if err := f.deliverSegment(ctx, s); err != nil {
			return err
		}
	}
	for experiment, b := range backlogs {
		if err := f.queue.follow(ctx, experiment, 0, func() { f.settle(b) }); err != nil {
			return err
		}
	}
	f.pending.Add(-f.owed) // what damage took
	f.owed = 0
	return f.queue.then(ctx, done)
}

func (f *flusher) deliverSegment(ctx context.Context, s *segment) error {
	d, pieces := decoder{into: f.batches}, 0
	damaged, err := f.read(ctx, s, func(data []byte) bool {
		if d.records == recordsAtOnce || d.entries >= entriesAtOnce {
			d.records, d.entries, pieces = 0, 0, pieces+1
			_ = f.send(ctx, fmt.Sprint(s.name, pieces)) // read sees that ctx has ended
		}
		return d.add(data)
	})
	if err != nil {
		return err
	}
	if damaged.stretches > 0 {
		if err := f.countDamage(ctx, s, damaged); err != nil {
			return err
		}
	}
	if err := f.send(ctx, s.name); err != nil {
		return err
	}
	return f.queue.then(ctx, func() {
		if err := f.journal.release(s); err != nil {
			f.log.Error("cannot delete a stored segment of the journal", "error", err)
		}
	})
}

// send hands the batches over. The key makes their drops count once, however often they are sent.
func (f *flusher) send(ctx context.Context, key string) error {
	for experiment, b := range f.batches {
		delete(f.batches, experiment)
		b.Key = key
		f.owed -= int64(size(b))
		if err := f.queue.add(ctx, experiment, b); err != nil {
			return err
		}
	}
	return nil
}

// read visits a segment's records.
func (f *flusher) read(ctx context.Context, s *segment, visit func([]byte) bool) (damaged damage, err error) {
	err = f.retry(ctx, func() (err error) {
		damaged, err = f.journal.read(s, func(data []byte) bool { return visit(data) && f.intact.add(data) })
		return err
	})
	return damaged, cmp.Or(err, ctx.Err())
}
