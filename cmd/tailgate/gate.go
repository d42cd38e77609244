package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
)

const exitCodeHelp = `Exit codes:
  0  every rule is shown to hold
  1  a rule is shown to be broken
  2  bad usage or input, or no connection
  3  too little evidence either way, or no data
  4  the data cannot be trusted or is stale, or every arm has many errors`

func newGateCommand(env *environment) *cobra.Command {
	var (
		view   reportFlags
		stored storedFlags
		limits gateFlags
		only   []string
	)
	cmd := &cobra.Command{
		Use:   "gate EXPERIMENT",
		Short: "Hold a live experiment to rules, with the verdict as exit code",
		Long: `Hold a live experiment to rules, with the verdict as exit code.

With no rule, each arm's primary measure must be within the experiment's margin.
An arm also fails on any harm that the report shows: in time, unfinished calls,
cut-off or unanswered turns, or score. A rule on the same measure sets its own limit.
With --by, an arm fails too if it breaks a rule for any one value of the tag.

` + exitCodeHelp,
		Example: `  tailgate gate support-bot
  tailgate gate support-bot --rule 'ttft.p95 <= +10%' --rule 'total.p99 <= 8s' --format junit`,
		Args: takes("EXPERIMENT"),
	}
	connect := addServer(cmd, env)
	view.addTo(cmd, "junit")
	stored.addTo(cmd, "the latest, pooled with the steps of its ramp")
	limits.addTo(cmd)
	addArms(cmd, &only)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if at := slices.IndexFunc(limits.rules, func(r arms.Rule) bool { return r.Measure.Statistic == arms.Typical }); at >= 0 {
			return fmt.Errorf("rule %q needs paired data, as from replay: limit a percentile of a live experiment", limits.rules[at])
		}
		r, err := liveReport(cmd.Context(), connect(), args[0], &stored, &view)
		if err != nil {
			return err
		}
		var names []string
		for i := range r.Arms {
			names = append(names, r.Arms[i].Name)
		}
		options := limits.options()
		if options.Arms, err = chosenArms(only, names); err != nil {
			return err
		}
		return env.writeVerdict(r, gate.Evaluate(r, limits.rules, options), view.format)
	}
	return cmd
}

func addArms(cmd *cobra.Command, only *[]string) {
	cmd.Flags().StringArrayVar(only, "arm", nil, "judge only the arm of this `name`; may be repeated")
}

// chosenArms returns the arms that --arm names, once each and in the experiment's order.
func chosenArms(only, all []string) ([]string, error) {
	for _, name := range only {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("--arm: there is no arm %q: there are %q", name, all)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !slices.Contains(only, name) }), nil
}
