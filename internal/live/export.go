package live

import (
	"context"
	"iter"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

// Calls returns the calls that the query selects. They are of every phase, unless
// it names one or goes by a report.
func (r *Reporter) Calls(ctx context.Context, name string, query Query) (iter.Seq2[*arms.Call, error], error) {
	experiment, err := r.catalog.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	filter, err := resolve(query.Filter, experiment, arms.AllPhases)
	if err != nil {
		return nil, err
	}
	r.catchUp(ctx, name)
	if query.InReport == nil {
		return r.store.Calls(ctx, experiment.ID, filter), nil
	}
	covering, err := r.Report(ctx, name, query)
	if err != nil {
		return nil, err
	}
	return func(yield func(*arms.Call, error) bool) {
		for _, filter.Phase = range covering.Covered() {
			var inTurns map[string]bool
			if covering.Per != arms.PerCall {
				if inTurns, err = r.store.CountedInTurns(ctx, experiment.ID, filter); err != nil {
					yield(nil, err)
					return
				}
			}
			names := covering.ArmsIn(filter.Phase, experiment)
			holds := func(c *arms.Call) bool { return c.Compared() && slices.Contains(names, c.Arm) || inTurns[c.ID] }
			for call, err := range r.store.Calls(ctx, experiment.ID, filter) {
				if (err != nil || holds(call) == *query.InReport) && !yield(call, err) {
					return
				}
			}
		}
	}, nil
}
