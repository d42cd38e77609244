package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// readExperiments returns the experiments that the rest of a query picks.
func readExperiments(ctx context.Context, db querier, rest string, args ...any) ([]*arms.Experiment, error) {
	const query = `SELECT id, definition, (SELECT started_at FROM phases WHERE experiment_id = id AND number = 1) FROM experiments `
	rows, _ := db.Query(ctx, query+rest, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*arms.Experiment, error) {
		var id int64
		var e arms.Experiment
		err := row.Scan(&id, &e, &e.CreatedAt)
		// The first release kept no versions.
		e.ID, e.Version, e.CreatedAt = id, max(e.Version, 1), e.CreatedAt.UTC()
		return &e, err
	})
}

// lockExperiment returns the experiment that a condition picks, or nil.
func lockExperiment(ctx context.Context, tx pgx.Tx, condition string, args ...any) (*arms.Experiment, error) {
	locked, err := readExperiments(ctx, tx, `WHERE `+condition+` FOR UPDATE`, args...)
	if len(locked) == 0 {
		return nil, err
	}
	return locked[0], err
}

// Phases returns an experiment's phases in order, each with its last set-up.
func (s *Store) Phases(ctx context.Context, id int64) ([]arms.Phase, error) {
	phases, err := readPhases(ctx, s.control, `WHERE experiment_id = $1`, id)
	if err == nil && len(phases) == 0 {
		err = ErrNotFound
	}
	return phases[id], failed("read the phases", err)
}

func readPhases(ctx context.Context, db querier, condition string, args ...any) (map[int64][]arms.Phase, error) {
	rows, _ := db.Query(ctx, `SELECT experiment_id, number, started_at, definition FROM phases `+condition+` ORDER BY number`, args...)
	defer rows.Close()
	phases := map[int64][]arms.Phase{}
	for rows.Next() {
		var id int64
		var phase arms.Phase
		if err := rows.Scan(&id, &phase.Number, &phase.StartedAt, &phase.Experiment); err != nil {
			return nil, err
		}
		phase.StartedAt, phase.Experiment.ID = phase.StartedAt.UTC(), id
		phases[id] = append(phases[id], phase)
	}
	return phases, rows.Err()
}

// Stored is what a change to one experiment is based on.
type Stored struct {
	Current *arms.Experiment // nil if the name is free
	Others  []*arms.Experiment
	// DeletedVersion is the last version of a deleted experiment of that name, or 0.
	DeletedVersion int
}

// saving begins a transaction that has all experiments to itself, so that it can
// check one against the others. A frozen server loses the lock soon.
var saving = pgx.TxOptions{BeginQuery: writing.BeginQuery +
	`; SET LOCAL idle_in_transaction_session_timeout = '5s'; SELECT pg_advisory_xact_lock(hashtext('tailgate_experiments'))`}

// Save stores what edit makes of the named experiment, while no one else can
// change any. It sets the result's ID, phase and version, and adds to its history.
// An error from edit comes back as it is.
func (s *Store) Save(ctx context.Context, name string, by arms.Author, edit func(Stored) (*arms.Experiment, error)) (*arms.Experiment, error) {
	var saved arms.Experiment
	var declined error
	err := pgx.BeginTxFunc(ctx, s.control, saving, func(tx pgx.Tx) error {
		stored, err := readStored(ctx, tx, name)
		if err != nil {
			return err
		}
		var next *arms.Experiment
		if next, declined = edit(stored); declined != nil {
			return declined
		}
		saved = *next
		saved.Name = name
		if err := assignIDAndPhase(ctx, tx, &saved, stored); err != nil {
			return err
		}
		if err := addVersion(ctx, tx, stored.Current, &saved, by); err != nil {
			return err
		}
		if err := keepApps(ctx, tx, stored.Current, &saved); err != nil {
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

func readStored(ctx context.Context, tx pgx.Tx, name string) (stored Stored, err error) {
	if stored.Current, err = lockExperiment(ctx, tx, `name = $1`, name); err != nil {
		return stored, err
	}
	if stored.Others, err = readExperiments(ctx, tx, `WHERE name <> $1 ORDER BY name`, name); err != nil {
		return stored, err
	}
	err = tx.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM deleted_experiments WHERE name = $1`, name).Scan(&stored.DeletedVersion)
	return stored, err
}

func assignIDAndPhase(ctx context.Context, tx pgx.Tx, next *arms.Experiment, stored Stored) error {
	current := stored.Current
	if current == nil {
		next.ID, next.Phase, next.Version = 1+rand.Int64N(math.MaxInt64), 1, stored.DeletedVersion
		_, err := tx.Exec(ctx, `INSERT INTO heads (experiment_id) VALUES ($1)`, next.ID)
		if err == nil {
			err = tx.QueryRow(ctx, `SELECT now()`).Scan(&next.CreatedAt) // as its first phase will have
		}
		next.CreatedAt = next.CreatedAt.UTC()
		return err
	}
	next.ID, next.Phase, next.CreatedAt = current.ID, current.Phase, current.CreatedAt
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

// keepApps notes the providers behind the experiments' base URLs, whose calls must still
// pass when the experiments have moved or gone.
func keepApps(ctx context.Context, tx pgx.Tx, experiments ...*arms.Experiment) error {
	const query = `INSERT INTO apps SELECT DISTINCT unnest($1::text[]), $2::text ON CONFLICT (name) DO UPDATE SET provider = excluded.provider`
	for _, e := range experiments {
		if e != nil && e.Provider != "" {
			if _, err := tx.Exec(ctx, query, []string{e.AppName(), e.Name}, e.Provider); err != nil {
				return err
			}
		}
	}
	return nil
}

// reachPhase adds phases with the present set-up until the experiment has that one.
func reachPhase(ctx context.Context, tx pgx.Tx, id int64, phase int) error {
	current, err := lockExperiment(ctx, tx, `id = $1`, id)
	if current == nil || current.Phase >= phase {
		return err
	}
	next := *current
	next.Phase = phase
	err = addVersion(ctx, tx, current, &next, arms.ByImport)
	for next.Phase = current.Phase + 1; err == nil && next.Phase <= phase; next.Phase++ {
		err = putExperiment(ctx, tx, &next)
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

// Delete removes an experiment and all that is stored about it, unless check
// objects to it as it stands. An error from check comes back as it is.
func (s *Store) Delete(ctx context.Context, name string, check func(*arms.Experiment) error) error {
	var id int64
	if err := s.control.QueryRow(ctx, `SELECT id FROM experiments WHERE name = $1`, name).Scan(&id); err != nil {
		return failed("delete the experiment", found(err))
	}
	var declined error
	err := change(ctx, s.bulk, id, waitForLock, func(w *writer) error {
		var deletes pgx.Batch
		for _, table := range shardedTables {
			query := `DELETE FROM ` + table + ` WHERE experiment_id = $1`
			if table == "calls" || table == "turns" { // in two halves, each of which has an index
				deletes.Queue(query+` AND provisional`, id)
				query += ` AND NOT provisional`
			}
			deletes.Queue(query, id)
		}
		if err := w.send(ctx, &deletes); err != nil {
			return err
		}
		if err := w.forgetUnmatched(ctx); err != nil {
			return err
		}
		// Only now, so that no other change waits while the calls go.
		last, err := lockExperiment(ctx, w.tx, `id = $1`, id)
		if last == nil {
			return cmp.Or(err, ErrNotFound)
		}
		if declined = check(last); declined != nil {
			return declined
		}
		const query = `
			WITH phases AS (DELETE FROM phases WHERE experiment_id = $1), history AS (DELETE FROM history WHERE experiment_id = $1),
				experiment AS (DELETE FROM experiments WHERE id = $1)
			INSERT INTO deleted_experiments (id, version, name) VALUES ($1, $2, $3)`
		_, err = w.tx.Exec(ctx, query, id, last.Version, name)
		return cmp.Or(err, keepApps(ctx, w.tx, last))
	})
	return cmp.Or(declined, failed("delete the experiment", err))
}
