package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/internal/client"
	"github.com/tailgate-ab/tailgate/internal/report"
)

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
	stored.addTo(cmd, "the latest, pooled with the steps of its ramp")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := liveReport(cmd.Context(), connect(), args[0], &stored, &view)
		if err != nil {
			return err
		}
		return env.writeReport(r, view.format)
	}
	return cmd
}

func liveReport(ctx context.Context, server *client.Client, experiment string, stored *storedFlags, view *reportFlags) (*report.Report, error) {
	query, err := stored.query(view)
	if err != nil {
		return nil, err
	}
	return server.Report(ctx, experiment, query)
}
