package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// rejoin brings one phase's turns up to date with a batch. It gathers the calls that
// the batch changes, and the calls of every turn that they belong to or could join.
// It joins those afresh, and replaces the turns that come out differently.
type rejoin struct {
	*writer
	state *phaseState
	known *callStates

	calls  map[string]*callState // gathered so far
	turns  map[string]*row       // as stored
	probes map[probe]period
	moves  pgx.Batch // of stored calls to another turn
}

// A probe is a search for turns. The calls that share one search once, over all their time.
type probe struct {
	key    int64
	member string // if not empty, only the turn that has this call
}

// joinTurns sets the turn of the batch's changed rows, which are not yet staged, and stages the turns.
func (w *writer) joinTurns(ctx context.Context, known *callStates) error {
	byPhase := map[*phaseState][]*callState{}
	for i := range known.all {
		if s := &known.all[i]; s.latest != s.stored {
			state, err := w.phaseState(ctx, s.latest.Phase)
			if err != nil {
				return err
			}
			if s.latest.Phase = state.phase; s.stored != nil {
				s.latest.joined = s.stored.joined
			}
			if s.latest.joined != "" || s.latest.Joinable() || s.latest.MayRetry() {
				byPhase[state] = append(byPhase[state], s)
			}
		}
	}
	for state, changed := range byPhase {
		j := rejoin{writer: w, state: state, known: known, turns: map[string]*row{}}
		if err := j.run(ctx, changed); err != nil {
			return err
		}
	}
	return nil
}

func (j *rejoin) run(ctx context.Context, changed []*callState) error {
	if err := j.state.readGap(ctx, j.tx, j.id); err != nil {
		return err
	}
	joined := slices.DeleteFunc(slices.Clone(changed), func(s *callState) bool {
		return s.latest.joined == "" && (!s.restated() || !s.latest.Joinable())
	})
	j.calls, j.probes = make(map[string]*callState, len(joined)), make(map[probe]period, len(joined))
	for _, s := range joined {
		j.gather(s)
	}
	if err := j.gatherEarlierRetries(ctx, changed); err != nil {
		return err
	}
	if err := j.gatherNewRetries(ctx, changed); err != nil {
		return err
	}
	if len(j.calls) == 0 {
		return nil
	}
	groups, err := j.regroup(ctx)
	if err != nil {
		return err
	}
	for _, calls := range groups {
		if c := calls[0]; len(calls) > 1 || c.Joinable() || j.calls[c.ID].latest.joined != "" {
			j.label(calls, j.replace(calls))
		}
	}
	for _, old := range j.turns { // those that were not replaced have been split or merged
		j.withdraw(j.state, old)
		j.stageTurn(j.state, old, nil)
	}
	return j.send(ctx, &j.moves)
}

// restated reports whether the batch changes more of the call than an outcome can.
func (s *callState) restated() bool {
	return s.latest != s.stored && (s.stored == nil || s.stored.Ending != s.latest.Ending || s.latest.Ending == arms.Running)
}

// stateOf returns what the batch makes of a stored call.
func (j *rejoin) stateOf(r *row) *callState {
	if at, inBatch := j.known.positions[r.ID]; inBatch {
		return &j.known.all[at]
	}
	return &callState{stored: r, latest: r}
}

// gather takes in a call, and prepares the search for the turns that it bears on.
func (j *rejoin) gather(s *callState) {
	r := s.latest
	if j.calls[r.ID] != nil {
		return
	}
	if j.calls[r.ID] = s; r.joined != "" {
		j.probe(&r.Call, j.key(arms.TurnKey(r.joined, r.Unit, r.Phase)), r.ID)
	}
	if s.restated() {
		for _, key := range j.appendKeys(make([]int64, 0, 5), &r.Call) {
			j.probe(&r.Call, key, "")
		}
	}
}

func (j *rejoin) probe(c *arms.Call, key int64, member string) {
	_, end := c.Ends()
	during := j.probes[probe{key, member}]
	during.cover(c.StartedAt, end)
	j.probes[probe{key, member}] = during
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// regroup reads the turns that the probes find, and their calls, and returns each turn's calls as they now join.
func (j *rejoin) regroup(ctx context.Context) (groups [][]*arms.Call, err error) {
	// A full turn takes no more calls, so a reused id reads only its latest.
	const found = `turns WHERE experiment_id = $1 AND id = ANY(ARRAY(
		SELECT turn.id FROM unnest($2::bigint[], $3::timestamptz[], $4::timestamptz[], $5::text[]) probe(key, since, until, member),
		LATERAL (SELECT * FROM turns WHERE keys @> ARRAY[key] AND experiment_id = $1 OFFSET 0) turn
		WHERE phase = $6 AND (ended_at >= since AND started_at <= until) IS NOT FALSE
			AND (member = ANY(call_ids) OR member = '' AND extra_calls + 1 < $7)))`
	n := len(j.probes)
	keys, members, since, until := make([]int64, 0, n), make([]string, 0, n), make([]time.Time, 0, n), make([]time.Time, 0, n)
	var unread []string
	for p, during := range j.probes {
		keys, members = append(keys, p.key), append(members, p.member)
		since, until = append(since, during.from.Add(-j.state.gap)), append(until, during.to.Add(j.state.gap))
	}
	err = scanTurns(ctx, j.tx, func(r *row) error {
		j.turns[r.ID] = r.clone()
		for _, id := range r.callIDs {
			if j.calls[id] == nil {
				unread = append(unread, id)
			}
		}
		return nil
	}, found, j.id, keys, since, until, members, j.state.phase, arms.MaxTurnCalls)
	if err == nil && len(unread) > 0 {
		var rows []*row
		rows, err = readCalls(ctx, j.tx, byID, j.id, unread)
		for _, r := range rows {
			j.calls[r.ID] = j.stateOf(r)
		}
	}
	var free []*arms.Call
	for _, s := range j.calls {
		if s.latest.joined == "" { // the others count only if their turn is still there
			free = append(free, &s.latest.Call)
		}
	}
	for _, turn := range j.turns {
		var calls []*arms.Call
		for _, id := range turn.callIDs {
			if s := j.calls[id]; s != nil {
				calls = append(calls, &s.latest.Call)
			}
		}
		if turn.fixed(j.state) && len(calls) > 0 {
			groups = append(groups, calls)
		} else {
			free = append(free, calls...)
		}
	}
	return append(groups, arms.Join(free, j.state.gap)...), err
}

// replace stages the turn of these calls, unless it is stored already, and returns its id.
func (j *rejoin) replace(calls []*arms.Call) string {
	next, old := j.newTurn(calls, j.state), j.turns[calls[0].ID]
	delete(j.turns, next.ID)
	changed, restated := false, old == nil || !slices.Equal(old.callIDs, next.callIDs)
	for _, c := range calls {
		s := j.calls[c.ID]
		changed, restated = changed || s.latest != s.stored, restated || s.restated()
		if s.restated() {
			j.noteNewLinks(j.state, c, old)
		}
		if c.Turn != "" && s.restated() && j.known.anyWaiting && !j.importing {
			j.turnIDs = append(j.turnIDs, c.Turn)
		}
	}
	switch {
	case old == nil:
	case !changed && !restated:
		return old.Turn
	case old.open():
	default:
		if amended, same := j.withFacts(old, next); old.fixed(j.state) || same && !restated {
			if amended != old {
				j.stageTurn(j.state, old, amended)
			}
			return old.Turn
		}
		j.withdraw(j.state, old)
	}
	j.stageTurn(j.state, old, next)
	return next.Turn
}

// label marks the calls as those of a turn.
func (j *rejoin) label(calls []*arms.Call, turn string) {
	for _, c := range calls {
		s := j.calls[c.ID]
		if s.latest.joined == turn {
			continue
		}
		if s.stored != nil && s.stored.joined == "" { // it was tallied as a turn by itself
			j.withdraw(j.state, s.stored)
		}
		if s.latest != s.stored {
			s.latest.joined = turn
		} else {
			j.moves.Queue(`UPDATE `+s.stored.table()+` SET joined = $3 WHERE experiment_id = $1 AND id = $2`, j.id, c.ID, turn)
		}
	}
}
