package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// An experiment needs a call that it did not match only if the call's turn has one that
// it did, which may come earlier or later, and through another server. So the call is
// stored once, in unmatched_calls, and only then offered to each experiment. That takes it
// if one of its turns has a link of the call's, and looks in the table whenever a turn
// gains a link. Both happen under the experiment's lock, so whichever comes second finds the other.

// unmatchedWait is how long the table keeps a call, for the rest of its turn to arrive.
const unmatchedWait = 24 * time.Hour

// waits reports whether the experiment stores the call only if a turn leads to it. A failure and
// its retry do not find each other by links, so each experiment stores those at once.
func (s Share) waits() bool {
	return s.Part.Flags&arms.Unmatched != 0 && !s.Call.Failed() && s.Call.Attempt == 0
}

// linksOf returns what a call that went well may have in common with another of its turn.
func linksOf(c *arms.Call, phase int) []uint64 {
	return appendLinks(make([]uint64, 0, 4), c, phase) // inlined, so that the caller's stack has the room
}

func appendLinks(links []uint64, c *arms.Call, phase int) []uint64 {
	for _, link := range [...]uint64{arms.TurnKey(c.Turn, c.Unit, phase), c.Links.Follows, c.Links.Asks[0], c.Links.Asks[1]} {
		if link != 0 {
			links = append(links, link)
		}
	}
	return links
}

// saveUnmatched commits the calls that no other batch has saved. A running call
// needs no saving, since it is offered again as it goes on. A second copy does no harm.
func (s *Store) saveUnmatched(ctx context.Context, offers []Share) error {
	if len(offers) == 0 {
		return nil
	}
	if err := s.savingUnmatched.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.savingUnmatched.Release(1)
	var calls []*SharedCall
	var record arms.Call
	for _, o := range offers {
		if o.saved || o.Call.Ending == arms.Running || len(linksOf(&o.Call, o.Part.Phase)) == 0 {
			continue
		}
		record = o.Record()
		if err := checkCall(&record); err != nil {
			return err
		}
		calls = append(calls, o.SharedCall)
	}
	if len(calls) == 0 {
		return nil
	}
	var r unmatchedRow
	err := pgx.BeginTxFunc(ctx, s.live, writing, func(tx pgx.Tx) error {
		return copyInto(ctx, tx, "unmatched_calls", r.columns(), len(calls), func(i int) { r.load(calls[i]) })
	})
	for _, c := range calls {
		c.saved = err == nil
	}
	return err
}

// unmatchedRow is a row of unmatched_calls.
type unmatchedRow struct {
	row
	experiments, phases bigints
	arms                texts
}

func (r *unmatchedRow) columns() []column {
	shared := without(r.row.columns(), "experiment_id", "phase", "arm")
	return append(shared, column{"keys", &r.keys}, column{"experiments", &r.experiments}, column{"phases", &r.phases}, column{"arms", &r.arms})
}

func (r *unmatchedRow) load(u *SharedCall) {
	r.Call, r.keys, r.experiments, r.phases, r.arms = u.Call, r.keys[:0], r.experiments[:0], r.phases[:0], r.arms[:0]
	r.Flags |= arms.Unmatched
	for i := range u.Parts {
		p := &u.Parts[i]
		if p.Flags&arms.Unmatched == 0 {
			continue
		}
		r.experiments, r.phases, r.arms = append(r.experiments, p.Experiment), append(r.phases, int64(p.Phase)), append(r.arms, p.Arm)
		for _, link := range linksOf(&u.Call, p.Phase) {
			if !slices.Contains(r.keys, int64(link)) {
				r.keys = append(r.keys, int64(link))
			}
		}
	}
}

// noteNewLinks has the table searched for the links that a call brings to a turn, which may be nil.
func (w *writer) noteNewLinks(state *phaseState, c *arms.Call, turn *row) {
	if !state.LeftUnmatched || w.importing { // a file's calls are from another time or place than the proxy's
		return
	}
	for _, link := range linksOf(c, c.Phase) {
		if turn == nil || !slices.Contains(turn.keys, w.key(link)) {
			w.newLinks = append(w.newLinks, link)
		}
	}
}

// takeUnmatched stores the offered and the waiting calls that the experiment's turns lead to.
func (w *writer) takeUnmatched(ctx context.Context, offers []Share) error {
	held, err := w.heldLinks(ctx, offers)
	if err != nil {
		return err
	}
	search := linkSearch{seen: map[uint64]bool{}}
	search.add(w.newLinks...)
	maps.Copy(search.seen, held) // the others were looked for when a turn gained them
	var taken Batch
	for _, o := range offers {
		links := linksOf(&o.Call, o.Part.Phase)
		if slices.ContainsFunc(links, func(link uint64) bool { return search.seen[link] }) {
			taken.Shares = append(taken.Shares, o)
			search.add(links...)
			continue
		}
		state, err := w.phaseState(ctx, o.Part.Phase)
		if err != nil {
			return err
		}
		state.LeftUnmatched = true
	}
	if err := w.followLinks(ctx, &search, &taken); err != nil || len(taken.Shares)+len(taken.Calls) == 0 {
		return err
	}
	if err := taken.check(); err != nil {
		return err
	}
	return w.storeBatch(ctx, &taken)
}

// heldLinks returns those of the offered calls' links that one of the experiment's turns has.
func (w *writer) heldLinks(ctx context.Context, offers []Share) (map[uint64]bool, error) {
	held, keys := map[uint64]bool{}, make([]int64, 0, 2*len(offers))
	if len(offers) == 0 {
		return held, nil
	}
	for _, o := range offers {
		for _, link := range linksOf(&o.Call, o.Part.Phase) {
			keys = append(keys, w.key(link))
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys) // many may share a link that many turns have
	const query = `
		SELECT key FROM unnest($2::bigint[]) probe(key),
		LATERAL (SELECT FROM turns WHERE keys @> ARRAY[key] AND experiment_id = $1 LIMIT 1) turn`
	keys, err := collect[int64](ctx, w.tx, query, w.id, keys)
	for _, key := range keys {
		held[uint64(w.key(uint64(key)))] = true // making a key is its own reverse
	}
	return held, err
}

// linkSearch holds the links that are yet to be looked for.
type linkSearch struct {
	seen map[uint64]bool
	next []int64
}

func (s *linkSearch) add(links ...uint64) {
	for _, link := range links {
		if !s.seen[link] {
			s.seen[link], s.next = true, append(s.next, int64(link))
		}
	}
}

// followLinks adds the waiting calls that have one of the links, then those that have one of theirs, and so on.
func (w *writer) followLinks(ctx context.Context, search *linkSearch, taken *Batch) error {
	const waiting = `unnest($2::bigint[]) wanted(key), LATERAL (
		SELECT * FROM unmatched_calls, unnest(experiments, phases, arms) part(experiment_id, phase, arm)
		WHERE keys @> ARRAY[key] AND experiment_id = $1 ORDER BY started_at DESC LIMIT $3) found`
	for len(search.next) > 0 {
		keys := search.next
		search.next = nil
		err := scanRows(ctx, w.tx, func(r *row) error {
			search.add(linksOf(&r.Call, r.Phase)...)
			taken.Calls = append(taken.Calls, r.Clone())
			return nil
		}, waiting, w.id, keys, arms.MaxTurnCalls)
		if err != nil {
			return err
		}
	}
	return nil
}

// dropUnmatched removes some of the calls that were received before a time.
func (s *Store) dropUnmatched(ctx context.Context, before time.Time) error {
	const query = `
		DELETE FROM unmatched_calls WHERE ctid = ANY(ARRAY(
			SELECT ctid FROM unmatched_calls WHERE received_at < $1 ORDER BY received_at LIMIT $2 FOR UPDATE SKIP LOCKED))`
	_, err := s.live.Exec(ctx, query, before, maxTaskPages*pageRows)
	return err
}

// forgetUnmatched removes the calls that only the experiment, which is being deleted, could still need.
func (w *writer) forgetUnmatched(ctx context.Context) error {
	const query = `
		DELETE FROM unmatched_calls WHERE $1 = ANY(experiments) AND NOT experiments && ARRAY(SELECT id FROM experiments WHERE id <> $1)`
	_, err := w.tx.Exec(ctx, query, w.id)
	return err
}
