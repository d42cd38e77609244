package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newDeleteCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete EXPERIMENT --yes",
		Short:   "Remove an experiment and all its calls",
		Example: "  tailgate delete support-bot --yes",
		Args:    takes("EXPERIMENT"),
	}
	connect := addServer(cmd, env)
	sure := cmd.Flags().Bool("yes", false, "confirm that the calls are to go")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*sure {
			return fmt.Errorf("this removes every call of %q for good, and stops applying its arms, even a finished one's winner: add --yes to go ahead", args[0])
		}
		if err := connect().Delete(cmd.Context(), args[0]); err != nil {
			return err
		}
		_, err := fmt.Fprintf(env.stdout, "%s: deleted\n", args[0])
		return err
	}
	return cmd
}
