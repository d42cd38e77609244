package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newRebuildCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rebuild EXPERIMENT",
		Short:   "Count an experiment's stored tallies again from its calls",
		Example: "  tailgate rebuild support-bot",
		Args:    takes("EXPERIMENT"),
	}
	connect := addServer(cmd, env)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := connect().Rebuild(cmd.Context(), args[0]); err != nil {
			return err
		}
		_, err := fmt.Fprintf(env.stdout, "%s: rebuilt\n", args[0])
		return err
	}
	return cmd
}
