package main

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/server"
)

const databaseVariable = "TAILGATE_DATABASE_URL"

func newServeCommand(env *environment) *cobra.Command {
	options := server.Options{Version: version(), Getenv: env.getenv}
	var configPath, logFormat string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the proxy, the API and the UI",
		Long: `Run the proxy, the API and the UI. Point an SDK's base URL at http://HOST/x/APP,
where APP is an experiment's app, or else its name.

Experiments in the configuration are created if they are new; 'tailgate apply'
updates them, and brings back deleted ones. To listen beyond this machine, set
TAILGATE_ADMIN_TOKEN.`,
		Example: `  tailgate serve
  TAILGATE_ADMIN_TOKEN=... tailgate serve --listen :8080 --database-url postgres://db/tailgate`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Config, err = loadServerConfig(configPath); err != nil {
				return err
			}
			options.DatabaseURL = cmp.Or(options.DatabaseURL, env.getenv(databaseVariable))
			options.Log = slog.New(slog.NewTextHandler(env.stderr, nil))
			if logFormat == "json" {
				options.Log = slog.New(slog.NewJSONHandler(env.stderr, nil))
			}
			slog.SetDefault(options.Log)
			options.Memory = budget.SetUpProcess(env.getenv)
			running, err := server.Start(cmd.Context(), options)
			if err != nil {
				return err
			}
			options.Log.Info("serving", "url", running.URL(), "version", options.Version)
			return running.Wait(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&configPath, "config", "", "the configuration `file` (default "+config.DefaultPath+", if there is one)")
	flags.StringVar(&options.Listen, "listen", defaultListen, "the `address` to listen on")
	flags.StringVar(&options.DataDir, "data-dir", ".tailgate", "the `directory` for the journal and the embedded Postgres")
	flags.StringVar(&options.DatabaseURL, "database-url", "", "the `URL` of a Postgres (default $"+databaseVariable+", or an embedded one)")
	flags.DurationVar(&options.Grace, "grace", 25*time.Second, "how long calls may go on after SIGTERM")
	addChoice(cmd, &logFormat, "log-format", "how to write the log", "text", "json")
	return cmd
}

func loadServerConfig(path string) (*config.Config, error) {
	if _, err := os.Stat(config.DefaultPath); path == "" && errors.Is(err, fs.ErrNotExist) {
		return &config.Config{}, nil
	}
	return config.Load(cmp.Or(path, config.DefaultPath))
}
