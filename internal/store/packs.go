package store

import (
	"context"

	"github.com/tailgate-ab/tailgate/arms"
)

const (
	packBytes    = 64 << 10 // about 500 rows
	maxOpenPacks = 64       // past it, rows share a pack whatever their segments
	// maxFullPacks bounds the memory of a fold that finds far more rows than it expected. Past it, the phase has no packs.
	maxFullPacks = 1000
)

// A pack holds some hundreds of the rows that a phase's final tallies hold. A filter that
// has no stored tally folds packs, since Postgres takes longer to hand over a row than
// we take to fold it. Rows are packed with others of the same segments and about the
// same time, so a filter reads few that it does not keep.
type pack struct {
	packKey
	segments bitSet // of any of its rows
	started  period // zero if its rows have no start
	data     []byte
	previous [][]byte // the last row, by column
}

type packKey struct {
	isTurn, undated bool
	alike           bitSet // the segments of each row, or 0 if they differ
}

// packer fills the packs of one phase.
type packer struct {
	codecs packCodecs
	open   map[packKey]*pack
	full   []*pack
}

func newPacker() *packer { return &packer{codecs: packCodecs{}, open: map[packKey]*pack{}} }

// add packs what addRow takes from a row, so that addRow after batch 0 takes the same from the pack.
func (pk *packer) add(r *row, after int64, segments bitSet) error {
	key := packKey{r.isTurn, r.StartedAt.IsZero(), segments}
	if pk.open[key] == nil && len(pk.open) >= maxOpenPacks {
		key.alike = 0
	}
	p := pk.open[key]
	if p == nil {
		p = &pack{packKey: key}
		pk.open[key] = p
	}
	p.segments |= segments
	p.started.cover(r.StartedAt, r.StartedAt)

	codec := pk.codecs.of(r.isTurn)
	packed := &codec.row
	*packed = *r
	packed.batch, packed.history = 0, outcomeHistory{}
	if r.Unit != "" && r.Turn != r.ID {
		packed.ID = "" // it is the largest column, and a tally then has no use for it
	}
	if r.history.storedBy(after) {
		packed.history.Outcomes = []amendment{{1, *r.history.outcomesAfter(after)}}
	}
	err := codec.appendRow(p)
	if len(p.data) >= packBytes {
		pk.close(p)
	}
	return err
}

func (pk *packer) close(p *pack) {
	pk.full, p.previous = append(pk.full, p), nil
	delete(pk.open, p.packKey)
}

// savePacks writes the full packs, and if asked the others too. The packer may be nil.
func (w *writer) savePacks(ctx context.Context, phase int, pk *packer, all bool) error {
	if pk == nil || !all && len(pk.full) == 0 {
		return nil
	}
	for _, p := range pk.open {
		if all {
			pk.close(p)
		}
	}
	full, segments, p := pk.full, int64(0), pack{}
	pk.full = nil
	columns := []column{
		{"experiment_id", &w.id}, {"phase", &phase}, {"batch", &w.batch}, {"of_turns", &p.isTurn}, {"segments", &segments},
		{"first_start", (*timestamp)(&p.started.from)}, {"last_start", (*timestamp)(&p.started.to)}, {"data", &p.data},
	}
	return copyInto(ctx, w.tx, "packs", columns, len(full), func(i int) { p, segments = *full[i], int64(full[i].segments) })
}

// completePacks makes the phase's packs hold what its final tallies are about to, or else marks them as unfit.
func (w *writer) completePacks(ctx context.Context, sums *segmentTallies) error {
	state := sums.state
	if state.Folded[finalRows] == 0 {
		if _, err := w.tx.Exec(ctx, `DELETE FROM packs WHERE experiment_id = $1 AND phase = $2 AND batch < $3`, w.id, state.phase, w.batch); err != nil {
			return err
		}
	}
	if state.PackLayout = 0; sums.packer != nil {
		state.PackLayout = packLayout
	}
	return w.savePacks(ctx, state.phase, sums.packer, true)
}

// trimPacks takes out of a phase's packs the rows from before its cutoff, which no filter may ask for.
func (w *writer) trimPacks(ctx context.Context, state *phaseState) error {
	const remove = `DELETE FROM packs WHERE experiment_id = $1 AND phase = $2 AND first_start < $3`
	if state.PackLayout != packLayout {
		_, err := w.tx.Exec(ctx, remove, w.id, state.phase, state.Cutoff)
		return err
	}
	rest, codecs := newPacker(), packCodecs{}
	err := eachPack(ctx, w.tx, func(p pack) error {
		return codecs.scan(&p, &arms.Filter{Since: state.Cutoff}, func(r *row) error { return rest.add(r, 0, state.segmentsOf(r.Tags)) })
	}, remove+` RETURNING of_turns, data`, w.id, state.phase, state.Cutoff)
	if err != nil {
		return err
	}
	return w.savePacks(ctx, state.phase, rest, true)
}
