package logfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/client"
)

// An Import checks every row of some files, into a temporary file, before a server is sent any.
type Import struct {
	Calls, Bytes int64 // that Read has checked

	server   *client.Client
	name     string
	options  Options
	existing *arms.Experiment   // nil if it is to be created
	setUps   []*arms.Experiment // that create it, phase by phase
	spool    *os.File
}

// NewImport starts an import into the named experiment. The caller must Close it.
func NewImport(ctx context.Context, server *client.Client, name string, o Options) (*Import, error) {
	if at := slices.IndexFunc(o.Tags, isPrivate); at >= 0 {
		return nil, fmt.Errorf("--tag %s: by its name the column holds prompts, answers, keys or addresses, which Tailgate does not store", o.Tags[at])
	}
	o.NeedIDs = true
	job := &Import{server: server, name: name, options: o}
	experiment, err := server.Experiment(ctx, name)
	if err == nil {
		job.existing = experiment
	} else if !client.IsNotFound(err) {
		return nil, err
	}
	job.spool, err = os.CreateTemp("", "tailgate-import-*.jsonl")
	return job, err
}

// Close removes the temporary file.
func (job *Import) Close() {
	_ = job.spool.Close()
	_ = os.Remove(job.spool.Name())
}

// Read checks the files, and tells progress of every so many calls. It returns the account of how they were read.
func (job *Import) Read(ctx context.Context, files []string, progress func(calls int)) (account string, err error) {
	writer, err := callfile.NewWriter(job.spool, "jsonl")
	if err != nil {
		return "", err
	}
	writer.Sparse = true
	contents, err := Read(ctx, files, &job.options, func(c *arms.Call) error {
		const step = 10_000
		if job.Calls++; job.Calls%step == 0 {
			progress(step)
		}
		return writer.Write(c)
	})
	if err = cmp.Or(err, writer.Flush()); err != nil {
		return "", err
	}
	switch job.Bytes, err = job.spool.Seek(0, io.SeekCurrent); {
	case err != nil:
	case job.Calls == 0:
		err = errors.New("there are no calls to import")
	case job.existing != nil:
		err = job.checkExisting(contents.Phases[0].Arms)
	default:
		err = job.planSetUps(contents)
	}
	return contents.Account, err
}

// Store sends the calls, copying the bytes to progress. If it fails, it takes back an experiment that it created.
func (job *Import) Store(ctx context.Context, progress io.Writer) (added int64, created bool, err error) {
	defer func() {
		if created && err != nil {
			err = errors.Join(err, job.server.Delete(context.WithoutCancel(ctx), job.name))
		}
	}()
	for _, experiment := range job.setUps {
		saved, err := job.server.Put(ctx, experiment, false)
		if err != nil {
			return 0, created, err
		}
		created = created || saved.Created
	}
	added, err = job.server.Import(ctx, job.name, io.TeeReader(io.NewSectionReader(job.spool, 0, job.Bytes), progress))
	return added, created, err
}

// planSetUps describes the experiment in each phase, up to the last change of arms. The
// server adds the phases after that. The options describe the last phase.
func (job *Import) planSetUps(contents *Contents) error {
	last := slices.Max(slices.Collect(maps.Keys(contents.Phases)))
	final, err := job.options.experiment(job.name, contents.phase(last))
	job.setUps = []*arms.Experiment{final}
	for number := last - 1; number > 0 && err == nil; number-- {
		phase, hasCalls := contents.Phases[number]
		if len(job.setUps) == 1 && (!hasCalls || slices.Equal(phase.Arms, contents.Phases[last].Arms)) {
			continue
		}
		var earlier *arms.Experiment
		if earlier, err = new(Options).experiment(job.name, phase); err == nil {
			earlier.Seed = fmt.Sprintf("phase-%d", number) // a change that starts a phase even when the arms stay
			job.setUps = slices.Insert(job.setUps, 0, earlier)
		}
	}
	return err
}

// checkExisting holds the options, and the arms of the calls that name no phase, against the
// experiment's set-up, which an import does not change. The server checks the other calls.
func (job *Import) checkExisting(names []string) error {
	e, o := job.existing, &job.options
	for _, name := range names {
		if e.Arm(name) == nil {
			return fmt.Errorf("%s has the arms %q, and not %q: name a file's arm as ARM=FILE, or import all the files at once into a new experiment", job.name, e.ArmNames(), name)
		}
	}
	differs := o.Control != "" && !strings.EqualFold(o.Control, e.Arms[0].Name)
	if o.Weights != nil {
		planned, shares := (&arms.Experiment{Arms: o.Weights}).Shares(), e.Shares()
		for i, arm := range e.Arms {
			at := indexOfArm(o.Weights, arm.Name)
			differs = differs || e.Observational || at < 0 || math.Abs(planned[at]-shares[i]) > 1e-9
		}
	}
	if differs {
		return fmt.Errorf("%s exists, with another split or control than --weights and --control give: leave them out, or import into a new experiment", job.name)
	}
	return nil
}
