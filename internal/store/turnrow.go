package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// maxRefoldCalls is the size of a phase up to which a late call may change a turn that the
// stored tallies hold. They are then made again, which takes about a second.
const maxRefoldCalls = 250_000

// longestUnnotedWait bounds the open turns, which every report reads.
const longestUnnotedWait = 10 * time.Minute

// turnFields is what a row of turns has beyond a call's.
type turnFields struct {
	isTurn bool
	sums   arms.TurnSums

	callIDs texts   // in order; the first is the row's own id
	keys    bigints // by which a call finds the turn
	endedAt time.Time
	failed  bool // one of its calls did, so a retry may join it
	// Until openUntil, reports read the row afresh. It is zero once the turn has closed, and may be folded.
	openUntil time.Time
}

func (t *turnFields) columns() []column {
	return []column{
		{"ended_at", (*timestamp)(&t.endedAt)},
		{"open_until", (*timestamp)(&t.openUntil)},
		{"retry_ms", &t.sums.RetryMs},
		{"tool_ms", &t.sums.ToolMs},
		{"extra_calls", integer[int]{&t.sums.ExtraCalls}},
		{"retries", integer[int]{&t.sums.Retries}},
		{"mixed", (*boolean)(&t.sums.Mixed)},
		{"at_limit", (*boolean)(&t.sums.AtLimit)},
		{"failed", (*boolean)(&t.failed)},
		{"call_ids", &t.callIDs},
		{"keys", &t.keys},
	}
}

func (r *row) layer() tally.Layer {
	switch {
	case r.isTurn:
		return tally.Turns
	case r.joined != "":
		return tally.Members
	}
	return tally.Single
}

// open reports whether the row is kept out of the stored tallies for now.
func (r *row) open() bool { return r.Ending == arms.Running || !r.openUntil.IsZero() }

// folded reports whether the phase's stored tallies of final rows hold the row.
func (r *row) folded(state *phaseState) bool {
	through := state.Folded[finalRows]
	return !r.open() && !r.provisional && (r.batch <= through || r.history.storedBy(through))
}

// fixed reports whether the row must stay in the tallies as it is, since making them
// again would take too long, or would lose what retention has removed.
func (r *row) fixed(state *phaseState) bool {
	return r.folded(state) && (state.Calls > maxRefoldCalls || !state.Cutoff.IsZero())
}

// withdraw has every tally that may hold the row made again, since a tally cannot subtract.
func (w *writer) withdraw(state *phaseState, r *row) {
	switch {
	case r.open():
		return
	case r.provisional:
		state.Replaced, state.Folded[provisionalRows] = w.batch, 0
	case r.folded(state):
		state.Folded[finalRows], state.unfolded = 0, state.unfolded+state.Calls
		fallthrough
	default:
		state.Rejoined = w.batch
	}
	w.changed(state)
}

// newTurn makes the row of the turn of these calls.
func (w *writer) newTurn(calls []*arms.Call, state *phaseState) *row {
	turn := arms.TurnOf(calls, state.gap)
	r := &row{Call: turn.Call, turnFields: turnFields{isTurn: true, sums: turn.TurnSums}}
	r.Links, state.LongestToolMs = arms.Links{}, max(state.LongestToolMs, turn.LongestToolMs)
	r.keys = make(bigints, 0, 3*len(calls))
	for i, c := range calls {
		if i > 0 && !c.Noted { // nothing was heard of the turn until this call ended
			state.LongestToolMs = max(state.LongestToolMs, turn.LongestToolMs+c.Total.Value)
		}
		r.callIDs, r.keys = append(r.callIDs, c.ID), append(w.appendKeys(r.keys, c), w.key(arms.TurnKey(r.Turn, c.Unit, c.Phase)))
		if c.Turn != "" {
			r.keys = append(r.keys, w.outcomeKey(c.Turn))
		}
		if _, end := c.Ends(); !c.StartedAt.IsZero() && end.After(r.endedAt) {
			r.endedAt = end
		}
		r.provisional, r.failed = r.provisional || c.Ending == arms.Lost, r.failed || c.Failed() && c.Links.Repeats != 0
	}
	slices.Sort(r.keys)
	r.keys = slices.Compact(r.keys)
	// It stays open from its last change, so that a backlog from several servers has time to arrive.
	if !w.importing || r.Ending == arms.Running {
		if r.openUntil = time.Now().Add(state.gap + lostGrace); !r.Noted { // its next call will be known only once it has ended
			r.openUntil = r.openUntil.Add(min(time.Duration(state.LongestToolMs)*time.Millisecond, longestUnnotedWait))
		}
	}
	return r
}

// key makes a link particular to the experiment, since all share one index.
func (w *writer) key(link uint64) int64 { return int64(link) ^ w.id }

func (w *writer) outcomeKey(turn string) int64 { return hash(turn) ^ w.id }

// appendKeys adds what the call may have in common with another of its turn.
func (w *writer) appendKeys(keys []int64, c *arms.Call) []int64 {
	for _, link := range linksOf(c, c.Phase) {
		keys = append(keys, w.key(link))
	}
	if c.Links.Repeats != 0 && (c.Failed() || c.Attempt > 0) { // a failure finds any other retry among the calls
		keys = append(keys, w.key(c.Links.Repeats))
	}
	return keys
}

// stageTurn puts next in the place of old. Either may be nil.
func (w *writer) stageTurn(state *phaseState, old, next *row) {
	if old != nil {
		w.deletes["turns"] = append(w.deletes["turns"], old.ID)
		w.units.count(state, old, -1)
	}
	if next != nil {
		w.insert(state, next)
		w.units.count(state, next, +1)
	}
}

// withFacts returns a closed turn with the facts that a new record of it adds, and
// reports whether it then has the same facts as that record.
func (w *writer) withFacts(old, fresh *row) (next *row, same bool) {
	next = old.amended(&arms.Outcome{E2E: fresh.E2E, Stages: fresh.Stages, Score: fresh.Score}, w.batch)
	return next, next.E2E == fresh.E2E && next.Score == fresh.Score && maps.Equal(next.Stages, fresh.Stages)
}

const dueForClosing = `open_until < $1 AND ending <> 'running'`

func (w *writer) closeTurns(ctx context.Context, now time.Time) (more bool, err error) {
	const query = `
		UPDATE turns SET open_until = NULL, batch = $3 WHERE experiment_id = $2
		AND id = ANY(ARRAY(SELECT id FROM turns WHERE ` + dueForClosing + ` AND experiment_id = $2 LIMIT $4)) RETURNING phase`
	phases, err := collect[int](ctx, w.tx, query, now, w.id, w.batch, pageRows)
	for _, phase := range phases {
		state, err := w.phaseState(ctx, phase)
		if err != nil {
			return false, err
		}
		w.changed(state)
	}
	return len(phases) == pageRows, err
}

// passOnOutcomes gives each waiting outcome whose id is that of a turn to the last call
// of the latest such turn. One that came more than a gap before that turn began is dropped: it was
// meant for an earlier turn with the same id, which the experiment did not count.
func (w *writer) passOnOutcomes(ctx context.Context) error {
	ids, keys := w.turnIDs, make([]int64, len(w.turnIDs))
	if w.turnIDs = nil; len(ids) == 0 {
		return nil
	}
	for i, id := range ids {
		keys[i] = w.outcomeKey(id)
	}
	state, err := w.phaseState(ctx, 0)
	if err == nil {
		err = state.readGap(ctx, w.tx, w.id)
	}
	if err != nil {
		return err
	}
	const query = `
		SELECT DISTINCT ON (waiting.id) waiting.id, latest.id, outcome, (started_at > received_at + $4::interval) IS TRUE
		FROM unnest($2::text[], $3::bigint[]) wanted(id, key)
		JOIN waiting_outcomes waiting ON waiting.experiment_id = $1 AND waiting.id = wanted.id,
		LATERAL (SELECT call_ids[cardinality(call_ids)] AS id, started_at FROM turns WHERE keys @> ARRAY[key] AND experiment_id = $1
			ORDER BY ended_at DESC NULLS LAST LIMIT 1) latest
		WHERE waiting.id = ANY($2) AND latest.id <> waiting.id`
	var (
		passed       []string
		batch        Batch
		turnID, call string
		outcome      *arms.Outcome
		tooEarly     bool
	)
	rows, _ := w.tx.Query(ctx, query, w.id, ids, keys, state.gap)
	_, err = pgx.ForEachRow(rows, []any{&turnID, &call, &outcome, &tooEarly}, func() error {
		if outcome.ID = call; !tooEarly {
			batch.Outcomes = append(batch.Outcomes, *outcome)
		}
		passed, outcome = append(passed, turnID), nil
		return nil
	})
	if err != nil || len(passed) == 0 {
		return err
	}
	if _, err := w.tx.Exec(ctx, `DELETE FROM waiting_outcomes`+byID, w.id, passed); err != nil {
		return err
	}
	return w.storeBatch(ctx, &batch)
}
