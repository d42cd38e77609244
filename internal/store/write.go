package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// Batch is what is stored at once for one experiment. A phase of 0 is the current one.
type Batch struct {
	// Open holds calls that are still running, with their Timeout. Total, where it
	// is known, is how long they have run so far.
	Open     []arms.Call
	Calls    []arms.Call
	Outcomes []arms.Outcome
	// Shares holds the proxy's calls, in the order in which they were recorded.
	Shares []Share
	// Dropped counts records that a server could not keep. Of batches with the
	// same Key, only the first one's are counted.
	Dropped int64
	Key     string
	// Recovered lists the keys of earlier counts whose records this batch holds
	// after all. Those counts are taken back.
	Recovered []string
}

// Write stores all of a batch or none of it, and each call only once however
// often it is sent. A call that ends keeps the phase of its stored start, and
// what else the start knew and it does not. A late record replaces a lost one.
// Of an outcome's facts, the first value to be stored stands. Its id may be a turn's.
func (s *Store) Write(ctx context.Context, id int64, b *Batch) error {
	b, offers := splitShares(b)
	if err := b.check(); err != nil {
		return err
	}
	if err := s.saveUnmatched(ctx, offers); err != nil {
		return failed("store unmatched calls", err)
	}
	return failed("store calls", change(ctx, s.live, id, waitForLock, func(w *writer) error {
		if err := w.countDrops(ctx, b); err != nil {
			return err
		}
		if err := w.takeBackDrops(ctx, b.Recovered); err != nil {
			return err
		}
		return w.write(ctx, b, offers)
	}))
}

// check keeps out what would break every later report.
func (b *Batch) check() error {
	for _, open := range b.Open {
		open.Ending = arms.Lost // as it may end
		if err := checkCall(&open); err != nil {
			return err
		}
	}
	var c arms.Call
	for _, s := range b.Shares {
		if c = s.Record(); c.Ending == arms.Running {
			c.Ending = arms.Lost
		}
		if err := checkCall(&c); err != nil {
			return err
		}
	}
	for i := range b.Calls {
		if err := checkCall(&b.Calls[i]); err != nil {
			return err
		}
	}
	for i := range b.Outcomes {
		if err := b.Outcomes[i].Check(); err != nil {
			return badRecord(b.Outcomes[i].ID, err)
		}
	}
	return nil
}

func checkCall(c *arms.Call) error {
	err := c.CheckStorable()
	if c.ID == "" {
		err = errors.New("id is missing")
	}
	if err != nil {
		return badRecord(c.ID, err)
	}
	return nil
}

func badRecord(id string, err error) error {
	return fmt.Errorf("%w: call %.60q: %w", errBadRecord, id, err)
}

func (w *writer) countDrops(ctx context.Context, b *Batch) error {
	if b.Dropped == 0 {
		return nil
	}
	state, err := w.phaseState(ctx, 0)
	if err != nil {
		return err
	}
	if b.Key != "" {
		const query = `INSERT INTO drops (experiment_id, key, phase, records) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`
		result, err := w.tx.Exec(ctx, query, w.id, b.Key, state.phase, b.Dropped)
		if err != nil || result.RowsAffected() == 0 {
			return err
		}
	}
	state.Dropped += b.Dropped
	return nil
}

func (w *writer) takeBackDrops(ctx context.Context, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	rows, _ := w.tx.Query(ctx, `DELETE FROM drops WHERE experiment_id = $1 AND key = ANY($2) RETURNING phase, records`, w.id, keys)
	drops, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ Phase, Records int }])
	for _, drop := range drops {
		state, err := w.phaseState(ctx, drop.Phase)
		if err != nil {
			return err
		}
		state.Dropped -= int64(drop.Records)
	}
	return err
}

func (w *writer) write(ctx context.Context, b *Batch, offers []Share) error {
	if err := w.storeBatch(ctx, b); err != nil {
		return err
	}
	if err := w.takeUnmatched(ctx, offers); err != nil {
		return err
	}
	return w.passOnOutcomes(ctx)
}

func (w *writer) storeBatch(ctx context.Context, b *Batch) error {
	if _, err := w.stageBatch(ctx, b); err != nil {
		return err
	}
	return w.flush(ctx)
}

// stageBatch stages the rows that a batch adds or changes, and counts the ended ones.
func (w *writer) stageBatch(ctx context.Context, b *Batch) (ended int64, err error) {
	known := newCallStates(b)
	if err := known.read(ctx, w); err != nil {
		return 0, err
	}
	for i := range b.Open {
		known.of(b.Open[i].ID).start(&b.Open[i])
	}
	for _, s := range b.Shares {
		if c := s.Record(); c.Ending == arms.Running {
			known.of(c.ID).start(&c)
		} else {
			known.of(c.ID).end(&c, w.batch)
		}
	}
	for i := range b.Calls {
		known.of(b.Calls[i].ID).end(&b.Calls[i], w.batch)
	}
	for i := range b.Outcomes {
		known.of(b.Outcomes[i].ID).addOutcome(&b.Outcomes[i], w.batch)
	}
	if err := w.joinTurns(ctx, known); err != nil {
		return 0, err
	}
	for i := range known.all {
		if s := &known.all[i]; s.latest != s.stored {
			if err := w.stage(ctx, s.stored, s.latest); err != nil {
				return 0, err
			}
		}
	}
	return int64(len(w.inserts["calls"])), known.saveWaiting(ctx, w)
}
