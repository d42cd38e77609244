package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// History returns an experiment's changes, latest first: at most limit of them,
// and only those before a version unless that is 0.
func (s *Store) History(ctx context.Context, id int64, before, limit int) ([]arms.Event, error) {
	const query = `
		SELECT version, at, author, reason, changes FROM history
		WHERE experiment_id = $1 AND ($2::bigint = 0 OR version < $2) ORDER BY version DESC, at DESC LIMIT $3`
	rows, _ := s.control.Query(ctx, query, id, before, limit)
	events, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (arms.Event, error) {
		event, err := pgx.RowToStructByPos[arms.Event](row)
		event.At = event.At.UTC()
		return event, err
	})
	return events, failed("read the history", err)
}

// addVersion gives next its version and, unless it is the same as current, an entry in the history.
func addVersion(ctx context.Context, tx pgx.Tx, current, next *arms.Experiment, by arms.Author) error {
	changes, reason := []arms.Change{}, ""
	if current != nil {
		next.Version = current.Version
		if changes = append(current.Changes(next), current.Status.Changes(&next.Status)...); len(changes) == 0 {
			return nil
		}
	}
	if next.Version++; by == arms.ByGuardrail {
		reason = next.Reason
	}
	const query = `INSERT INTO history (experiment_id, version, author, reason, changes) VALUES ($1, $2, $3, $4, $5)`
	_, err := tx.Exec(ctx, query, next.ID, next.Version, by, reason, changes)
	return err
}
