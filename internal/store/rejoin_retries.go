package store

import (
	"context"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// Nothing in a call that went well marks it as a retry, and nearly all calls go well. So that
// they cost no search, retries are found from the side of the failures, which are few.

// gatherEarlierRetries finds the stored calls that repeat the batch's failures, among those that began soon after.
func (j *rejoin) gatherEarlierRetries(ctx context.Context, changed []*callState) error {
	var requests []int64
	var during period
	for _, s := range changed {
		if r := s.latest; s.restated() && r.Failed() && r.MayRetry() && r.Unit != "" {
			requests = append(requests, int64(r.Links.Repeats))
			during.cover(r.Ends())
		}
	}
	if len(requests) == 0 {
		return nil
	}
	// The sum keeps the planner from an index on the phase.
	const where = ` WHERE experiment_id = $1 AND phase + 0 = $2 AND started_at BETWEEN $3 AND $4 AND unit IS NOT NULL AND repeats = ANY($5)`
	rows, err := readCalls(ctx, j.tx, where, j.id, j.state.phase, during.from.Add(-arms.RetrySlack), during.to.Add(j.state.gap), requests)
	for _, r := range rows {
		if r.joined != "" || !r.fixed(j.state) {
			j.gatherRetry(j.stateOf(r))
		}
	}
	return err
}

// gatherNewRetries finds the batch's calls that repeat a failure, whether stored or in the batch.
func (j *rejoin) gatherNewRetries(ctx context.Context, changed []*callState) error {
	failures := map[int64]bool{}
	var during period
	for _, s := range changed {
		if r := s.latest; s.restated() && r.MayRetry() {
			if during.cover(r.StartedAt, r.StartedAt); r.Failed() {
				failures[j.key(r.Links.Repeats)] = true
			}
		}
	}
	if during.from.IsZero() {
		return nil
	}
	const query = `
		SELECT unnest(keys) FROM turns WHERE experiment_id = $1 AND failed AND ended_at >= $2 AND (started_at <= $3) IS TRUE LIMIT $4`
	keys, err := collect[int64](ctx, j.tx, query, j.id, during.from.Add(-j.state.gap), during.to, pageRows)
	for _, key := range keys {
		failures[key] = true
	}
	for _, s := range changed { // in an outage, it is quicker to search for each
		if r := s.latest; s.restated() && r.MayRetry() && (len(keys) == pageRows || failures[j.key(r.Links.Repeats)]) {
			j.gatherRetry(s)
		}
	}
	return err
}

func (j *rejoin) gatherRetry(s *callState) {
	j.gather(s)
	j.probe(&s.latest.Call, j.key(s.latest.Links.Repeats), "")
}

type period struct{ from, to time.Time }

func (p *period) cover(from, to time.Time) {
	if p.from.IsZero() || from.Before(p.from) {
		p.from = from
	}
	p.to = later(p.to, to)
}
