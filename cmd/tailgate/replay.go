package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/replay"
)

// replayCommand holds the flags of a replay.
type replayCommand struct {
	env      *environment
	view     reportFlags
	limits   gateFlags
	settings replay.Settings
	only     []string
	timeout  arms.Duration

	config, prompts, baseline, save string
	cache, api, model               string
}

func newReplayCommand(env *environment) *cobra.Command {
	c := &replayCommand{env: env}
	cmd := &cobra.Command{
		Use:   "replay EXPERIMENT --prompts FILE",
		Short: "Send the same prompts through every arm, and reject slower ones",
		Long: `Send the same prompts through every arm, and reject slower ones. It needs no server.

The calls are real, and are paid for with the key in the provider's api_key_env. A
replay states its budget first, and stops as soon as the verdict is certain. With
no rule, the typical change in the primary metric must be within the margin.

` + exitCodeHelp,
		Example: `  tailgate replay support-bot --prompts prompts.jsonl
  tailgate replay support-bot --prompts prompts.txt --model gpt-5 --rule 'total.typical <= +5%'
  tailgate replay support-bot --prompts prompts.jsonl --baseline origin/main --format markdown`,
		Args: takes("EXPERIMENT"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&c.prompts, "prompts", "", "a `FILE` with a prompt or a JSON request body on each line, or - for standard input")
	flags.StringVar(&c.config, "config", config.DefaultPath, "the configuration `FILE`")
	flags.StringVar(&c.baseline, "baseline", "", "compare each arm with its namesake at this `GIT_REF`, not with control")
	flags.IntVar(&c.settings.Budget, "budget", replay.DefaultBudget, "the most `calls` to measure in each arm")
	flags.IntVar(&c.settings.Concurrency, "concurrency", replay.DefaultConcurrency, "the most `calls` at once")
	flags.StringVar(&c.model, "model", "", "the `model` for prompts that name none (default match.model)")
	flags.StringVar(&c.save, "save", "", "write the measured calls to this `FILE`, as JSON Lines or, by its name, CSV")
	flags.Func("timeout", "the longest `time` for one call, in place of the experiment's", func(text string) error { return c.timeout.UnmarshalText([]byte(text)) })
	addChoice(cmd, &c.cache, "cache", "whether the provider's prompt cache may answer repeats", "cold", "warm")
	apis := []string{"auto"}
	for _, api := range dialect.All() {
		apis = append(apis, string(api))
	}
	addChoice(cmd, &c.api, "api", "the provider's API", apis...)
	c.view.addTo(cmd, "junit")
	c.limits.addTo(cmd)
	addArms(cmd, &c.only)
	_ = cmd.MarkFlagRequired("prompts") // it fails only for an unknown flag
	return cmd
}

func (c *replayCommand) run(ctx context.Context, name string) (err error) {
	if c.settings.Where, err = arms.ParseTags(c.view.where, "="); err != nil {
		return fmt.Errorf("--where: %w", err)
	}
	c.settings.Rules, c.settings.UndecidedPasses = c.limits.rules, c.limits.options().UndecidedPasses
	c.settings.WarmCache, c.settings.By = c.cache == "warm", c.view.by
	if err := c.settings.Check(); err != nil {
		return err
	}
	job, err := c.load(name)
	if err != nil {
		return err
	}
	prompts, err := c.readPrompts(job.Experiment)
	if err != nil {
		return err
	}
	return c.send(ctx, job, prompts)
}

func (c *replayCommand) load(name string) (*replay.Job, error) {
	file, err := config.Load(c.config)
	if err == nil {
		err = file.CheckProviders()
	}
	if err != nil {
		return nil, err
	}
	e, err := file.Experiment(name)
	if err != nil {
		return nil, err
	}
	e.Primary, e.Margin, e.Timeout = cmp.Or(c.view.primary, e.Primary), cmp.Or(c.view.margin, e.Margin), cmp.Or(c.timeout, e.Timeout)
	e.FirstTokenTimeout, e.IdleTimeout = min(e.FirstTokenTimeout, e.Timeout), min(e.IdleTimeout, e.Timeout)
	if err := e.Check(); err != nil {
		return nil, fmt.Errorf("--%w", err) // the file was checked, so a flag is at fault
	}
	if _, err := chosenArms(c.only, e.ArmNames()); err != nil {
		return nil, err
	}
	job := &replay.Job{Experiment: e, Providers: file.AllProviders(), Only: c.only}
	if c.baseline != "" {
		if err := job.UseBaseline(c.config, c.baseline); !errors.Is(err, replay.ErrNoBaseline) {
			return job, err
		}
		fmt.Fprintf(c.env.stderr, "%s is new since %s, so its arms are compared with %s.\n", e.Name, phrase.Plain(c.baseline), phrase.Plain(e.Control().Name))
	}
	return job, nil
}

func (c *replayCommand) send(ctx context.Context, job *replay.Job, prompts []replay.Prompt) error {
	app := replay.App{Client: upstream.NewClient(job.Providers, c.env.getenv), Providers: job.Providers, Getenv: c.env.getenv, Model: c.model}
	defer app.Client.Close()
	if c.api != "auto" {
		app.API = dialect.Dialect(c.api)
	}
	plans, err := job.Prepare(app, prompts, c.settings)
	if err != nil {
		return err
	}
	saved, err := c.createSaved()
	if err != nil {
		return fmt.Errorf("--save: %w", err)
	}
	var calls int64
	for _, plan := range plans {
		fmt.Fprintln(c.env.stderr, plan)
		calls += plan.Calls()
	}
	// The bar's errors are ignored: a replay is paid for, and outlives its progress bar.
	bar := c.env.progress(max(calls, 1), "Replaying")
	first, result, err := job.Run(ctx, replay.Observer{
		Record: func(call *arms.Call) error {
			_ = bar.Add(1)
			return saved.write(call)
		},
		Notice: func(text string) {
			_ = bar.Clear()
			fmt.Fprintln(c.env.stderr, phrase.Plain(text))
		},
	})
	_ = bar.Clear()
	if ctx.Err() != nil {
		err = fmt.Errorf("interrupted after %s, with no verdict", phrase.Counted(saved.count, "measured call"))
	}
	if err = errors.Join(err, saved.close()); err != nil {
		return err
	}
	return c.env.writeVerdict(first, result, c.view.format)
}

func (c *replayCommand) readPrompts(e *arms.Experiment) ([]replay.Prompt, error) {
	name, source := "standard input", c.env.stdin
	if c.prompts != "-" {
		file, err := os.Open(c.prompts)
		if err != nil {
			return nil, fmt.Errorf("--prompts: %w", err)
		}
		defer file.Close()
		name, source = c.prompts, file
	}
	all, err := replay.ReadPrompts(name, source)
	prompts := replay.Select(all, e, c.settings.Where)
	if left := len(all) - len(prompts); left > 0 {
		fmt.Fprintf(c.env.stderr, "Left out %d of %s, which --where or the experiment's match.model does not select.\n", left, phrase.Counted(int64(len(all)), "prompt"))
	}
	return prompts, err
}
