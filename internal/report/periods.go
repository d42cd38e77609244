package report

import (
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/internal/tally"
)

// PeriodStarts returns when a log's split between arms changes, if the arms ran side by side for
// a good part of the time. Arms that ran one after the other can only be compared whole.
func PeriodStarts(t *tally.Tally) []time.Time {
	if t.Timeline == nil || len(t.Timeline.Arms()) < 2 {
		return nil
	}
	present, calls := map[time.Time]int{}, map[time.Time]int64{}
	smallest := slices.MinFunc(t.Timeline.Arms(), func(x, y string) int { return int(t.Arms[x].Calls - t.Arms[y].Calls) })
	for name := range t.Arms {
		for start, bucket := range t.Timeline.Buckets(name) {
			if present[start] += int(min(bucket.Calls(), 1)); name == smallest {
				calls[start] = bucket.Calls()
			}
		}
	}
	var together int64
	for start, arms := range present {
		if arms == len(t.Arms) {
			together += calls[start]
		}
	}
	if 4*together < t.Arms[smallest].Calls {
		return nil
	}
	return t.SplitChanges()
}

// SetPeriods makes the input pool its periods, given in order. It returns how many calls
// are left out for being in periods that lack an arm. If all of them do, nothing changes.
func (in *Input) SetPeriods(periods []Period) (left int64) {
	periods = slices.DeleteFunc(periods, func(p Period) bool {
		lacking := slices.ContainsFunc(in.Experiment.ArmNames(), func(name string) bool { return p.Tally.Arms[name] == nil })
		for _, arm := range p.Tally.Arms {
			left += either(lacking, arm.Calls+arm.ExtraCalls, 0)
		}
		return lacking
	})
	if len(periods) == 0 {
		return 0
	}
	last := periods[len(periods)-1]
	in.History, in.Earlier, in.Tally, in.Segments = in.Tally.Timeline, periods[:len(periods)-1], last.Tally, last.Segments
	return left
}
