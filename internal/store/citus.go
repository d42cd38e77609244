package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// shardedTables hold what grows with an experiment's calls. The experiments and
// their phases are small, and stay on a Citus coordinator.
var shardedTables = []string{
	"heads", "calls", "open_calls", "turns", "waiting_outcomes", "removed_calls", "units", "ledgers", "tallies", "packs", "drops", "alerts",
}

// Distribute spreads the tables over the workers of a Citus cluster, each
// experiment on one worker. It moves the rows that are there already, holding up
// writes meanwhile. Running it again changes nothing.
func (s *Store) Distribute(ctx context.Context) error {
	err := pgx.BeginFunc(ctx, s.bulk, func(tx pgx.Tx) error {
		var installed bool
		if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')`).Scan(&installed); err != nil {
			return err
		}
		if !installed {
			return &Refusal{"this database has no Citus extension: run CREATE EXTENSION citus on the coordinator and each worker, and add the workers"}
		}
		// One table after another over the same connections, as one transaction requires.
		if _, err := tx.Exec(ctx, `SET LOCAL citus.multi_shard_modify_mode = 'sequential'`); err != nil {
			return err
		}
		together := "none"
		for _, table := range shardedTables {
			if err := distribute(ctx, tx, table, together); err != nil {
				return err
			}
			together = shardedTables[0]
		}
		return nil
	})
	return failed("distribute the tables", err)
}

func distribute(ctx context.Context, tx pgx.Tx, table, colocateWith string) error {
	const query = `
		SELECT create_distributed_table($1::text::regclass, 'experiment_id', colocate_with => $2)
		WHERE NOT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = $1::text::regclass AND partmethod = 'h')`
	result, err := tx.Exec(ctx, query, table, colocateWith)
	if err != nil || result.RowsAffected() == 0 {
		return err
	}
	_, err = tx.Exec(ctx, `SELECT truncate_local_data_after_distributing_table($1::text::regclass)`, table)
	return err
}
