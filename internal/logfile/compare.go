package logfile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Compare tallies one phase of the files, and each value of the tag by if that is given.
// It returns what a report is built from, and the account of how the files were read.
func Compare(ctx context.Context, files []string, o Options, filter arms.Filter, by string) (in report.Input, account string, err error) {
	if by != "" {
		o.Tags = []string{by}
	}
	f := &fold{filter: filter, by: by, gap: (&arms.Experiment{TurnGap: o.TurnGap}).MaxTurnGap()}
	f.begin(filter.Phase)
	contents, err := Read(ctx, files, &o, f.add)
	if err != nil {
		return in, "", err
	}
	account = contents.Account + when(f.offered > f.kept,
		"Left out "+phrase.Counted(f.offered-f.kept, "call")+" of other phases, times or sources; see --phase, --since, --until and --source.\n")
	phase := contents.phase(f.phase)
	if in.Experiment, err = o.experiment("files", phase); err != nil {
		return in, account, err
	}
	account += when(len(in.Experiment.Arms) == 1 && f.kept > 0 && !o.OneArm, "There is only one arm: give a file for each arm, or name the column with --column arm=NAME.\n")
	in.Experiment.Phase, in.Experiment.Timeout = f.phase, phase.Timeout // not the default, which the calls are not known to have had
	filter.Phase, filter.Tags = f.phase, o.Where
	in.Tally, in.Filter, in.Look, in.By = f.folder.Tally(), filter, report.Once, by
	if by != "" {
		in.Segments = f.folder.Segments()
	}
	if err := f.checkValues(len(in.Segments)); err != nil {
		return in, account, err
	}
	periods, err := f.cutIntoPeriods(ctx, files, &o, &in)
	return in, account + periods, err
}

// A fold tallies one phase of the calls in files: the filter's, or else the last.
type fold struct {
	filter arms.Filter
	by     string
	gap    time.Duration

	phase         int
	folder        *tally.Folder
	offered, kept int64
}

func (f *fold) begin(phase int) {
	f.phase, f.folder, f.kept = phase, tally.NewFolder(), 0
	f.folder.Filter, f.folder.By, f.folder.Gap = f.filter, f.by, f.gap
	f.folder.KeepPairs()
}

func (f *fold) add(c *arms.Call) error {
	f.offered++
	// A call that names no phase is in the first.
	if phase := max(c.Phase, 1); phase != max(f.phase, 1) {
		if f.filter.Phase != 0 || phase < f.phase {
			return nil
		}
		f.begin(phase)
	}
	f.phase = max(f.phase, c.Phase)
	if c.StartedAt.IsZero() && (!f.filter.Since.IsZero() || !f.filter.Until.IsZero()) {
		return errors.New("--since and --until need the time of every call: name its column with --column started_at=NAME")
	}
	if f.filter.Keeps(c) {
		f.kept++
	}
	if f.folder.Add(c); f.folder.Scattered() {
		return fmt.Errorf("the calls of turn %.60q lie more than %s rows apart: sort the rows by time or by turn, or import them, which takes any order",
			c.Turn, phrase.Count(tally.TurnWindow))
	}
	return f.checkValues(f.folder.Values())
}

func (f *fold) checkValues(values int) error {
	if values > arms.MaxTagValues {
		return fmt.Errorf("--by %s has more than the limit of %d values", f.by, arms.MaxTagValues)
	}
	return nil
}
