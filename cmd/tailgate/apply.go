package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

func newApplyCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Create or update a running server's experiments from a file",
		Long: `Create or update a running server's experiments from a file, and print what changed.

An experiment keeps its state, so this never undoes a pause. Providers, alerts and
retention are not sent: a server reads those from its own file when it starts.`,
		Example: "  tailgate apply tailgate.yaml\n  tailgate apply tailgate.yaml --dry-run",
		Args:    takes("FILE"),
	}
	connect := addServer(cmd, env)
	dryRun := cmd.Flags().Bool("dry-run", false, "only print what would change")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := config.Load(args[0])
		if err != nil {
			return err
		}
		if len(file.Experiments) == 0 {
			return fmt.Errorf("%s has no experiments", args[0])
		}
		server := connect()
		// A dry run comes first, so that a fault in one experiment changes none.
		for _, dry := range slices.Compact([]bool{true, *dryRun}) {
			for i := range file.Experiments {
				saved, err := server.Put(cmd.Context(), &file.Experiments[i], dry)
				if err != nil {
					return file.Locate(i, err)
				}
				if dry == *dryRun {
					printChanges(env.stdout, saved, server.Server())
				}
			}
		}
		if *dryRun {
			fmt.Fprintln(env.stderr, "This was a dry run: nothing has changed.")
		}
		return nil
	}
	return cmd
}

func printChanges(w io.Writer, saved *arms.Saved, server string) {
	switch {
	case saved.Created:
		fmt.Fprintf(w, "%s: created; its base URL is %s/x/%s\n", saved.Name, server, saved.Name)
	case len(saved.Changes) == 0:
		fmt.Fprintf(w, "%s: unchanged\n", saved.Name)
	case slices.ContainsFunc(saved.Changes, func(c arms.Change) bool { return c.NewPhase }):
		fmt.Fprintf(w, "%s: updated; phase %d starts\n", saved.Name, saved.Phase)
	default:
		fmt.Fprintf(w, "%s: updated; still in phase %d\n", saved.Name, saved.Phase)
	}
	for _, change := range saved.Changes {
		from, to := excerpts(change.From, change.To)
		fmt.Fprintf(w, "  %s: %s -> %s\n", phrase.Plain(change.Field), from, to)
	}
	if saved.State != arms.StateRunning {
		fmt.Fprintf(w, "  It is still %s; 'tailgate resume %s' runs it again.\n", saved.State, saved.Name)
	}
}

// excerpts shortens two long values to the place where they begin to differ.
func excerpts(from, to string) (string, string) {
	const width, lead = 60, 15
	a, b := []rune(from), []rune(to)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	cut := func(text []rune) string {
		if max(len(a), len(b)) > width && same > lead {
			text = append([]rune("…"), text[same-lead:]...)
		}
		if len(text) > width {
			text = append(text[:width:width], '…')
		}
		return cmp.Or(phrase.Plain(string(text)), "(not set)")
	}
	return cut(a), cut(b)
}
