package live

import (
	"context"

	"github.com/tailgate-ab/tailgate/internal/store"
)

// SlowestTurns returns up to n of the longest turns of several calls that the report compares.
func (r *Reporter) SlowestTurns(ctx context.Context, name string, query Query, n int) ([]store.TurnCalls, error) {
	experiment, err := r.catalog.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	filter, err := resolve(query.Filter, experiment, experiment.Phase)
	if err != nil {
		return nil, err
	}
	return r.store.SlowestTurns(ctx, experiment.ID, filter, n)
}
