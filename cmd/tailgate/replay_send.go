package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/replay"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// plannedReplay is one comparison, ready to run.
type plannedReplay struct {
	plan   *replay.Plan
	caller replay.Caller
}

// send checks and announces every comparison before the first call leaves.
func (c *replayCommand) send(ctx context.Context, job *replayJob, prompts []replay.Prompt) error {
	client := upstream.NewClient(job.providers, c.env.getenv)
	defer client.Close()
	app := replay.App{Client: client, Providers: job.providers, Getenv: c.env.getenv, Model: c.model}
	if c.api != "auto" {
		app.API = dialect.Dialect(c.api)
	}
	planned := make([]plannedReplay, len(job.comparisons))
	for i, e := range job.comparisons {
		plan, err := replay.NewPlan(e, prompts, c.settings)
		if err != nil {
			return err
		}
		if planned[i].caller, err = app.Caller(plan); err != nil {
			return err
		}
		planned[i].plan = plan
	}
	saved, err := c.createSaved()
	if err != nil {
		return fmt.Errorf("--save: %w", err)
	}
	results, err := c.runAll(ctx, planned, saved)
	if err = errors.Join(err, saved.close()); err != nil {
		return err
	}
	result := gate.Combine(results, job.unchanged)
	if len(result.Reports) == 0 {
		return c.env.writeVerdict(report.Build(report.Input{Experiment: job.experiment, Tally: tally.New()}), result, c.view.format)
	}
	return c.env.writeVerdict(result.Reports[0], result, c.view.format)
}

func (c *replayCommand) runAll(ctx context.Context, planned []plannedReplay, saved *savedCalls) ([]*gate.Result, error) {
	for _, p := range planned {
		fmt.Fprintln(c.env.stderr, p.plan)
	}
	var results []*gate.Result
	for _, p := range planned {
		result, err := c.runOne(ctx, p, saved)
		switch {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("interrupted after %s, with no verdict", phrase.Counted(saved.count, "measured call"))
		case err != nil:
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

// runOne ignores the bar's errors: a replay is paid for, and outlives its progress bar.
func (c *replayCommand) runOne(ctx context.Context, p plannedReplay, saved *savedCalls) (*gate.Result, error) {
	bar := c.env.progress(p.plan.Calls(), "Replaying")
	defer func() { _ = bar.Clear() }()
	return p.plan.Run(ctx, p.caller, replay.Observer{
		Record: func(call *arms.Call) error {
			_ = bar.Add(1)
			return saved.write(call)
		},
		Notice: func(text string) {
			_ = bar.Clear()
			fmt.Fprintln(c.env.stderr, phrase.Plain(text))
		},
	})
}

// savedCalls counts measured calls, and writes them to the file of --save if there is one.
type savedCalls struct {
	count  int64
	file   *os.File
	writer *callfile.Writer
}

func (c *replayCommand) createSaved() (saved *savedCalls, err error) {
	saved = &savedCalls{}
	if c.save == "" {
		return saved, nil
	}
	if sameFile(c.save, c.prompts) || sameFile(c.save, c.config) {
		return nil, fmt.Errorf("%s is an input of this replay, and would be overwritten", c.save)
	}
	if saved.file, err = os.Create(c.save); err != nil {
		return nil, err
	}
	format := "jsonl"
	if strings.EqualFold(filepath.Ext(c.save), ".csv") {
		format = "csv"
	}
	saved.writer, err = callfile.NewWriter(saved.file, format)
	return saved, err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// write flushes each call, so that a job that is killed keeps what it paid for.
func (s *savedCalls) write(call *arms.Call) error {
	s.count++
	if s.file == nil {
		return nil
	}
	return errors.Join(s.writer.Write(call), s.writer.Flush())
}

func (s *savedCalls) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
