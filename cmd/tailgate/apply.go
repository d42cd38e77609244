package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/client"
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
	change := addChangeFlags(cmd, env)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := config.Load(args[0])
		if err != nil {
			return err
		}
		if len(file.Experiments) == 0 {
			return fmt.Errorf("%s has no experiments", args[0])
		}
		return change.put(cmd.Context(), file.Experiments, file.Locate)
	}
	return cmd
}

// change makes changes to a server's experiments, having said what they would do.
type change struct {
	env         *environment
	connect     func() *client.Client
	dryRun, yes bool
}

func addChangeFlags(cmd *cobra.Command, env *environment) *change {
	c := &change{env: env, connect: addServer(cmd, env)}
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "only print what would change")
	cmd.Flags().BoolVar(&c.yes, "yes", false, "at a terminal, do not ask before moving units between arms")
	return c
}

// put tries all the experiments first, so that a fault in one changes none.
func (c *change) put(ctx context.Context, experiments []arms.Experiment, locate func(int, error) error) error {
	server := c.connect()
	var tried []*arms.Saved
	var earlier []*arms.Experiment
	for i := range experiments {
		saved, err := server.Put(ctx, &experiments[i], true)
		if err == nil {
			err = saved.CheckBeside(earlier) // which the server does not have yet
		}
		if err != nil {
			return locate(i, err)
		}
		tried, earlier = append(tried, saved), append(earlier, &saved.Experiment)
	}
	if err := c.announceMoves(tried); err != nil {
		return err
	}
	for i, saved := range tried {
		if !c.dryRun {
			var err error
			if saved, err = server.Put(ctx, &experiments[i], false); err != nil {
				return locate(i, err)
			}
		}
		printChanges(c.env.stdout, saved, server.Server())
	}
	if c.dryRun {
		fmt.Fprintln(c.env.stderr, "This was a dry run: nothing has changed.")
	}
	return nil
}

// announceMoves also asks, if there is a person to ask and a unit would go from one arm to another.
func (c *change) announceMoves(tried []*arms.Saved) error {
	crosses := false
	for _, saved := range tried {
		for _, move := range saved.Moves {
			fmt.Fprintf(c.env.stdout, "%s: %s\n", saved.Name, phrase.Plain(phrase.Move(move)))
			crosses = crosses || move.To != ""
		}
	}
	if file, ok := c.env.stdin.(*os.File); !crosses || c.dryRun || c.yes || !ok || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	fmt.Fprint(c.env.stderr, "Go ahead? [y/N] ")
	var answer string
	if _, _ = fmt.Fscanln(c.env.stdin, &answer); !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		return errors.New("nothing has changed")
	}
	return nil
}

func printChanges(w io.Writer, saved *arms.Saved, server string) {
	switch {
	case saved.Created:
		fmt.Fprintf(w, "%s: created; its base URL is %s/x/%s\n", saved.Name, server, saved.AppName())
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
	if shared := saved.CopiesBesideUsers(); len(shared) > 0 && (saved.Created || len(saved.Changes) > 0) {
		fmt.Fprintf(w, "  Copies for %s go to the users' provider, and can slow them if it has one queue.\n", phrase.Plain(phrase.List(shared)))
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
