package store

import (
	"cmp"
	"context"

	"github.com/tailgate-ab/tailgate/arms"
)

// Rebuild makes an experiment's tallies and unit counts again from its calls and turns.
// Writes to the experiment wait meanwhile. It is refused once retention has
// removed calls, because the tallies are then all that is left of them.
func (s *Store) Rebuild(ctx context.Context, id int64) error {
	err := change(ctx, s.bulk, id, waitForLock, func(w *writer) error {
		if w.trimmed {
			return &Refusal{"retention has removed some of this experiment's calls, so a rebuild would lose them from its reports"}
		}
		// The transaction is idle while the calls are read over another connection.
		if _, err := w.tx.Exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = '1h'`); err != nil {
			return err
		}
		if _, err := w.tx.Exec(ctx, `DELETE FROM units WHERE experiment_id = $1`, id); err != nil {
			return err
		}
		phases, err := phasesWithCalls(ctx, w.tx, id)
		for _, phase := range phases {
			if err == nil {
				err = w.rebuild(ctx, s.reports, phase)
			}
		}
		return err
	})
	return failed("rebuild the tallies", err)
}

// rebuild reads the phase's calls from source, so that it can write units between them.
func (w *writer) rebuild(ctx context.Context, source querier, phase int) error {
	state, err := w.phaseState(ctx, phase)
	if err != nil {
		return err
	}
	state.Changed, state.Replaced, state.Rejoined, state.unfolded = w.batch, w.batch, w.batch, 0
	clear(state.Folded[:])
	for i := range state.Segments {
		state.Segments[i].Units, state.Segments[i].Crossovers = map[string]int64{}, 0
	}
	count := func(r *row) error {
		w.units.count(state, r, +1)
		return w.flushUnitsIfFull(ctx)
	}
	calls := selectCalls(w.id, &arms.Filter{Phase: phase})
	for _, class := range rowClasses {
		sums := state.newTallies(class)
		err := scanChanged(ctx, source, calls, class, 0, func(r *row) error {
			sums.add(r, 0)
			return cmp.Or(w.savePacks(ctx, phase, sums.packer, false), count(r))
		})
		if err == nil {
			err = w.saveTallies(ctx, sums, class)
		}
		if err != nil {
			return err
		}
	}
	return scanOpen(ctx, source, calls, 0, count)
}
