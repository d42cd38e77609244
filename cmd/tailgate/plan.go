package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/client"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

type planFlags struct {
	compareFlags
	change, share arms.Percent
}

func newPlanCommand(env *environment) *cobra.Command {
	f := planFlags{change: 0.1}
	cmd := &cobra.Command{
		Use:   "plan EXPERIMENT|FILE...",
		Short: "Say how many calls and days it takes to show a change",
		Long:  "Say how many calls and days it takes to show a change, at a split and as a shadow. One arm's calls are enough.\n\n" + filesHelp,
		Example: `  tailgate plan last-week.csv --change 10% --share 5%
  tailgate plan support-bot --primary total.p50`,
		Args: takes("EXPERIMENT or FILE..."),
	}
	connect := addServer(cmd, env)
	f.files.addTo(cmd)
	f.stored.addTo(cmd, "as in a report")
	addWhere(cmd, &f.view.where)
	addChoice(cmd, &f.view.format, "format", "how to write the result", "text", "json")
	flags := cmd.Flags()
	flags.Func("primary", "the `measure` to plan for, like total.p50", func(text string) error { return f.view.primary.UnmarshalText([]byte(text)) })
	flags.Func("change", "the smallest `change` worth showing (default 10%)", func(text string) error { return f.change.UnmarshalText([]byte(text)) })
	flags.Func("share", "each variant's `share` of the traffic, like 5% (default today's, or an even split)", func(text string) error { return f.share.UnmarshalText([]byte(text)) })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := f.report(cmd.Context(), env, connect(), args)
		if err != nil {
			return err
		}
		return f.write(env, r)
	}
	return cmd
}

// report takes a lone argument for an experiment, unless it is a file or looks like one.
func (f *planFlags) report(ctx context.Context, env *environment, server *client.Client, args []string) (*report.Report, error) {
	if info, err := os.Stat(args[0]); (err != nil || info.IsDir()) && len(args) == 1 && args[0] != "-" && !strings.ContainsAny(args[0], `./\=`) {
		return liveReport(ctx, server, args[0], &f.stored, &f.view)
	}
	f.files.OneArm = true
	in, err := f.input(ctx, env, args)
	if err != nil {
		return nil, err
	}
	return report.Build(in), nil
}

func (f *planFlags) write(env *environment, r *report.Report) error {
	if variants := max(len(r.Comparisons), 1); float64(f.share)*float64(variants) >= 1 {
		return fmt.Errorf("--share %s for %s leaves the control no traffic", f.share, phrase.Counted(int64(variants), "variant"))
	}
	plan := r.Plan(float64(f.change), float64(f.share))
	switch {
	case !slices.ContainsFunc(r.Arms, func(arm report.ArmSummary) bool { return arm.Calls > 0 }):
		return errors.New("there are no calls to plan from: send some first, to one arm or as a shadow, or give a log of today's calls")
	case plan == nil:
		return fmt.Errorf("the calls do not show how much %s varies: there are too few calls or units, too many do not finish, or their times are tied. Give more, or a lower percentile with --primary",
			phrase.MeasureLabel(r.Primary))
	case plan.Designs == nil:
		return errors.New(plan.Text)
	case f.view.format == "json":
		return json.NewEncoder(env.stdout).Encode(plan)
	}
	fmt.Fprintf(env.stdout, "Four experiments in five show a change of %s in %s by:\n\n", f.change, phrase.MeasureLabel(r.Primary))
	table := tabwriter.NewWriter(env.stdout, 0, 0, 3, ' ', 0)
	for _, d := range plan.Designs {
		fmt.Fprintf(table, "  %s\t%s %ss\t%s\n", d.Label(), phrase.Roughly(d.Calls), r.Noun(), phrase.Optional(d.Days, phrase.Days))
	}
	return table.Flush()
}
