package live

import (
	"context"
	"errors"
	"slices"

	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// mostEarlier bounds how many phases before the current one a report reads.
const mostEarlier = 15

func (r *Reporter) pooled(ctx context.Context, in report.Input) (*report.Report, error) {
	if err := r.addEarlier(ctx, &in); err != nil {
		return nil, err
	}
	return report.Build(in), nil
}

// addEarlier gives the input the phases that differ from its own only in their split, and the one before those.
func (r *Reporter) addEarlier(ctx context.Context, in *report.Input) error {
	for number := in.Filter.Phase - 1; number > 0 && len(in.Earlier) < mostEarlier; number-- {
		if ended := in.Phases[number].StartedAt; ended.Before(in.Filter.Since) {
			break
		}
		experiment, filter := in.Phases[number-1].Experiment, in.Filter
		if !experiment.StartsPhase(&in.Phases[number].Experiment) {
			break // an import added the next phase, and a file does not say what changed
		}
		experiment.Phase, filter.Phase = number, number
		period, pools := report.Period{Experiment: &experiment}, in.Experiment.PoolsWith(&experiment)
		var err error
		if period.Tally, err = r.store.Tally(ctx, in.Experiment.ID, filter); err == nil && in.By != "" && pools {
			period.Segments, err = r.store.TallyBy(ctx, in.Experiment.ID, filter, in.By)
		}
		if _, gone := errors.AsType[*store.PastRetention](err); gone {
			break // a filter needs the calls themselves, and the report says which phases it has
		} else if err != nil {
			return err
		}
		if in.Earlier = slices.Insert(in.Earlier, 0, period); !pools {
			break
		}
	}
	return nil
}
