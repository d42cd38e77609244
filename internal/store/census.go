package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

const (
	// maxSightings bounds the memory of a long import's census, at about 60 MB.
	maxSightings = 1 << 20
	// pageRows is how many rows one statement reads or writes.
	pageRows = 10_000
)

// hash stands for a unit or an id where only equality matters. Among 10 million,
// the chance that any two have the same hash is three in a million.
func hash(text string) int64 { return int64(xxhash.Sum64String(text)) }

// countsAsUnit reports whether the call shows that its unit was assigned to its arm.
func countsAsUnit(c *arms.Call) bool { return c.Compared() && c.Attempt == 0 }

// census gathers where a transaction has seen units, to look each one up only once.
type census struct {
	final map[sighting]bitSet
	held  map[sighting][]mark
}

type sighting struct {
	unit       int64
	phase, arm int32
}

func newCensus() census { return census{map[sighting]bitSet{}, map[sighting][]mark{}} }

func (c *census) full() bool { return len(c.final)+len(c.held) >= maxSightings }

// count notes a row's unit. A change of -1 takes back a row that is not final.
func (c *census) count(l *ledger, r *row, change int64) {
	if !countsAsUnit(&r.Call) {
		return
	}
	segments := l.segmentsOf(r.Tags)
	if r.Unit == "" {
		for position := range segments.all() {
			l.Segments[position].Units[r.Arm] += change
		}
		return
	}
	arm := l.armNumber(r.Arm)
	seen := sighting{hash(r.Unit), int32(l.phase), int32(arm)}
	if r.final() {
		c.final[seen] |= segments
		return
	}
	if c.held[seen] = hold(c.held[seen], mark{arm, segments, change}); len(c.held[seen]) == 0 {
		delete(c.held, seen)
	}
}

// flush brings the units' marks, and the counts in the ledgers, up to date.
func (c *census) flush(ctx context.Context, w *writer) error {
	all := make([]sighting, 0, len(c.final)+len(c.held))
	all = slices.AppendSeq(slices.AppendSeq(all, maps.Keys(c.final)), maps.Keys(c.held))
	slices.SortFunc(all, func(a, b sighting) int {
		return cmp.Or(cmp.Compare(a.phase, b.phase), cmp.Compare(a.unit, b.unit), cmp.Compare(a.arm, b.arm))
	})
	for all = slices.Compact(all); len(all) > 0; {
		end := 1
		for end < min(len(all), pageRows) && all[end].phase == all[0].phase {
			end++
		}
		if err := c.flushPage(ctx, w, w.ledgers[int(all[0].phase)], all[:end]); err != nil {
			return err
		}
		all = all[end:]
	}
	*c = newCensus()
	return nil
}

func (c *census) flushPage(ctx context.Context, w *writer, l *ledger, page []sighting) error {
	stored, err := readMarks(ctx, w, l.phase, page)
	if err != nil {
		return err
	}
	var added, changed unitRows
	for len(page) > 0 {
		unit := page[0].unit
		before, known := stored[unit]
		after := slices.Clone(before)
		for ; len(page) > 0 && page[0].unit == unit; page = page[1:] {
			after = after.with(int(page[0].arm), c.final[page[0]], c.held[page[0]])
		}
		if slices.Equal(before, after) {
			continue
		}
		before.tell(l, -1)
		after.tell(l, +1)
		if known {
			changed.add(unit, after)
		} else {
			added.add(unit, after)
		}
	}
	var writes pgx.Batch
	added.queue(&writes, w.id, l.phase, "")
	changed.queue(&writes, w.id, l.phase, "ON CONFLICT (experiment_id, phase, unit_hash) DO UPDATE SET marks = excluded.marks")
	return w.send(ctx, &writes)
}

func readMarks(ctx context.Context, w *writer, phase int, page []sighting) (map[int64]marks, error) {
	units := make([]int64, len(page))
	for i, seen := range page {
		units[i] = seen.unit
	}
	const query = `SELECT unit_hash, marks FROM units WHERE experiment_id = $1 AND phase = $2 AND unit_hash = ANY($3)`
	rows, _ := w.tx.Query(ctx, query, w.id, phase, units)
	stored := make(map[int64]marks, len(page))
	var unit int64
	var data []byte
	_, err := pgx.ForEachRow(rows, []any{&unit, &data}, func() error {
		stored[unit] = decodeMarks(data)
		return nil
	})
	return stored, err
}

type unitRows struct {
	units []int64
	marks [][]byte
}

func (u *unitRows) add(unit int64, m marks) {
	u.units, u.marks = append(u.units, unit), append(u.marks, m.encode())
}

func (u *unitRows) queue(batch *pgx.Batch, id int64, phase int, onConflict string) {
	const query = `
		INSERT INTO units (experiment_id, phase, unit_hash, marks)
		SELECT $1::bigint, $2::smallint, * FROM unnest($3::bigint[], $4::bytea[]) `
	if len(u.units) > 0 {
		batch.Queue(query+onConflict, id, phase, u.units, u.marks)
	}
}
