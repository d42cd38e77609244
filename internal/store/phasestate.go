package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// A phase keeps tallies for the first values of its tags, which are mostly the
// common ones. Other filters fold raw calls.
const (
	maxValuesOfTag = 12
	maxSegments    = 48 // at most the bits of a bitSet
)

// A rowClass is the rows of a phase that are tallied together. A tally cannot
// subtract, so lost calls are kept apart, and folded again when one is replaced.
type rowClass int

const (
	finalRows rowClass = iota
	provisionalRows
)

var rowClasses = [...]rowClass{finalRows, provisionalRows}

func (c rowClass) condition() string {
	if c == provisionalRows {
		return "provisional"
	}
	return "NOT provisional"
}

// phaseState is a phase's row in the ledgers table. It is small, and is saved with every write.
type phaseState struct {
	Arms     []string  `json:"arms"`     // numbered by position in unitArms
	Segments []segment `json:"segments"` // the first is the whole phase
	// Crowded lists the tags that have both values with a segment and values without.
	Crowded []string `json:"crowded"`

	// These are batch numbers.
	Changed  int64                  `json:"changed"`  // the last to change an ended call
	Replaced int64                  `json:"replaced"` // the last to take a row out of provisionalRows
	Rejoined int64                  `json:"rejoined"` // the last to change a final row by more than an outcome
	Folded   [len(rowClasses)]int64 `json:"folded"`   // the last in the stored tallies, or 0 for none

	PackLayout int64 `json:"pack_layout"` // 0 unless the packs hold all that the final tallies do

	Dropped int64     `json:"dropped"`
	Cutoff  time.Time `json:"cutoff,omitzero"` // retention has removed calls from before it

	Calls         int64     `json:"calls"`                    // stored since JoinedSince
	JoinedSince   time.Time `json:"joined_since,omitzero"`    // 1970, unless an earlier release began the phase
	LongestToolMs float64   `json:"longest_tool_ms"`          // the longest that a turn has gone unheard of
	LeftUnmatched bool      `json:"left_unmatched,omitempty"` // it has declined an offer, so unmatched_calls may hold some of its calls

	gap      time.Duration // once readGap has been called
	phase    int
	unfolded int64
	byTag    map[string]map[string]int // positions in Segments, by tag and value
}

// segment is the calls that have one value of a tag. Its counts include running calls.
type segment struct {
	Tag        string           `json:"tag"`
	Value      string           `json:"value"`
	Units      map[string]int64 `json:"units"`
	Crossovers int64            `json:"crossovers"`
}

// bitSet has a bit for each position in a list, such as a phase's Segments.
type bitSet uint64

func (s bitSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for s != 0 && yield(bits.TrailingZeros64(uint64(s))) {
			s &= s - 1
		}
	}
}

// readPhaseState returns the phase's state, which is empty if it has had no call.
func readPhaseState(ctx context.Context, db querier, id int64, phase int) (*phaseState, error) {
	const query = `SELECT unfolded, ledger FROM ledgers WHERE experiment_id = $1 AND phase = $2`
	state := &phaseState{phase: phase, Segments: []segment{{Units: map[string]int64{}}}, byTag: map[string]map[string]int{}}
	var data []byte
	err := db.QueryRow(ctx, query, id, phase).Scan(&state.unfolded, &data)
	if errors.Is(err, pgx.ErrNoRows) {
		state.JoinedSince = time.Unix(0, 0).UTC()
		return state, found(db.QueryRow(ctx, `SELECT FROM heads WHERE experiment_id = $1`, id).Scan())
	}
	if err == nil {
		err = json.Unmarshal(data, state)
	}
	if err != nil {
		return nil, err
	}
	for position := 1; position < len(state.Segments); position++ {
		state.index(position)
	}
	return state, nil
}

// readGap reads the phase's turn_gap, or the last phase's for one that an import is about to add.
func (state *phaseState) readGap(ctx context.Context, db querier, id int64) error {
	if state.gap > 0 {
		return nil
	}
	const query = `
		SELECT json_build_object('turn_gap', definition->'turn_gap') FROM phases
		WHERE experiment_id = $1 AND number <= $2 ORDER BY number DESC LIMIT 1`
	var e arms.Experiment
	err := db.QueryRow(ctx, query, id, state.phase).Scan(&e)
	state.gap = e.MaxTurnGap()
	return found(err)
}

// phasesWithCalls returns the phases that have had calls.
func phasesWithCalls(ctx context.Context, db querier, id int64) ([]int, error) {
	return collect[int](ctx, db, `SELECT phase FROM ledgers WHERE experiment_id = $1 ORDER BY phase`, id)
}

func (state *phaseState) queueSave(batch *pgx.Batch, id int64) {
	const query = `
		INSERT INTO ledgers AS old (experiment_id, phase, unfolded, unfolded_since, ledger) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (experiment_id, phase) DO UPDATE SET unfolded = excluded.unfolded, ledger = excluded.ledger,
			unfolded_since = CASE WHEN old.unfolded > 0 THEN old.unfolded_since ELSE excluded.unfolded_since END`
	batch.Queue(query, id, state.phase, state.unfolded, time.Now(), state)
}

func (state *phaseState) index(position int) {
	s := &state.Segments[position]
	if state.byTag[s.Tag] == nil {
		state.byTag[s.Tag] = map[string]int{}
	}
	state.byTag[s.Tag][s.Value] = position
}

// segmentsOf returns the segments that a call with these tags is in.
func (state *phaseState) segmentsOf(tags map[string]string) bitSet {
	set := bitSet(1)
	for tag, value := range tags {
		set |= 1 << state.byTag[tag][value]
	}
	return set
}

// addSegments adds the segments of a new call that there is room for, and reports whether
// some had none. Room never comes back, so a segment has all its calls from the first.
func (state *phaseState) addSegments(tags map[string]string) (crowded bool) {
	for tag, value := range tags {
		switch values := state.byTag[tag]; {
		case values[value] > 0:
		case len(values) < maxValuesOfTag && len(state.Segments) < maxSegments:
			state.Segments = append(state.Segments, segment{Tag: tag, Value: value, Units: map[string]int64{}})
			state.index(len(state.Segments) - 1)
		default:
			crowded = true
			if len(values) > 0 && !slices.Contains(state.Crowded, tag) {
				state.Crowded = append(state.Crowded, tag)
			}
		}
	}
	return crowded
}

// selectCalls narrows the search for a value that has no segment to the rows that have such values.
func (state *phaseState) selectCalls(id int64, filter *arms.Filter) selection {
	calls := selectCalls(id, filter)
	for tag, value := range filter.Tags {
		if state.byTag[tag][value] == 0 {
			calls.where += " AND crowded"
			break
		}
	}
	return calls
}

// segmentFor returns the segment that holds just the filter's calls, if there is one.
func (state *phaseState) segmentFor(filter *arms.Filter) (position int, ok bool) {
	rest := *filter
	rest.Tags = nil
	if !rest.WholePhase() || len(filter.Tags) > 1 {
		return 0, false
	}
	for tag, value := range filter.Tags {
		position, ok = state.byTag[tag][value]
		return position, ok
	}
	return 0, true
}

// covers reports whether every value of the tag has a segment.
func (state *phaseState) covers(tag string) bool {
	if len(state.byTag[tag]) == 0 {
		return len(state.Segments) < maxSegments // it would have had room, so no call has it
	}
	return !slices.Contains(state.Crowded, tag)
}

// addUnits adds to an arm's count of units in each of the segments.
func (state *phaseState) addUnits(arm string, segments bitSet, n int64) {
	for position := range segments.all() {
		state.Segments[position].Units[arm] += n
	}
}

// armNumber returns the arm's position in Arms, adding it if it is new.
func (state *phaseState) armNumber(arm string) int {
	if !slices.Contains(state.Arms, arm) {
		state.Arms = append(state.Arms, arm)
	}
	return slices.Index(state.Arms, arm)
}

// PastRetention is the Refusal of a filter that reaches back to calls that are gone.
type PastRetention struct {
	Refusal
	Cutoff time.Time // every call since is kept
}

func (p *PastRetention) Unwrap() error { return &p.Refusal }

// checkSince refuses to pick among calls from a time of which some are gone.
func checkSince(since, cutoff time.Time) error {
	if !since.Before(cutoff) {
		return nil
	}
	from := cutoff.Add(time.Second - 1).UTC().Format(time.RFC3339) // rounded up
	return &PastRetention{Refusal{fmt.Sprintf("retention has removed calls from before %s, so they cannot be filtered or broken down: "+
		"set since to that time or later, or ask for the whole phase", from)}, cutoff}
}
