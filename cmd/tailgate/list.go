package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
)

func newListCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List a server's experiments, and who gets which arm",
		Example: "  tailgate list",
		Args:    takes(),
	}
	connect := addServer(cmd, env)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		experiments, err := connect().Experiments(cmd.Context())
		if err != nil {
			return err
		}
		table := render.NewTable("llrll", "experiment", "state", "phase", "traffic", "app")
		var reasons []string
		for i := range experiments {
			experiment := &experiments[i]
			table.Add(experiment.Name, string(experiment.State), strconv.Itoa(experiment.Phase), phrase.Traffic(experiment), experiment.AppName())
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

var traffic = phrase.Traffic
