package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/internal/tally"
)

// maxUnitChanges bounds the memory that a long import takes for them, at about 60 MB.
const maxUnitChanges = 1 << 20

// unitChanges gathers where a transaction has seen units, to look each one up only
// once. The units table then does what tally.UnitCounter does in memory, for all of
// a phase's segments at once.
type unitChanges struct {
	final map[unitKey]bitSet // the segments of final calls
	held  map[unitKey][]unitArm
}

type unitKey struct {
	unit       int64
	phase, arm int32
}

func newUnitChanges() unitChanges { return unitChanges{map[unitKey]bitSet{}, map[unitKey][]unitArm{}} }

// count notes a row's unit. A change of -1 takes back a row that is not final.
func (c *unitChanges) count(state *phaseState, r *row, change int64) {
	if !tally.CountsAsUnit(&r.Call) || !r.layer().Assigned(&r.Call) {
		return
	}
	segments := state.segmentsOf(r.Tags)
	if r.Unit == "" {
		state.addUnits(r.Arm, segments, change)
		return
	}
	arm := state.armNumber(r.Arm)
	key := unitKey{tally.UnitHash(r.Unit), int32(state.phase), int32(arm)}
	if r.final() {
		c.final[key] |= segments
	} else if c.held[key] = hold(c.held[key], unitArm{arm, segments, change}); len(c.held[key]) == 0 {
		delete(c.held, key)
	}
}

// flushUnitsIfFull is for work that may see more units than fit in memory.
func (w *writer) flushUnitsIfFull(ctx context.Context) error {
	if len(w.units.final)+len(w.units.held) < maxUnitChanges {
		return nil
	}
	return w.flushUnits(ctx)
}

// flushUnits brings the units table, and the counts in the phases' states, up to date.
func (w *writer) flushUnits(ctx context.Context) error {
	keys := make([]unitKey, 0, len(w.units.final)+len(w.units.held))
	keys = slices.AppendSeq(slices.AppendSeq(keys, maps.Keys(w.units.final)), maps.Keys(w.units.held))
	slices.SortFunc(keys, func(a, b unitKey) int {
		return cmp.Or(cmp.Compare(a.phase, b.phase), cmp.Compare(a.unit, b.unit), cmp.Compare(a.arm, b.arm))
	})
	for keys = slices.Compact(keys); len(keys) > 0; {
		end := 1
		for end < min(len(keys), pageRows) && keys[end].phase == keys[0].phase {
			end++
		}
		if err := w.flushUnitPage(ctx, w.states[int(keys[0].phase)], keys[:end]); err != nil {
			return err
		}
		keys = keys[end:]
	}
	w.units = newUnitChanges()
	return nil
}

func (w *writer) flushUnitPage(ctx context.Context, state *phaseState, page []unitKey) error {
	stored, err := w.readUnits(ctx, state.phase, page)
	if err != nil {
		return err
	}
	var added, changed unitRows // apart, because a plain INSERT is quicker
	for len(page) > 0 {
		unit := page[0].unit
		before, known := stored[unit]
		after := slices.Clone(before)
		for ; len(page) > 0 && page[0].unit == unit; page = page[1:] {
			after = after.with(int(page[0].arm), w.units.final[page[0]], w.units.held[page[0]])
		}
		if slices.Equal(before, after) {
			continue
		}
		before.addTo(state, -1)
		after.addTo(state, +1)
		rows := &added
		if known {
			rows = &changed
		}
		rows.hashes, rows.arms = append(rows.hashes, unit), append(rows.arms, after.encode())
	}
	var writes pgx.Batch
	added.queue(&writes, w.id, state.phase, "")
	changed.queue(&writes, w.id, state.phase, "ON CONFLICT (experiment_id, phase, unit_hash) DO UPDATE SET marks = excluded.marks")
	return w.send(ctx, &writes)
}

func (w *writer) readUnits(ctx context.Context, phase int, page []unitKey) (map[int64]unitArms, error) {
	hashes := make([]int64, len(page))
	for i, key := range page {
		hashes[i] = key.unit
	}
	const query = `SELECT unit_hash, marks FROM units WHERE experiment_id = $1 AND phase = $2 AND unit_hash = ANY($3)`
	rows, _ := w.tx.Query(ctx, query, w.id, phase, hashes)
	stored := make(map[int64]unitArms, len(page))
	var unit int64
	var data []byte
	_, err := pgx.ForEachRow(rows, []any{&unit, &data}, func() error {
		stored[unit] = decodeUnitArms(data)
		return nil
	})
	return stored, err
}

type unitRows struct {
	hashes []int64
	arms   [][]byte
}

func (u *unitRows) queue(batch *pgx.Batch, id int64, phase int, onConflict string) {
	const query = `
		INSERT INTO units (experiment_id, phase, unit_hash, marks)
		SELECT $1::bigint, $2::smallint, * FROM unnest($3::bigint[], $4::bytea[]) `
	if len(u.hashes) > 0 {
		batch.Queue(query+onConflict, id, phase, u.hashes, u.arms)
	}
}
