package main

import (
	"context"
	"fmt"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/internal/logfile"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

func newImportCommand(env *environment) *cobra.Command {
	var (
		flags fileFlags
		where []string
	)
	cmd := &cobra.Command{
		Use:   "import EXPERIMENT FILE...",
		Short: "Store the calls of latency logs on a server",
		Long: "Store the calls of latency logs on a server: all of them or none, and none twice.\n" +
			"A missing experiment is created.\n\n" + filesHelp,
		Example: `  tailgate import support-bot calls.jsonl
  tailgate import march log.csv.gz --time-unit s --tag customer_tier --weights control=90,concise=10`,
		Args: takes("EXPERIMENT", "FILE..."),
	}
	connect := addServer(cmd, env)
	flags.addTo(cmd)
	addWhere(cmd, &where)
	cmd.Flags().StringArrayVar(&flags.Tags, "tag", nil, "store this `COLUMN` as a tag; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := flags.options(env, where)
		if err != nil {
			return err
		}
		job, err := logfile.NewImport(cmd.Context(), connect(), args[0], options)
		if err != nil {
			return err
		}
		defer job.Close()
		return runImport(cmd.Context(), env, job, args[0], args[1:])
	}
	return cmd
}

func runImport(ctx context.Context, env *environment, job *logfile.Import, name string, files []string) error {
	bar := env.progress(-1, "calls read")
	account, err := job.Read(ctx, files, func(calls int) { _ = bar.Add(calls) })
	_ = bar.Close()
	if fmt.Fprint(env.stderr, account); err != nil {
		return fmt.Errorf("%w\nNothing was stored", err)
	}
	bar = env.progress(job.Bytes, "storing", progressbar.OptionShowBytes(true))
	added, created, err := job.Store(ctx, bar)
	if _ = bar.Exit(); err != nil { // Close would fill the bar, even after a failure
		return err
	}
	if created {
		fmt.Fprintf(env.stderr, "Created the experiment %s.\n", name)
	}
	result := fmt.Sprintf("Added %s to %s", phrase.Counted(added, "call"), name)
	if added < job.Calls {
		result += fmt.Sprintf("; it already had %s", phrase.Count(job.Calls-added))
	}
	_, err = fmt.Fprintln(env.stdout, result+".")
	return err
}
