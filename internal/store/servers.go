package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Peer is what another server last said of itself.
type Peer struct {
	Silent time.Duration           // since then, by the database's clock
	Behind map[int64]time.Duration // the age of its oldest unstored record, for each experiment whose calls it was taking
}

// Heartbeat notes how far behind a server is, and returns the other servers. It
// forgets those that have been silent for too long.
func (s *Store) Heartbeat(ctx context.Context, server string, behind map[int64]time.Duration, tooLong time.Duration) ([]Peer, error) {
	const query = `
		WITH mine AS (
			INSERT INTO servers VALUES ($1, now(), $2) ON CONFLICT (id) DO UPDATE SET seen_at = now(), behind = excluded.behind),
		gone AS (
			DELETE FROM servers WHERE id IN (SELECT id FROM servers WHERE id <> $1 AND seen_at < now() - $3::interval FOR UPDATE SKIP LOCKED))
		SELECT now() - seen_at, behind FROM servers WHERE id <> $1 AND seen_at >= now() - $3::interval`
	rows, _ := s.control.Query(ctx, query, server, behind, tooLong)
	peers, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Peer])
	return peers, failed("write a heartbeat", err)
}

// Leave says that a server has stopped with all its records stored.
func (s *Store) Leave(ctx context.Context, server string) error {
	_, err := s.control.Exec(ctx, `DELETE FROM servers WHERE id = $1`, server)
	return failed("note the stop", err)
}

// WasDeleted tells an experiment that was deleted from one that this database never had.
func (s *Store) WasDeleted(ctx context.Context, id int64) (deleted bool, err error) {
	err = s.live.QueryRow(ctx, `SELECT EXISTS (SELECT FROM deleted_experiments WHERE id = $1)`, id).Scan(&deleted)
	return deleted, failed("look for a deleted experiment", err)
}

// Running returns the ids of the experiments that count calls.
func (s *Store) Running(ctx context.Context) ([]int64, error) {
	ids, err := collect[int64](ctx, s.live, `SELECT id FROM experiments WHERE definition->>'state' = 'running'`)
	return ids, failed("list the running experiments", err)
}
