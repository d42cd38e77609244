package store

import (
	"context"
	"runtime"
	"sync"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// maxFolders is how many cores one report may use.
const maxFolders = 4

// packsFor selects the packs that may have the filter's rows, if they are the quickest way to those.
func (state *phaseState) packsFor(id int64, filter *arms.Filter) (packs selection, ok bool) {
	packs = selectCalls(id, &arms.Filter{Phase: state.phase})
	for tag, value := range filter.Tags {
		if state.byTag[tag][value] == 0 {
			return packs, false // a rare value's rows have an index
		}
	}
	packs = packs.and("segments & $%d = $%[1]d", int64(state.segmentsOf(filter.Tags)))
	if !filter.Since.IsZero() {
		packs = packs.and("last_start >= $%d", filter.Since)
	}
	if !filter.Until.IsZero() {
		packs = packs.and("(first_start < $%d OR first_start IS NULL)", filter.Until)
	}
	return packs, state.PackLayout == packLayout && state.Folded[finalRows] > 0
}

// eachPack visits the packs that a query returns.
func eachPack(ctx context.Context, db querier, visit func(pack) error, query string, args ...any) error {
	var p pack
	rows, _ := db.Query(ctx, query, args...)
	_, err := pgx.ForEachRow(rows, []any{&p.isTurn, &p.data}, func() error { return visit(p) })
	return err
}

// foldPacks fills an empty part from the selected packs.
func (c *cachedTally) foldPacks(ctx context.Context, tx pgx.Tx, packs selection, part *partialTally) error {
	query := `SELECT of_turns, data FROM packs` + packs.where
	if c.By != "" { // a copy of every value's tally for each core could take too much memory
		codecs, add := packCodecs{}, c.adder(part)
		return eachPack(ctx, tx, func(p pack) error { return codecs.scan(&p, &c.Filter, add) }, query, packs.args...)
	}
	var mu sync.Mutex
	whole, queue := new(valueTally), make(chan pack, maxFolders)
	part.byValue[""] = whole
	folders, stopped := errgroup.WithContext(ctx)
	for range min(runtime.GOMAXPROCS(0), maxFolders) {
		folders.Go(func() (err error) {
			own, codecs := new(valueTally), packCodecs{}
			for p := range queue {
				if err := codecs.scan(&p, &c.Filter, func(r *row) error { c.add(own, r, 0); return nil }); err != nil {
					return err
				}
				mu.Lock() // only units grow without bound, so they are handed over as they come
				whole.units.Merge(&own.units)
				own.units, err = tally.UnitCounter{}, c.holdMemory()
				if mu.Unlock(); err != nil {
					return err
				}
			}
			mu.Lock()
			defer mu.Unlock()
			whole.layers.Merge(&own.layers)
			return nil
		})
	}
	folders.Go(func() error {
		defer close(queue)
		return eachPack(stopped, tx, func(p pack) error {
			select {
			case queue <- p:
				return nil
			case <-stopped.Done():
				return stopped.Err()
			}
		}, query, packs.args...)
	})
	return folders.Wait()
}
