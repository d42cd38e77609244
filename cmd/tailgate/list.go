package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
)

func newListCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List a server's experiments, what to do with each, and who gets which arm",
		Example: "  tailgate list",
		Args:    takes(),
	}
	connect := addServer(cmd, env)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		server := connect()
		experiments, err := server.Experiments(cmd.Context())
		if err != nil {
			return err
		}
		table := render.NewTable("llrl", "experiment", "state", "phase", "decision", "traffic", "app")
		var reasons []string
		for i := range experiments {
			experiment := &experiments[i]
			decision := phrase.Absent
			if experiment.State == arms.StateFinished {
				decision = "chose " + experiment.Winner
			} else if r, err := server.Report(cmd.Context(), experiment.Name, nil); err != nil {
				reasons = append(reasons, fmt.Sprintf("%s has no report: %v.", experiment.Name, err))
			} else if decision = r.Decision.Label(); len(r.Ranking) > 0 && r.Decision != report.DecisionBroken {
				decision += ": " + r.Ranking[0]
			}
			table.Add(experiment.Name, string(experiment.State), strconv.Itoa(experiment.Phase), decision, phrase.Traffic(experiment), experiment.AppName())
			if experiment.Reason != "" {
				reasons = append(reasons, fmt.Sprintf("A guardrail paused %s. %s", experiment.Name, experiment.Reason))
			}
		}
		doc := render.NewText()
		doc.Table(table)
		doc.List(reasons...)
		_, err = doc.WriteTo(env.stdout)
		return err
	}
	return cmd
}
