package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/client"
	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/demo"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/server"
)

const anyPort = "127.0.0.1:0"

func newDemoCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See three simulated experiments, with no keys and no set-up",
		Long: `Send simulated users' calls through a real server to a simulated provider, print the
reports, and leave the UI up. Nothing leaves this machine, and nothing is kept.`,
		Example: "  tailgate demo\n  tailgate demo --exit",
		Args:    takes(),
	}
	exit := cmd.Flags().Bool("exit", false, "stop after printing the reports")
	listen := cmd.Flags().String("listen", "", "the `address` to listen on (default "+defaultListen+", or any free port)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *exit && *listen == "" {
			*listen = anyPort
		}
		return env.runDemo(cmd.Context(), *listen, *exit)
	}
	return cmd
}

func (env *environment) runDemo(ctx context.Context, listen string, exit bool) error {
	provider := httptest.NewServer(demo.Provider())
	defer provider.Close()
	file, err := demo.Config(provider.URL)
	if err != nil {
		return err
	}
	dataDir, err := os.MkdirTemp("", "tailgate-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dataDir)

	fmt.Fprintln(env.stderr, "The users and the provider are simulated. The proxy, Postgres and the statistics are real.")
	options := server.Options{
		Config: file, Listen: cmp.Or(listen, defaultListen), DataDir: dataDir, Grace: time.Second, Version: version(), Getenv: env.getenv,
		Log: slog.New(slog.NewTextHandler(env.stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	}
	running, err := server.Start(ctx, options)
	if listen == "" && errors.Is(err, server.ErrCannotListen) {
		options.Listen = anyPort
		running, err = server.Start(ctx, options)
	}
	if err != nil {
		return err
	}
	if err := env.showDemo(ctx, file, running.URL()); err != nil || exit {
		return errors.Join(err, running.Stop())
	}
	fmt.Fprintf(env.stderr, "\nOpen %s/experiments/code-review to see the trap. Ctrl-C stops the demo.\n", running.URL())
	return running.Wait(ctx)
}

// freshReport gives a busy machine up to a minute to store the last calls.
func freshReport(ctx context.Context, server *client.Client, name string) (*report.Report, error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(250 * time.Millisecond) {
		if r, err := server.Report(ctx, name, nil); err != nil || !r.Stale || time.Now().After(deadline) {
			return r, err
		}
	}
}

func (env *environment) showDemo(ctx context.Context, file *config.Config, serverURL string) error {
	token := env.getenv(access.Admin.Variable())
	bar := env.progress(demo.Turns, "Sending calls")
	if err := demo.Send(ctx, file, serverURL, token, func() { _ = bar.Add(1) }); err != nil {
		return fmt.Errorf("the demo stopped: %w", err)
	}
	for i := range file.Experiments {
		r, err := freshReport(ctx, client.New(serverURL, token), file.Experiments[i].Name)
		if err != nil {
			return err
		}
		fmt.Fprintf(env.stdout, "\n===== %s =====\n\n", demo.Headings[r.Experiment])
		if err := env.writeReport(r, "text"); err != nil {
			return err
		}
		if r.HasTurns() {
			if r, err = client.New(serverURL, token).Report(ctx, r.Experiment, url.Values{"per": {string(arms.PerCall)}}); err != nil {
				return err
			}
			fmt.Fprintf(env.stdout, "\nJudged by single calls (--per call), it would read:\n%s\n", r.Headline)
		}
	}
	return nil
}
