package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/internal/tally"
)

func newTally(withTimeline bool) *tally.Tally {
	t := tally.New()
	if withTimeline {
		t.Timeline = tally.NewTimeline()
	}
	return t
}

// addRow adds what is new in a row to a tally of the batches up to after.
func addRow(t *tally.Tally, r *row, after int64) {
	if r.history.storedBy(after) {
		call, facts := r.Call, r.history.outcomesAfter(after)
		removeFacts(&call, facts)
		t.Arm(r.Arm).AddOutcome(&call, facts)
		return
	}
	t.Arm(r.Arm).Add(&r.Call)
	if t.Timeline != nil {
		t.Timeline.Add(&r.Call)
	}
}

// merge adds the calls of one tally to another. Units do not add up, and are left alone.
func merge(into, from *tally.Tally) {
	for name, arm := range from.Arms {
		if into.Arms[name] == nil {
			into.Arms[name] = arm.Clone()
		} else {
			into.Arms[name].Merge(arm)
		}
	}
	if into.Timeline != nil {
		into.Timeline.Merge(from.Timeline)
	}
}

// segmentTallies sums some rows of a phase, in each of their segments.
type segmentTallies struct {
	state   *phaseState
	tallies [maxSegments]*tally.Tally // nil where it has no row
}

func (sums *segmentTallies) add(r *row, after int64) {
	if !r.Counted() {
		return
	}
	for position := range sums.state.segmentsOf(r.Tags).all() {
		if sums.tallies[position] == nil {
			sums.tallies[position] = newTally(true)
		}
		addRow(sums.tallies[position], r, after)
	}
}

// checkpoint brings a phase's stored tallies up to date. The final rows that this
// batch has written must be in finals already.
func (w *writer) checkpoint(ctx context.Context, finals *segmentTallies) error {
	state := finals.state
	if err := w.foldClass(ctx, finals, finalRows, w.batch-1); err != nil {
		return err
	}
	state.unfolded = 0
	return w.foldClass(ctx, &segmentTallies{state: state}, provisionalRows, w.batch)
}

// foldClass completes sums with the unfolded rows up to a batch, and adds it to what is stored.
func (w *writer) foldClass(ctx context.Context, sums *segmentTallies, class rowClass, upTo int64) error {
	state := sums.state
	after := state.Folded[class]
	err := scanRows(ctx, w.tx, func(r *row) error {
		sums.add(r, after)
		return nil
	}, `calls WHERE experiment_id = $1 AND phase = $2 AND batch > $3 AND batch <= $4 AND `+class.condition(), w.id, state.phase, after, upTo)
	if err != nil {
		return err
	}
	return w.saveTallies(ctx, sums, class)
}

func (w *writer) saveTallies(ctx context.Context, sums *segmentTallies, class rowClass) error {
	state := sums.state
	if state.Folded[class] == 0 { // whatever is stored is out of date
		if _, err := w.tx.Exec(ctx, `DELETE FROM tallies WHERE experiment_id = $1 AND phase = $2 AND `+class.condition(), w.id, state.phase); err != nil {
			return err
		}
	}
	for position, added := range sums.tallies {
		if added == nil {
			continue
		}
		key := tallyKey{w.id, state.phase, class, position}
		stored, err := key.read(ctx, w.tx, true)
		if err != nil {
			return err
		}
		merge(stored, added)
		if err := key.write(ctx, w.tx, stored); err != nil {
			return err
		}
		sums.tallies[position] = nil
	}
	state.Folded[class] = w.batch
	return nil
}

// tallyKey names a stored tally.
type tallyKey struct {
	experiment int64
	phase      int
	class      rowClass
	segment    int
}

// read returns the tally, which is empty if none is stored.
func (k tallyKey) read(ctx context.Context, db querier, withTimeline bool) (*tally.Tally, error) {
	query := `
		SELECT arms, summaries, CASE WHEN $4 THEN timeline END FROM tallies
		WHERE experiment_id = $1 AND phase = $2 AND segment = $3 AND ` + k.class.condition()
	var names []string
	var summaries [][]byte
	var timeline []byte
	t := newTally(withTimeline)
	err := db.QueryRow(ctx, query, k.experiment, k.phase, k.segment, withTimeline).Scan(&names, &summaries, &timeline)
	if errors.Is(err, pgx.ErrNoRows) {
		return t, nil
	} else if err != nil {
		return nil, err
	}
	if withTimeline {
		err = t.Timeline.UnmarshalBinary(timeline)
	}
	for i, name := range names {
		err = cmp.Or(err, t.Arm(name).UnmarshalBinary(summaries[i]))
	}
	if err != nil {
		return nil, unreadable(err)
	}
	return t, nil
}

func unreadable(err error) error {
	return &Refusal{fmt.Sprintf(`a stored tally cannot be read (%v): "tailgate rebuild EXPERIMENT" makes it again from the calls`, err)}
}

func (k tallyKey) write(ctx context.Context, tx pgx.Tx, t *tally.Tally) error {
	timeline, err := t.Timeline.MarshalBinary()
	if err != nil {
		return err
	}
	names := slices.AppendSeq([]string{}, maps.Keys(t.Arms))
	summaries := make([][]byte, len(names))
	for i, name := range names {
		if summaries[i], err = t.Arms[name].MarshalBinary(); err != nil {
			return err
		}
	}
	const query = `
		INSERT INTO tallies (experiment_id, phase, provisional, segment, arms, summaries, timeline) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (experiment_id, phase, provisional, segment)
		DO UPDATE SET arms = excluded.arms, summaries = excluded.summaries, timeline = excluded.timeline`
	_, err = tx.Exec(ctx, query, k.experiment, k.phase, k.class == provisionalRows, k.segment, names, summaries, timeline)
	return err
}
