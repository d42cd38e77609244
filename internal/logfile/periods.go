package logfile

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// cutIntoPeriods reads the files again if their split changes over time, since a provider's drift
// would otherwise count as a gap. It returns a line for the account. Planned weights are for the
// whole of a file, and a change of split is then a mismatch.
func (f *fold) cutIntoPeriods(ctx context.Context, files []string, o *Options, in *report.Input) (string, error) {
	if o.Weights != nil {
		return "", nil
	}
	changes := report.PeriodStarts(in.Tally)
	if changes == nil {
		return "", nil
	}
	if err := canReadAgain(files, changes[0]); err != nil {
		return "", err
	}
	folds := make([]fold, len(changes)+1)
	for i := range folds {
		folds[i] = fold{filter: f.filter, by: f.by, gap: f.gap}
		folds[i].filter.Phase = max(f.phase, 1)
		folds[i].begin(f.phase)
	}
	_, err := Read(ctx, files, o, func(c *arms.Call) error {
		i, _ := slices.BinarySearchFunc(changes, c.StartedAt.Add(1), time.Time.Compare)
		return folds[i].add(c)
	})
	if err != nil {
		return "", err
	}
	var periods []report.Period
	for i := range folds {
		periods = append(periods, report.Period{Experiment: in.Experiment, Tally: folds[i].folder.Tally(), Segments: folds[i].folder.Segments()})
	}
	left := in.SetPeriods(periods)
	return when(left > 0, "Left out "+phrase.Counted(left, "call")+" from times when some arm had none.\n"), nil
}

func canReadAgain(files []string, change time.Time) error {
	inputs, err := parseInputs(files)
	for _, in := range inputs {
		if info, err := os.Stat(in.path); in.path == stdinPath || err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("the split between arms changes at about %s, and comparing period by period takes a second reading: save %s to a file",
				phrase.Moment(change), in.title)
		}
	}
	return err
}
