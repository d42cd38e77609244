package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

func newRampCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ramp EXPERIMENT SHARE",
		Short: "Set the share of units that take part",
		Long: `Set the experiment's traffic: the share of matching units that take part.

The others get the control and are not counted. Raising it moves nobody between arms.`,
		Example: "  tailgate ramp support-bot 10% --shadow=false\n  tailgate ramp support-bot 50%",
		Args:    takes("EXPERIMENT", "SHARE"),
	}
	change := addChangeFlags(cmd, env)
	shadow := cmd.Flags().Bool("shadow", false, "turn the shadow on, or with =false off, in the same step")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var traffic arms.Share
		if err := traffic.UnmarshalText([]byte(args[1])); err != nil {
			return err
		}
		return change.edit(cmd.Context(), args[0], func(e *arms.Experiment) error {
			if e.Traffic = &traffic; cmd.Flags().Changed("shadow") {
				e.Shadow = *shadow
			}
			return nil
		})
	}
	return cmd
}

func newWeightsCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "weights EXPERIMENT ARM=WEIGHT,...",
		Short: "Set how the units are split between the arms",
		Long: `Set how the units that take part are split between the arms. Weights are relative.

This moves units between arms, and says how many first. To give an experiment more
units without moving any, use ramp.`,
		Example: "  tailgate weights support-bot control=1,concise=1",
		Args:    takes("EXPERIMENT", "ARM=WEIGHT..."),
	}
	change := addChangeFlags(cmd, env)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return change.edit(cmd.Context(), args[0], func(e *arms.Experiment) error { return setWeights(e, strings.Join(args[1:], ",")) })
	}
	return cmd
}

// edit changes one experiment, unless someone else does between the read and the write.
func (c *change) edit(ctx context.Context, name string, edit func(*arms.Experiment) error) error {
	experiment, err := c.connect().Experiment(ctx, name)
	if err != nil {
		return err
	}
	if err := edit(experiment); err != nil {
		return err
	}
	if err := c.put(ctx, []arms.Experiment{*experiment}, func(_ int, err error) error { return err }); err != nil || c.dryRun {
		return err
	}
	_, err = fmt.Fprintf(c.env.stdout, "  Now %s.\n", phrase.Plain(phrase.Traffic(experiment)))
	return err
}

// setWeights wants every arm named, since a relative weight means nothing alone.
func setWeights(e *arms.Experiment, list string) error {
	weights, err := parseWeights(list)
	if err != nil {
		return err
	}
	missing := e.ArmNames()
	for _, given := range weights {
		switch {
		case e.Arm(given.Name) == nil:
			return fmt.Errorf("%q is not one of the arms of %s: %s", given.Name, e.Name, phrase.List(e.ArmNames()))
		case !slices.Contains(missing, given.Name):
			return fmt.Errorf("%q is given two weights", given.Name)
		}
		e.Arm(given.Name).Weight, missing = given.Weight, slices.DeleteFunc(missing, func(name string) bool { return name == given.Name })
	}
	if len(missing) > 0 {
		return fmt.Errorf("there is no weight for %s: give every arm one, like %s=1", phrase.List(missing), strings.Join(e.ArmNames(), "=1,"))
	}
	return nil
}

// parseWeights reads a list like a=50,b=50.
func parseWeights(list string) (weights []arms.Arm, err error) {
	name := ""
	for item := range strings.SplitSeq(list, ",") {
		at := strings.LastIndex(item, "=")
		if at < 0 { // an arm's name may hold a comma
			name = strings.TrimLeft(name+item+",", ", ")
			continue
		}
		name = strings.TrimSpace(name + item[:at])
		weight, err := strconv.ParseFloat(strings.Trim(item[at+1:], " %"), 64)
		if err != nil || !(weight >= 0 && weight <= 1e9) {
			return nil, fmt.Errorf("the weight of %q must be a number from 0 to 1e9, not %q", name, item[at+1:])
		}
		weights, name = append(weights, arms.Arm{Name: name, Weight: &weight}), ""
	}
	if name = strings.TrimSuffix(name, ","); name != "" || weights == nil {
		return nil, fmt.Errorf("there is no weight for %q: write ARM=WEIGHT, like control=50", name)
	}
	return weights, nil
}
