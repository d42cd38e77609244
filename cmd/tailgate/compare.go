package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/logfile"
	"github.com/tailgate-ab/tailgate/internal/report"
)

type compareFlags struct {
	files  fileFlags
	view   reportFlags
	stored storedFlags
	gate   gateFlags
}

func newCompareCommand(env *environment) *cobra.Command {
	var f compareFlags
	cmd := &cobra.Command{
		Use:   "compare FILE...",
		Short: "Compare the arms in latency logs, with no server",
		Long:  "Compare the arms in latency logs, with no server. With a --rule, the exit code is the verdict.\n\n" + filesHelp,
		Example: `  tailgate compare calls.csv
  tailgate compare before.jsonl after.jsonl --rule 'ttft.p95 <= +10%'
  tailgate compare log.csv --column arm=prompt_id --column total=latency:s --by region`,
		Args: takes("FILE..."),
		RunE: func(cmd *cobra.Command, files []string) error { return f.run(cmd.Context(), env, files) },
	}
	f.files.addTo(cmd)
	f.view.addTo(cmd, "junit")
	f.stored.addTo(cmd, "the last in the files")
	f.gate.addTo(cmd)
	return cmd
}

func (f *compareFlags) run(ctx context.Context, env *environment, files []string) error {
	if f.view.format == "junit" && f.gate.rules == nil {
		return errors.New("--format junit needs a --rule")
	}
	in, err := f.input(ctx, env, files)
	if err != nil {
		return err
	}
	r := report.Build(in)
	if f.gate.rules != nil {
		return env.writeVerdict(r, gate.Evaluate(r, f.gate.rules, f.gate.options()), f.view.format)
	}
	if len(in.Tally.Arms) == 0 {
		return errors.New("there are no calls to compare")
	}
	return env.writeReport(r, f.view.format)
}

// input reads the flags as a server reads the same ones.
func (f *compareFlags) input(ctx context.Context, env *environment, files []string) (report.Input, error) {
	query, err := live.ParseQuery(url.Values{
		"phase": {f.stored.phase}, "since": {f.stored.since}, "until": {f.stored.until}, "source": {f.stored.source},
		"by": {f.view.by}, "per": {f.view.per}, "primary": {f.view.primary.String()},
	})
	if err != nil {
		return report.Input{}, fmt.Errorf("--%w", err)
	}
	if query.Filter.Phase < 0 {
		return report.Input{}, errors.New("--phase: a comparison covers one phase, since arms or shares differ between phases")
	}
	options, err := f.files.options(env, f.view.where)
	if err != nil {
		return report.Input{}, err
	}
	in, account, err := logfile.Compare(ctx, files, options, query.Filter, query.By)
	if fmt.Fprint(env.stderr, account); err == nil {
		in.Per = query.Per
		in.Experiment.Primary, in.Experiment.Margin = f.view.primary, cmp.Or(f.view.margin, in.Experiment.Margin)
	}
	return in, err
}
