package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// checkOrigin has a cached tally read afresh if the database may have gone back in
// time. Batch numbers cannot show that, since later writes use them again. But a
// failover or a restore of files starts another Postgres, and the restore of a dump
// makes the tables anew.
func (e *cacheEntry) checkOrigin(ctx context.Context, tx pgx.Tx) error {
	var origin string
	err := tx.QueryRow(ctx, `SELECT concat(pg_postmaster_start_time(), pg_relation_filepath('heads'))`).Scan(&origin)
	if origin != e.origin {
		e.origin, e.loaded = origin, false
	}
	return err
}
