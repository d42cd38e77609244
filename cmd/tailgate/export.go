package main

import "github.com/spf13/cobra"

func newExportCommand(env *environment) *cobra.Command {
	var (
		view   reportFlags
		stored storedFlags
	)
	cmd := &cobra.Command{
		Use:   "export EXPERIMENT",
		Short: "Write an experiment's calls to standard output",
		Example: `  tailgate export support-bot > calls.jsonl
  tailgate export support-bot --format csv --phase 2 --where region=eu > eu.csv`,
		Args: takes("EXPERIMENT"),
	}
	connect := addServer(cmd, env)
	addChoice(cmd, &view.format, "format", "how to write the calls", "jsonl", "csv")
	addWhere(cmd, &view.where)
	stored.addTo(cmd, "all")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query, err := stored.query(&view)
		if err != nil {
			return err
		}
		query.Set("format", view.format)
		return connect().Export(cmd.Context(), args[0], query, env.stdout)
	}
	return cmd
}
