package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

func newHistoryCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history EXPERIMENT",
		Short:   "Show what changed in an experiment, when, and who changed it",
		Example: "  tailgate history support-bot",
		Args:    takes("EXPERIMENT"),
	}
	connect := addServer(cmd, env)
	limit := cmd.Flags().Int("limit", 50, "how many of the latest changes to show, up to 1000")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		events, err := connect().History(cmd.Context(), args[0], *limit)
		if err == nil && len(events) == 0 {
			fmt.Fprintln(env.stderr, "No change has been recorded.")
		}
		for _, event := range events {
			printEvent(env.stdout, event)
		}
		return err
	}
	return cmd
}

func printEvent(w io.Writer, event arms.Event) {
	fmt.Fprintf(w, "version %d, %s UTC, by %s\n", event.Version, event.At.UTC().Format(time.DateTime), event.By)
	if len(event.Changes) == 0 {
		fmt.Fprintln(w, "  created")
	}
	for _, change := range event.Changes {
		from, to := excerpts(change.From, change.To)
		fmt.Fprintf(w, "  %s: %s -> %s\n", phrase.Plain(change.Field), from, to)
	}
	if event.Reason != "" {
		fmt.Fprintf(w, "  %s\n", phrase.Plain(event.Reason))
	}
}
