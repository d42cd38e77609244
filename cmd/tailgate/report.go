package main

import "github.com/spf13/cobra"

func newReportCommand(env *environment) *cobra.Command {
	var (
		view   reportFlags
		stored storedFlags
	)
	cmd := &cobra.Command{
		Use:   "report EXPERIMENT",
		Short: "Print the report of a live experiment",
		Example: `  tailgate report support-bot
  tailgate report support-bot --since 24h --by region
  tailgate report support-bot --format html > report.html`,
		Args: takes("EXPERIMENT"),
	}
	connect := addServer(cmd, env)
	view.addTo(cmd)
	stored.addTo(cmd, "the current one")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query, err := stored.query(&view)
		if err != nil {
			return err
		}
		r, err := connect().Report(cmd.Context(), args[0], query)
		if err != nil {
			return err
		}
		return env.writeReport(r, view.format)
	}
	return cmd
}
