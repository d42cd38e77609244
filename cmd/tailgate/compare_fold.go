package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// A fileFold tallies one phase of the calls in files: the filter's, or else the last.
type fileFold struct {
	filter arms.Filter
	by     string

	phase         int
	whole         *tally.Folder
	segments      map[string]*tally.Folder
	offered, kept int64
}

func newFileFold(filter arms.Filter, by string) *fileFold {
	f := &fileFold{filter: filter, by: by}
	f.begin(filter.Phase)
	return f
}

func (f *fileFold) begin(phase int) {
	f.phase, f.whole, f.segments, f.kept = phase, tally.NewFolder(), map[string]*tally.Folder{}, 0
	f.whole.KeepPairs()
}

func (f *fileFold) add(c *arms.Call) error {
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

func (f *fileFold) addToSegment(c *arms.Call) error {
	value, ok := c.Tags[f.by]
	if !ok || !c.Compared() {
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

func (f *fileFold) input(experiment *arms.Experiment) report.Input {
	in := report.Input{Experiment: experiment, Tally: f.whole.Tally(), Filter: f.filter, Look: report.Once, By: f.by}
	in.Filter.Phase = f.phase
	if f.by != "" {
		in.Segments = map[string]*tally.Tally{}
	}
	for value, segment := range f.segments {
		in.Segments[value] = segment.Tally()
	}
	return in
}
