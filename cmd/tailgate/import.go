package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/client"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// An importer is one run of the import command.
type importer struct {
	env   *environment
	flags fileFlags
	where []string

	server   *client.Client
	name     string
	existing *arms.Experiment // nil if it is to be created
	created  bool
	calls    int64
}

func newImportCommand(env *environment) *cobra.Command {
	job := &importer{env: env}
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
	job.flags.addTo(cmd)
	addWhere(cmd, &job.where)
	cmd.Flags().StringArrayVar(&job.flags.Tags, "tag", nil, "store this `COLUMN` as a tag; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job.server, job.name, job.flags.NeedIDs = connect(), args[0], true
		return job.run(cmd.Context(), args[1:])
	}
	return cmd
}

// run checks every row, into a temporary file, before the server is sent any.
func (job *importer) run(ctx context.Context, files []string) error {
	if err := job.prepare(ctx); err != nil {
		return err
	}
	spool, err := os.CreateTemp("", "tailgate-import-*.jsonl")
	if err != nil {
		return err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	contents, err := job.convert(ctx, files, spool)
	if err != nil {
		return fmt.Errorf("%w\nNothing was stored", err)
	}
	fmt.Fprint(job.env.stderr, contents.Account)
	if job.calls == 0 {
		return errors.New("there are no calls to import")
	}
	added, err := job.store(ctx, contents, spool)
	if err != nil {
		return err
	}
	result := fmt.Sprintf("Added %s to %s", phrase.Counted(added, "call"), job.name)
	if added < job.calls {
		result += fmt.Sprintf("; it already had %s", phrase.Count(job.calls-added))
	}
	_, err = fmt.Fprintln(job.env.stdout, result+".")
	return err
}

func (job *importer) prepare(ctx context.Context) error {
	if at := slices.IndexFunc(job.flags.Tags, callfile.IsPrivate); at >= 0 {
		return fmt.Errorf("--tag %s: by its name the column holds prompts, answers, keys or addresses, which Tailgate does not store", job.flags.Tags[at])
	}
	experiment, err := job.server.Experiment(ctx, job.name)
	if err == nil {
		job.existing = experiment
	} else if !client.IsNotFound(err) {
		return err
	}
	return nil
}

func (job *importer) convert(ctx context.Context, files []string, spool io.Writer) (*callfile.Contents, error) {
	writer, err := callfile.NewWriter(spool, "jsonl")
	if err != nil {
		return nil, err
	}
	writer.Sparse = true
	bar := job.env.progress(-1, "calls read")
	defer bar.Close()
	contents, err := job.flags.read(ctx, job.env, files, job.where, func(c *arms.Call) error {
		const step = 10_000
		if job.calls++; job.calls%step == 0 {
			_ = bar.Add(step)
		}
		return writer.Write(c)
	})
	if err != nil {
		return nil, err
	}
	return contents, writer.Flush()
}

func (job *importer) store(ctx context.Context, contents *callfile.Contents, spool *os.File) (added int64, err error) {
	if job.existing == nil {
		err = job.create(ctx, contents)
	} else {
		err = job.checkArms(contents.Phases[0].Arms)
	}
	if err == nil {
		added, err = job.upload(ctx, spool)
	}
	switch {
	case job.created && err != nil:
		return 0, errors.Join(err, job.server.Delete(context.WithoutCancel(ctx), job.name))
	case job.created:
		fmt.Fprintf(job.env.stderr, "Created the experiment %s.\n", job.name)
	}
	return added, err
}

func (job *importer) create(ctx context.Context, contents *callfile.Contents) error {
	setUps, err := job.setUps(contents)
	if err != nil {
		return err
	}
	for _, experiment := range setUps {
		saved, err := job.server.Put(ctx, experiment, false)
		if err != nil {
			return err
		}
		job.created = job.created || saved.Created
	}
	return nil
}

// setUps returns the experiment in each phase, up to the last change of arms. The
// server adds the phases after that. The flags describe the last phase.
func (job *importer) setUps(contents *callfile.Contents) ([]*arms.Experiment, error) {
	last := slices.Max(slices.Collect(maps.Keys(contents.Phases)))
	final, err := job.flags.experiment(job.name, contents.Phase(last))
	setUps := []*arms.Experiment{final}
	for number := last - 1; number > 0 && err == nil; number-- {
		phase, hasCalls := contents.Phases[number]
		if len(setUps) == 1 && (!hasCalls || slices.Equal(phase.Arms, contents.Phases[last].Arms)) {
			continue
		}
		var earlier *arms.Experiment
		if earlier, err = new(fileFlags).experiment(job.name, phase); err == nil {
			earlier.Seed = fmt.Sprintf("phase-%d", number) // a change that starts a phase even when the arms stay
			setUps = slices.Insert(setUps, 0, earlier)
		}
	}
	return setUps, err
}

// checkArms covers the calls that name no phase. The server checks the others.
func (job *importer) checkArms(names []string) error {
	if job.flags.weights != nil || job.flags.control != "" {
		fmt.Fprintf(job.env.stderr, "%s exists and keeps its set-up; --weights and --control only apply to a new experiment.\n", job.name)
	}
	for _, name := range names {
		if job.existing.Arm(name) == nil {
			return fmt.Errorf("%s has the arms %q, and not %q: name a file's arm as ARM=FILE, or import all the files at once into a new experiment\nNothing was stored",
				job.name, job.existing.ArmNames(), name)
		}
	}
	return nil
}

func (job *importer) upload(ctx context.Context, spool *os.File) (int64, error) {
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	bar := job.env.progress(size, "storing", progressbar.OptionShowBytes(true))
	defer func() { _ = bar.Exit() }() // Close would fill the bar, even after a failure
	return job.server.Import(ctx, job.name, io.TeeReader(io.NewSectionReader(spool, 0, size), bar))
}
