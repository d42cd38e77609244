package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// Experiments returns every experiment, by name.
func (s *Store) Experiments(ctx context.Context) ([]arms.Experiment, error) {
	rows, _ := s.live.Query(ctx, `SELECT id, definition FROM experiments ORDER BY name`)
	experiments, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (arms.Experiment, error) {
		return scanExperiment(row)
	})
	return experiments, failed("read the experiments", err)
}

func scanExperiment(row pgx.Row) (arms.Experiment, error) {
	var id int64
	var experiment arms.Experiment
	err := row.Scan(&id, &experiment)
	experiment.ID = id
	return experiment, err
}

// Phases returns an experiment's phases in order, each with its last set-up.
func (s *Store) Phases(ctx context.Context, id int64) ([]arms.Phase, error) {
	rows, _ := s.live.Query(ctx, `SELECT number, started_at, definition FROM phases WHERE experiment_id = $1 ORDER BY number`, id)
	phases, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (phase arms.Phase, err error) {
		err = row.Scan(&phase.Number, &phase.StartedAt, &phase.Experiment)
		phase.StartedAt, phase.Experiment.ID = phase.StartedAt.UTC(), id
		return phase, err
	})
	if err == nil && len(phases) == 0 {
		err = ErrNotFound
	}
	return phases, failed("read the phases", err)
}

// Revision returns a text that changes whenever any experiment does.
func (s *Store) Revision(ctx context.Context) (string, error) {
	var revision string
	err := s.live.QueryRow(ctx, `SELECT coalesce(sum(revision), 0)::text FROM experiments`).Scan(&revision)
	return revision, failed("check for changed experiments", err)
}

// Save stores what edit makes of the named experiment, which is nil if it is
// new and which no one else can change meanwhile. It sets the result's ID and
// Phase. An error from edit comes back as it is.
func (s *Store) Save(ctx context.Context, name string, edit func(current *arms.Experiment) (*arms.Experiment, error)) (*arms.Experiment, error) {
	var saved arms.Experiment
	var declined error
	err := pgx.BeginTxFunc(ctx, s.live, writing, func(tx pgx.Tx) error {
		current, err := lockName(ctx, tx, name)
		if err != nil {
			return err
		}
		var next *arms.Experiment
		if next, declined = edit(current); declined != nil {
			return declined
		}
		saved = *next
		saved.Name = name
		if err := assignIDAndPhase(ctx, tx, &saved, current); err != nil {
			return err
		}
		return putExperiment(ctx, tx, &saved)
	})
	switch {
	case declined != nil:
		return nil, declined
	case err != nil:
		return nil, failed("save the experiment", err)
	}
	return &saved, nil
}

// lockName returns the experiment of that name, or nil. A new one has no row to lock yet.
func lockName(ctx context.Context, tx pgx.Tx, name string) (*arms.Experiment, error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, hash("experiment "+name)); err != nil {
		return nil, err
	}
	current, err := scanExperiment(tx.QueryRow(ctx, `SELECT id, definition FROM experiments WHERE name = $1 FOR UPDATE`, name))
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return &current, err
}

// assignIDAndPhase gives next its ID and phase.
func assignIDAndPhase(ctx context.Context, tx pgx.Tx, next, current *arms.Experiment) error {
	if current == nil {
		next.ID, next.Phase = 1+rand.Int64N(math.MaxInt64), 1
		_, err := tx.Exec(ctx, `INSERT INTO heads (experiment_id) VALUES ($1)`, next.ID)
		return err
	}
	next.ID, next.Phase = current.ID, current.Phase
	if current.StartsPhase(next) {
		next.Phase++
	}
	if next.Phase > arms.MaxPhases {
		return &Refusal{fmt.Sprintf("%s has reached the limit of %d phases: make the change in a new experiment", next.Name, arms.MaxPhases)}
	}
	return nil
}

func putExperiment(ctx context.Context, tx pgx.Tx, experiment *arms.Experiment) error {
	const query = `
		WITH phase AS (
			INSERT INTO phases (experiment_id, number, definition) VALUES ($1, $2, $3)
			ON CONFLICT (experiment_id, number) DO UPDATE SET definition = excluded.definition)
		INSERT INTO experiments (id, definition, name, revision) VALUES ($1, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET definition = excluded.definition, revision = excluded.revision`
	_, err := tx.Exec(ctx, query, experiment.ID, experiment.Phase, experiment, experiment.Name, rand.Int64())
	return err
}

// reachPhase adds phases with the present set-up until the experiment has that one.
func reachPhase(ctx context.Context, tx pgx.Tx, id int64, phase int) error {
	experiment, err := scanExperiment(tx.QueryRow(ctx, `SELECT id, definition FROM experiments WHERE id = $1 FOR UPDATE`, id))
	for err == nil && experiment.Phase < phase {
		experiment.Phase++
		err = putExperiment(ctx, tx, &experiment)
	}
	return err
}

func currentPhase(ctx context.Context, db querier, id int64) (phase int, err error) {
	err = db.QueryRow(ctx, `SELECT number FROM phases WHERE experiment_id = $1 ORDER BY number DESC LIMIT 1`, id).Scan(&phase)
	return phase, found(err)
}

// found turns a missing row into ErrNotFound.
func found(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// Delete removes an experiment and all that is stored about it.
func (s *Store) Delete(ctx context.Context, name string) error {
	var id int64
	if err := s.live.QueryRow(ctx, `SELECT id FROM experiments WHERE name = $1`, name).Scan(&id); err != nil {
		return failed("delete the experiment", found(err))
	}
	err := change(ctx, s.bulk, id, waitForLock, func(w *writer) error {
		var deletes pgx.Batch
		for _, table := range shardedTables {
			query := `DELETE FROM ` + table + ` WHERE experiment_id = $1`
			if table == "calls" { // in two halves, each of which has an index
				deletes.Queue(query+` AND provisional`, id)
				query += ` AND NOT provisional`
			}
			deletes.Queue(query, id)
		}
		deletes.Queue(`DELETE FROM experiments WHERE id = $1`, id)
		deletes.Queue(`DELETE FROM phases WHERE experiment_id = $1`, id)
		return w.tx.SendBatch(ctx, &deletes).Close()
	})
	return failed("delete the experiment", err)
}
