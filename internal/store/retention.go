package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

func retentionTask(now time.Time, retention time.Duration) task {
	// Calls go a little after their time, many at once, and not a few in every round.
	slack := min(retention/100, 10*time.Minute)
	return task{
		name: "remove old calls",
		due: `SELECT experiment_id FROM heads
			WHERE (SELECT min(started_at) FROM calls WHERE calls.experiment_id = heads.experiment_id AND started_at IS NOT NULL) < $1`,
		time: now.Add(-retention - slack),
		do: func(w *writer, ctx context.Context, t time.Time) (bool, error) {
			return w.removeOldest(ctx, t.Add(slack))
		},
	}
}

// removeOldest removes some of the calls that started before the cutoff, once
// the stored tallies hold them for good.
func (w *writer) removeOldest(ctx context.Context, cutoff time.Time) (more bool, err error) {
	rows, err := readRows(ctx, w.tx, `calls WHERE experiment_id = $1 AND started_at < $2 ORDER BY started_at LIMIT $3`, w.id, cutoff, pageRows)
	if err != nil || len(rows) == 0 {
		return false, err
	}
	folds := map[int]*segmentTallies{} // of the phases whose stored tallies lack any of the rows
	ids, hashes := make([]string, len(rows)), make([]int64, len(rows))
	for i, r := range rows {
		state, err := w.phaseState(ctx, r.Phase)
		if err != nil {
			return false, err
		}
		if folds[r.Phase] == nil && (r.provisional || r.batch > state.Folded[finalRows]) {
			folds[r.Phase] = state.newTallies(finalRows)
		}
		if r.provisional {
			w.makeFinal(r, folds[r.Phase])
		}
		state.Cutoff = later(state.Cutoff, r.StartedAt.Add(time.Microsecond))
		ids[i], hashes[i] = r.ID, hash(r.ID)
	}
	if err := w.finishTurns(ctx, rows[len(rows)-1].StartedAt, folds); err != nil {
		return false, err
	}
	// Lost rows go before the checkpoint, which folds those that are left, and final ones after it.
	if _, err := w.tx.Exec(ctx, `DELETE FROM calls`+byID+` AND ending = 'lost'`, w.id, ids); err != nil {
		return false, err
	}
	for _, f := range folds {
		if err := w.checkpoint(ctx, f); err != nil {
			return false, err
		}
	}
	for _, state := range w.states {
		if err := w.trimPacks(ctx, state); err != nil {
			return false, err
		}
	}
	w.trimmed = true
	var writes pgx.Batch
	writes.Queue(`DELETE FROM calls`+byID, w.id, ids)
	writes.Queue(`DELETE FROM turns`+startedBy, w.id, rows[len(rows)-1].StartedAt)
	writes.Queue(`INSERT INTO removed_calls SELECT $1::bigint, unnest($2::bigint[]) ON CONFLICT DO NOTHING`, w.id, hashes)
	return len(rows) == pageRows, w.send(ctx, &writes)
}

const startedBy = ` WHERE experiment_id = $1 AND started_at <= $2`

// finishTurns readies the turns that are about to lose a call for the final tallies, which will be all that is left of them.
func (w *writer) finishTurns(ctx context.Context, last time.Time, folds map[int]*segmentTallies) error {
	var turns []*row
	err := scanTurns(ctx, w.tx, func(r *row) error {
		turns = append(turns, r.clone())
		return nil
	}, `turns`+startedBy, w.id, last)
	if err != nil {
		return err
	}
	for _, r := range turns {
		state, err := w.phaseState(ctx, r.Phase)
		if err != nil {
			return err
		}
		unsettled := r.open() || r.provisional
		if folds[r.Phase] == nil && (unsettled || r.batch > state.Folded[finalRows]) {
			folds[r.Phase] = state.newTallies(finalRows)
		}
		if r.Ending == arms.Running {
			r.Ending = arms.Lost
		}
		if state.Cutoff = later(state.Cutoff, r.StartedAt.Add(time.Microsecond)); unsettled {
			w.makeFinal(r, folds[r.Phase])
		}
	}
	_, err = w.tx.Exec(ctx, `DELETE FROM turns`+startedBy+` AND (provisional OR open_until IS NOT NULL)`, w.id, last)
	return err
}

// makeFinal moves a lost call, or a turn that could still change, to the final tallies. Its unit's hold is never taken back.
func (w *writer) makeFinal(r *row, finals *segmentTallies) {
	finals.add(r, 0)
	state := finals.state
	state.Changed, state.Replaced, state.Folded[provisionalRows] = w.batch, w.batch, 0
}
