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

	prompts, commands      []string
	config, baseline, save string
	cache, api, model      string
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
  tailgate replay support-bot --prompts prompts.jsonl --baseline origin/main --format markdown
  tailgate replay support-bot --prompts questions.txt --baseline origin/main --exec 'python agent.py'`,
		Args: takes("EXPERIMENT"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.prompts, "prompts", nil, "a `FILE` with a prompt or a JSON request body on each line, - for standard input, or ARM=FILE for an arm's own")
	flags.StringArrayVar(&c.commands, "exec", nil, "run this shell `COMMAND`, or ARM=COMMAND, with each prompt on standard input, and time its calls as one turn")
	flags.StringVar(&c.config, "config", config.DefaultPath, "the configuration `FILE`")
	flags.StringVar(&c.baseline, "baseline", "", "compare each arm with its namesake at this `GIT_REF`, not with control")
	flags.IntVar(&c.settings.Budget, "budget", replay.DefaultBudget, "the most `calls`, or runs of a command, to measure in each arm")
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
	c.settings.WarmCache, c.settings.By, c.settings.Per = c.cache == "warm", c.view.by, arms.Per(c.view.per)
	if err := c.settings.Check(); err != nil {
		return err
	}
	job, err := c.load(name)
	if err != nil {
		return err
	}
	defer func() { _ = job.Close() }() // what is left of a temporary folder changes no verdict
	return c.send(ctx, job)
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
	e.Shadow = false // a replay has no users, and runs every arm in full
	if err := e.Check(); err != nil {
		return nil, fmt.Errorf("--%w", err) // the file was checked, so a flag is at fault
	}
	if _, err := chosenArms(c.only, e.ArmNames()); err != nil {
		return nil, err
	}
	job := &replay.Job{Experiment: e, Providers: file.AllProviders(), Only: c.only, Stdin: c.env.stdin}
	job.Prompts, job.Commands = replay.ParsePerArm(c.prompts, e), replay.ParsePerArm(c.commands, e)
	if c.baseline != "" {
		if err := job.UseBaseline(c.config, c.baseline); !errors.Is(err, replay.ErrNoBaseline) {
			return job, err
		}
		fmt.Fprintf(c.env.stderr, "%s is new since %s, so its arms are compared with %s.\n", e.Name, phrase.Plain(c.baseline), phrase.Plain(e.Control().Name))
	}
	return job, nil
}

func (c *replayCommand) send(ctx context.Context, job *replay.Job) error {
	app := replay.App{Client: upstream.NewClient(job.Providers, c.env.getenv), Providers: job.Providers, Getenv: c.env.getenv, Environ: os.Environ(), Model: c.model}
	defer app.Client.Close()
	if c.api != "auto" {
		app.API = dialect.Dialect(c.api)
	}
	notice := func(text string) { fmt.Fprintln(c.env.stderr, text) }
	job.Observer.Notice = notice
	plans, err := job.Prepare(app, c.settings)
	if err != nil {
		return err
	}
	saved, err := c.createSaved(job)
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
	job.Observer = replay.Observer{
		Record: func(turn []arms.Call) error {
			_ = bar.Add(1)
			return saved.write(turn)
		},
		Notice: func(text string) {
			_ = bar.Clear()
			notice(text)
		},
	}
	first, result, err := job.Run(ctx)
	_ = bar.Clear()
	if ctx.Err() != nil {
		err = fmt.Errorf("interrupted after %s, with no verdict", phrase.Counted(saved.count, "measured call"))
	}
	if err = errors.Join(err, saved.close()); err != nil {
		return err
	}
	return c.env.writeVerdict(first, result, c.view.format)
}
