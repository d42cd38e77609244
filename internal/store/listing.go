package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

// Listing asks for a few of the calls that a report compares.
type Listing struct {
	Arms   []string // nil for all
	Ending arms.Ending
	// Metric ranks finished calls, highest first. Other calls come latest first.
	Metric arms.Metric
	Limit  int
}

// List returns the first calls of a listing, among those that pass the filter.
func (s *Store) List(ctx context.Context, id int64, filter arms.Filter, listing Listing) (first []arms.Call, err error) {
	order, err := listing.order()
	if err != nil {
		return nil, err
	}
	calls, err := s.selectInPhase(ctx, id, filter)
	if err != nil {
		return nil, failed("list calls", err)
	}
	if listing.Arms != nil {
		calls = calls.and("arm = ANY($%d)", listing.Arms)
	}
	calls = calls.compared().and(order+` LIMIT $%d`, listing.Limit)
	err = scanRows(ctx, s.reports, func(r *row) error {
		first = append(first, r.Clone())
		return nil
	}, `calls`+calls.where, calls.args...)
	return first, failed("list calls", err)
}

// order spells the ending out, so that the planner can use a partial index. Only
// total time and timeouts have one: other listings read the whole phase.
func (l Listing) order() (string, error) {
	switch {
	case !slices.Contains(arms.Endings, l.Ending):
		return "", &Refusal{Reason: fmt.Sprintf("%.20q is not an ending", l.Ending)}
	case l.Ending != arms.OK:
		return `ending = '` + string(l.Ending) + `' ORDER BY started_at DESC NULLS LAST`, nil
	case l.Metric == arms.Total:
		return `ending = 'ok' ORDER BY coalesce(total_ms, first_answer_ms, ttft_ms, e2e_ms) DESC`, nil
	case l.Metric.Index() < 0:
		return "", &Refusal{Reason: fmt.Sprintf("%.20q is not a metric", l.Metric)}
	}
	return `ending = 'ok' ORDER BY ` + l.Metric.Spec().Field() + ` DESC NULLS LAST`, nil
}
