package recorder

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/journal"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// courier reads the journal a segment at a time, and hands its records to the lanes.
type courier struct {
	*Recorder
	lanes   *lanes
	batches batches
	buffer  []byte
	owed    int64 // the part of pending that this round has yet to hand over
}

// run delivers in rounds until ctx ends, which is the only cause of an error in here.
func (r *Recorder) run(ctx context.Context, inherited []*journal.Segment) {
	c := &courier{Recorder: r, lanes: newLanes(r.store), batches: batches{}}
	defer c.lanes.wait()
	if c.recoverLost(ctx, inherited) != nil || c.deliver(ctx, inherited, func() {}) != nil {
		return
	}
	ticker := time.NewTicker(c.period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-c.wake:
		}
		segments, done := c.beginRound()
		if c.deliver(ctx, segments, func() { close(done) }) != nil {
			return
		}
	}
}

// recoverLost batches the calls that an earlier process started and never ended.
func (c *courier) recoverLost(ctx context.Context, segments []*journal.Segment) error {
	type key struct {
		experiment int64
		id         string
	}
	started := map[key]arms.Call{}
	for _, segment := range segments {
		_, err := c.read(ctx, segment, func(r *record) {
			switch r.kind {
			case flightStart:
				started[key{r.experiment, r.call.ID}] = r.call
			case flightEnd:
				delete(started, key{r.experiment, r.call.ID})
				c.owed++
			case reportedStart, reportedCall, reportedOutcome:
				c.owed++
			}
		})
		if err != nil {
			return err
		}
	}
	for k, call := range started {
		call.Ending = arms.Lost
		b := c.batches.of(k.experiment)
		b.Calls = append(b.Calls, call)
	}
	c.owed += int64(len(started))
	c.pending.Add(c.owed)
	if c.owed > 0 {
		c.log.Info("storing what the last run left in the journal", "records", c.owed, "lost", len(started))
	}
	return nil
}

// beginRound batches the running calls that have changed, and seals the journal.
// Their ends can then only be in a later round.
func (c *courier) beginRound() (segments []*journal.Segment, done chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	done, c.nextRound = c.nextRound, make(chan struct{})
	now := time.Now()
	for f := range c.flights {
		if f.refresh(now) {
			b := c.batches.of(f.experiment)
			b.Open = append(b.Open, f.call)
			c.added++
			c.pending.Add(1)
		}
	}
	for i := range c.unwritten {
		c.batches.add(&c.unwritten[i])
	}
	c.unwritten = nil
	c.noteDrops()
	for experiment, n := range c.drops { // not even the count found room
		c.batches.of(experiment).Dropped += n
	}
	clear(c.drops)
	if c.fresh {
		segments = c.journal.Seal()
		c.carryFlights()
	}
	c.owed, c.added, c.fresh = c.added, 0, false
	return segments, done
}

// carryFlights notes the running calls again, because the segments that hold
// their starts are about to go. Without room for that, a crash leaves them open
// in the store until they are overdue.
func (c *courier) carryFlights() {
	c.frames = c.frames[:0]
	for f := range c.flights {
		c.frames = frameCall(c.frames, flightStart, f.experiment, &f.call)
	}
	if len(c.frames) > 0 {
		_ = c.journal.Append(c.frames, c.journalBytes)
	}
}

// deliver hands over what is batched already, and then the segments. Once all
// that is stored, done is called.
func (c *courier) deliver(ctx context.Context, segments []*journal.Segment, done func()) error {
	// A segment's name is the key of its drops, so drops from elsewhere cannot join it.
	if len(segments) == 0 || c.batches.haveDrops() {
		if err := c.send(ctx, rand.Text()); err != nil {
			return err
		}
	}
	for _, segment := range segments {
		if err := c.deliverSegment(ctx, segment); err != nil {
			return err
		}
	}
	c.pending.Add(-c.owed) // what damage took
	c.owed, c.buffer = 0, nil
	return c.lanes.then(ctx, done)
}

func (c *courier) deliverSegment(ctx context.Context, segment *journal.Segment) error {
	damaged, err := c.read(ctx, segment, c.batches.add)
	if err != nil {
		return err
	}
	if damaged > 0 {
		// Whose records they were is unknown, so each experiment nearby is told.
		c.log.Error("skipping damaged records in the journal", "segment", segment.Name, "records", damaged)
		c.dropped.Add(damaged)
		for _, b := range c.batches {
			b.Dropped += damaged
		}
	}
	if err := c.send(ctx, segment.Name); err != nil {
		return err
	}
	return c.lanes.then(ctx, func() {
		if err := c.journal.Release(segment); err != nil {
			c.log.Error("cannot delete a stored segment of the journal", "error", err)
		}
	})
}

// send hands the batches over. The key makes their drops count once, however often they are sent.
func (c *courier) send(ctx context.Context, key string) error {
	for experiment, b := range c.batches {
		if isEmpty(b) {
			delete(c.batches, experiment)
			continue
		}
		const mostRoom = 1 << 15 // the next batch is likely to be of the same size
		c.batches[experiment] = &store.Batch{Calls: make([]arms.Call, 0, min(len(b.Calls)*9/8, mostRoom))}
		b.Key = key
		c.owed -= int64(size(b))
		if err := c.lanes.add(ctx, experiment, b); err != nil {
			return err
		}
	}
	return nil
}

// read visits a segment's records and estimates how many were damaged.
func (c *courier) read(ctx context.Context, segment *journal.Segment, visit func(*record)) (damaged int64, err error) {
	err = c.retry(ctx, func() (err error) {
		c.buffer, err = c.journal.Read(segment, c.buffer)
		return err
	})
	if err != nil {
		return 0, err
	}
	var r record
	var intact, stretches, damagedBytes float64
	for data, ok := range journal.Records(c.buffer) {
		if ok && r.decode(data) {
			intact++
			visit(&r)
		} else {
			stretches++
			damagedBytes += float64(len(data))
		}
	}
	perByte := intact / max(float64(len(c.buffer))-damagedBytes, 1)
	return int64(max(stretches, damagedBytes*perByte)), ctx.Err()
}
