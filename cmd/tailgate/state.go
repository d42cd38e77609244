package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

func newPauseCommand(env *environment) *cobra.Command {
	return newStateCommand(env, arms.StatePaused, &cobra.Command{
		Use: "pause EXPERIMENT", Short: "Give everyone the control arm, and stop counting calls",
		Example: "  tailgate pause support-bot",
	})
}

func newResumeCommand(env *environment) *cobra.Command {
	return newStateCommand(env, arms.StateRunning, &cobra.Command{
		Use: "resume EXPERIMENT", Short: "Split traffic again after a pause or a finish",
		Example: "  tailgate resume support-bot",
	})
}

func newFinishCommand(env *environment) *cobra.Command {
	cmd := newStateCommand(env, arms.StateFinished, &cobra.Command{
		Use: "finish EXPERIMENT --winner ARM", Short: "Give everyone the winning arm",
		Example: "  tailgate finish support-bot --winner concise",
	})
	cmd.Flags().String("winner", "", "the `arm` that everyone gets")
	_ = cmd.MarkFlagRequired("winner")
	return cmd
}

func newStateCommand(env *environment, state arms.State, cmd *cobra.Command) *cobra.Command {
	connect := addServer(cmd, env)
	cmd.Args = takes("EXPERIMENT")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		winner, _ := cmd.Flags().GetString("winner") // only finish has one
		saved, err := connect().SetState(cmd.Context(), args[0], state, winner)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(env.stdout, "%s is %s: %s\n", saved.Name, saved.State, phrase.Traffic(&saved.Experiment))
		if saved.Unstored {
			fmt.Fprintln(env.stderr, "Postgres cannot store this now, so it holds only on the server that was asked, which will store it later. Until then, pause it on each other server too.")
		}
		return err
	}
	return cmd
}
