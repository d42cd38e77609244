package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/internal/store"
)

func newShardCommand(env *environment) *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:     "shard",
		Short:   "Spread the tables over a Citus cluster, by experiment",
		Example: "  tailgate shard --database-url postgres://coordinator/tailgate",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if address = cmp.Or(address, env.getenv(databaseVariable)); address == "" {
				return usageError(cmd, errors.New("name the Citus coordinator with --database-url"))
			}
			db, err := store.Open(cmd.Context(), address)
			if err != nil {
				return err
			}
			defer db.Close()
			if err := db.Distribute(cmd.Context()); err != nil {
				return err
			}
			_, err = fmt.Fprintln(env.stdout, "The tables are sharded by experiment.")
			return err
		},
	}
	cmd.Flags().StringVar(&address, "database-url", "", "the coordinator's `URL` (default $"+databaseVariable+")")
	return cmd
}
