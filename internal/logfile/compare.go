package logfile

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Compare tallies one phase of the files, and each value of the tag by if that is given.
// It returns what a report is built from, and the account of how the files were read.
func Compare(ctx context.Context, files []string, o Options, filter arms.Filter, by string) (in report.Input, account string, err error) {
	if by != "" {
		o.Tags, in.Segments = []string{by}, map[string]*tally.Tally{}
	}
	f := &fold{filter: filter, by: by}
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
	account += when(len(in.Experiment.Arms) == 1 && f.kept > 0, "There is only one arm: give a file for each arm, or name the column with --column arm=NAME.\n")
	in.Experiment.Phase, in.Experiment.Timeout = f.phase, phase.Timeout // not the default, which the calls are not known to have had
	filter.Phase, filter.Tags = f.phase, o.Where
	in.Tally, in.Filter, in.Look, in.By = f.whole.Tally(), filter, report.Once, by
	for value, segment := range f.segments {
		in.Segments[value] = segment.Tally()
	}
	return in, account, nil
}

// A fold tallies one phase of the calls in files: the filter's, or else the last.
type fold struct {
	filter arms.Filter
	by     string

	phase         int
	whole         *tally.Folder
	segments      map[string]*tally.Folder
	offered, kept int64
}

func (f *fold) begin(phase int) {
	f.phase, f.whole, f.segments, f.kept = phase, tally.NewFolder(), map[string]*tally.Folder{}, 0
	f.whole.KeepPairs()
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
	if !f.filter.Keeps(c) {
		return nil
	}
	f.kept++
	f.whole.Add(c)
	return f.addToSegment(c)
}

func (f *fold) addToSegment(c *arms.Call) error {
	value, ok := c.Tags[f.by]
	if !ok || !c.Counted() {
		return nil
	}
	segment := f.segments[value]
	if segment == nil {
		if len(f.segments) == arms.MaxTagValues {
			return fmt.Errorf("--by %s has more than the limit of %d values", f.by, arms.MaxTagValues)
		}
		segment = tally.NewFolder()
		segment.KeepPairs()
		f.segments[strings.Clone(value)] = segment
	}
	segment.Add(c)
	return nil
}
