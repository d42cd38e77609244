package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailgate-ab/tailgate/internal/tally"
)

// addRow adds what is new in a row to the tallies of the batches up to after.
func addRow(to *tally.Layers, r *row, after int64, withTimeline bool) {
	switch t := to.Of(r.layer(), withTimeline); {
	case !r.history.storedBy(after):
		t.Add(&r.Call, &r.sums)
	case !r.sums.Mixed:
		call, facts := r.Call, r.history.outcomesAfter(after)
		removeFacts(&call, facts)
		t.Arm(r.Arm).AddOutcome(&call, facts)
	}
}

// maxCombinations bounds the memory of segmentTallies. Past it, a row is added once for each of its segments.
const maxCombinations = 32

// segmentTallies sums some rows of a phase. Rows that are in the same segments are summed together, and so only once.
type segmentTallies struct {
	state   *phaseState
	tallies map[bitSet]*tally.Layers // by the segments that each is for
	packer  *packer                  // nil unless the rows are final, and all such before them are packed
}

func (state *phaseState) newTallies(class rowClass) *segmentTallies {
	sums := &segmentTallies{state: state, tallies: map[bitSet]*tally.Layers{}}
	if class == finalRows && (state.Folded[class] == 0 || state.PackLayout == packLayout) {
		sums.packer = newPacker()
	}
	return sums
}

func (sums *segmentTallies) add(r *row, after int64) {
	if !r.Counted() {
		return
	}
	segments := sums.state.segmentsOf(r.Tags)
	if sums.tallies[segments] != nil || len(sums.tallies) < maxCombinations {
		addRow(sums.of(segments), r, after, true)
	} else {
		for position := range segments.all() {
			addRow(sums.of(1<<position), r, after, true)
		}
	}
	if pk := sums.packer; pk != nil && (len(pk.full) == maxFullPacks || pk.add(r, after, segments) != nil) {
		sums.packer = nil // filters will read the rows themselves
	}
}

func (sums *segmentTallies) of(segments bitSet) *tally.Layers {
	if sums.tallies[segments] == nil {
		sums.tallies[segments] = new(tally.Layers)
	}
	return sums.tallies[segments]
}

// checkpoint brings a phase's stored tallies up to date. The final calls that this
// batch has written must be in finals already.
func (w *writer) checkpoint(ctx context.Context, finals *segmentTallies) error {
	state := finals.state
	if err := w.foldClass(ctx, finals, finalRows, w.batch-1); err != nil {
		return err
	}
	state.unfolded = 0
	return w.foldClass(ctx, state.newTallies(provisionalRows), provisionalRows, w.batch)
}

// foldClass completes sums with the unfolded turns, and calls up to a batch, and adds it to what is stored.
func (w *writer) foldClass(ctx context.Context, sums *segmentTallies, class rowClass, upTo int64) error {
	state := sums.state
	after := state.Folded[class]
	unfolded := `experiment_id = $1 AND phase = $2 AND batch > $3 AND ` + class.condition()
	err := w.foldRows(ctx, sums, after, false, `calls WHERE batch <= $4 AND `+unfolded, w.id, state.phase, after, upTo)
	if err == nil {
		err = w.foldRows(ctx, sums, after, true, `turns WHERE open_until IS NULL AND `+unfolded, w.id, state.phase, after)
	}
	if err != nil {
		return err
	}
	return w.saveTallies(ctx, sums, class)
}

// foldRows adds the calls or turns that a query finds. Many rows are read
// through a cursor, so that their packs can be written between its pages.
func (w *writer) foldRows(ctx context.Context, sums *segmentTallies, after int64, isTurn bool, from string, args ...any) error {
	if sums.packer == nil || sums.state.unfolded < pageRows {
		return scanTallied(ctx, w.tx, isTurn, func(r *row) error { sums.add(r, after); return nil }, from, args...)
	}
	r := newRow(isTurn)
	names, fields := unzip(r.talliedColumns())
	cursor := fmt.Sprint("unfolded_", len(names)) // pgx remembers the columns of each statement
	_, err := w.tx.Exec(ctx, `DECLARE `+cursor+` NO SCROLL CURSOR FOR SELECT `+strings.Join(names, ", ")+` FROM `+from, args...)
	for more := true; more && err == nil; {
		rows, _ := w.tx.Query(ctx, fmt.Sprintf(`FETCH %d FROM %s`, pageRows, cursor))
		var page pgconn.CommandTag
		if page, err = pgx.ForEachRow(rows, fields, func() error { sums.add(r, after); return nil }); err == nil {
			more, err = page.RowsAffected() == pageRows, w.savePacks(ctx, sums.state.phase, sums.packer, false)
		}
	}
	if err == nil {
		_, err = w.tx.Exec(ctx, `CLOSE `+cursor)
	}
	return err
}

func (w *writer) saveTallies(ctx context.Context, sums *segmentTallies, class rowClass) error {
	state := sums.state
	if state.Folded[class] == 0 { // whatever is stored is out of date
		if _, err := w.tx.Exec(ctx, `DELETE FROM tallies WHERE experiment_id = $1 AND phase = $2 AND `+class.condition(), w.id, state.phase); err != nil {
			return err
		}
	}
	if class == finalRows {
		if err := w.completePacks(ctx, sums); err != nil {
			return err
		}
	}
	for position := range state.Segments {
		var added tally.Layers
		for segments, layers := range sums.tallies {
			if segments&(1<<position) != 0 {
				added.Merge(layers)
			}
		}
		if added == (tally.Layers{}) {
			continue
		}
		key := tallyKey{w.id, state.phase, class, position}
		stored, err := key.read(ctx, w.tx, true)
		if err != nil {
			return err
		}
		stored.Merge(&added)
		for layer, t := range stored {
			if added[layer] != nil && err == nil {
				err = key.write(ctx, w.tx, tally.Layer(layer), t)
			}
		}
		if err != nil {
			return err
		}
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

// layerStep sets a segment's layers apart: each is stored as this much more than the last.
const layerStep = 64

// read returns the layers that are stored.
func (k tallyKey) read(ctx context.Context, db querier, withTimeline bool) (stored tally.Layers, err error) {
	query := `
		SELECT segment, arms, summaries, CASE WHEN $4 THEN timeline END FROM tallies
		WHERE experiment_id = $1 AND phase = $2 AND segment = ANY($3) AND ` + k.class.condition()
	segments := make([]int, len(stored))
	for layer := range stored {
		segments[layer] = k.segment + layer*layerStep
	}
	var segment int
	var names []string
	var summaries [][]byte
	var timeline []byte
	rows, _ := db.Query(ctx, query, k.experiment, k.phase, segments, withTimeline)
	_, err = pgx.ForEachRow(rows, []any{&segment, &names, &summaries, &timeline}, func() (err error) {
		t := stored.Of(tally.Layer(segment/layerStep), withTimeline)
		if withTimeline {
			err = t.Timeline.UnmarshalBinary(timeline)
		}
		for i, name := range names {
			err = cmp.Or(err, t.Arm(name).UnmarshalBinary(summaries[i]))
		}
		if err != nil {
			return unreadable(err)
		}
		return nil
	})
	return stored, err
}

func unreadable(err error) error {
	return &Refusal{fmt.Sprintf(`a stored tally cannot be read (%v): "tailgate rebuild EXPERIMENT" makes it again from the calls`, err)}
}

func (k tallyKey) write(ctx context.Context, tx pgx.Tx, layer tally.Layer, t *tally.Tally) error {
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
	_, err = tx.Exec(ctx, query, k.experiment, k.phase, k.class == provisionalRows, k.segment+int(layer)*layerStep, names, summaries, timeline)
	return err
}
