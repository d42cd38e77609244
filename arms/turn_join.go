package arms

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A turn takes no more calls once it has MaxTurnCalls, or began MaxTurnTime ago.
// The next call then begins another.
const (
	MaxTurnCalls = 1000
	MaxTurnTime  = time.Hour
)

// RetrySlack is how long before a call's recorded end its retry may start, since a
// server learns of a hang-up a moment after the caller has moved on.
const RetrySlack = time.Second

// Joinable reports whether the call by itself shows that its turn may have others.
// Any other call is a turn of one, unless it MayRetry a call that failed.
func (c *Call) Joinable() bool {
	l := &c.Links
	return c.joins() && (c.Turn != "" || l.Follows != 0 || l.Asks != [2]uint64{} ||
		l.Repeats != 0 && (c.Attempt > 0 || c.Failed()))
}

// MayRetry reports whether the call would join a failed one with the same request.
// Without a unit, another person may have sent it, so it must say that it is a retry.
func (c *Call) MayRetry() bool {
	return c.joins() && c.Links.Repeats != 0 && c.Source != FromReplay && (c.Unit != "" || c.Attempt > 0)
}

func (c *Call) joins() bool { return !c.Preview && c.Flags&(Copy|PartOfTurn) == 0 }

// Failed reports whether the call has ended, and not well.
func (c *Call) Failed() bool { return c.Ending != OK && c.Ending != Running }

// TurnKey stands for a turn's id. Apps may number each unit's turns from 1, so an id
// holds within its unit.
func TurnKey(id, unit string, phase int) uint64 {
	if id == "" {
		return 0
	}
	return (xxhash.Sum64String(id)+31*xxhash.Sum64String(unit))*31 + uint64(phase)
}

// Ends returns the earliest and the latest time at which the call can have ended.
// They differ while it runs, and if it was lost.
func (c *Call) Ends() (earliest, latest time.Time) {
	ran, most := c.ran(), 0.0
	if c.Ending == Running || c.Ending == Lost {
		most = c.Timeout.Value
	}
	start := c.StartedAt.Truncate(time.Microsecond) // as it is stored
	return start.Add(FromMilliseconds(ran.Value)), start.Add(FromMilliseconds(max(ran.Value, most)))
}

// ran returns how long the call is known to have run.
func (c *Call) ran() Maybe[float64] {
	if c.Ending == Timeout {
		return c.Total.Or(c.Timeout)
	}
	return c.Total
}

// Join sorts the calls, and returns each turn's calls in the order of their start. The
// result does not depend on the order given, if the calls have ids. A call joins:
//   - the last turn with its Turn id;
//   - the last call that asked for the tool results that it brings;
//   - the last failed call with the same request that has not yet been retried.
//
// It does so only if it starts within gap of their end.
func Join(calls []*Call, gap time.Duration) (turns [][]*Call) {
	slices.SortStableFunc(calls, func(a, b *Call) int {
		if order := cmp.Compare(a.StartedAt.UnixMicro(), b.StartedAt.UnixMicro()); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Attempt, b.Attempt), strings.Compare(a.ID, b.ID))
	})
	j := joiner{gap: gap, nodes: make([]node, len(calls)), last: make(map[uint64]int, len(calls)), failed: map[uint64][]int{}}
	for i, c := range calls {
		j.add(i, c)
	}
	places, room := make([]int, len(calls)), make([]*Call, len(calls))
	for i, c := range calls {
		first := j.first(i)
		if size := j.nodes[i].calls; first == i {
			places[i], turns, room = len(turns), append(turns, room[:0:size]), room[size:]
		}
		turns[places[first]] = append(turns[places[first]], c)
	}
	return turns
}

// joiner is a union-find over calls, numbered in the order of their start.
type joiner struct {
	gap    time.Duration
	nodes  []node
	last   map[uint64]int   // the last call with each turn key, and each of Links.Asks
	failed map[uint64][]int // the calls that await a retry, by request
}

type node struct {
	*Call
	parent int
	// A turn's first call holds these for the turn.
	calls int
	end   time.Time
}

func (j *joiner) first(i int) int {
	for j.nodes[i].parent != i {
		j.nodes[i].parent = j.nodes[j.nodes[i].parent].parent
		i = j.nodes[i].parent
	}
	return i
}

func (j *joiner) add(i int, c *Call) {
	_, end := c.Ends()
	if j.nodes[i] = (node{c, i, 1, end}); !c.joins() {
		return
	}
	id, phase := TurnKey(c.Turn, c.Unit, c.Phase), uint64(c.Phase)
	if earlier, ok := j.last[id]; ok && j.near(j.nodes[j.first(earlier)].end, c) {
		j.unite(earlier, i)
	}
	if earlier, ok := j.last[c.Links.Follows+phase]; ok {
		if _, end := j.nodes[earlier].Ends(); j.near(end, c) {
			j.unite(earlier, i)
		}
	}
	if c.MayRetry() {
		j.joinRetry(i, c)
	}
	if id != 0 {
		j.last[id] = i
	}
	for _, ask := range c.Links.Asks {
		if ask != 0 {
			j.last[ask+phase] = i
		}
	}
	if c.Links.Repeats != 0 && c.Failed() {
		j.failed[c.Links.Repeats] = append(j.failed[c.Links.Repeats], i)
	}
}

func (j *joiner) near(end time.Time, c *Call) bool {
	return !c.StartedAt.Truncate(time.Microsecond).After(end.Add(j.gap))
}

// joinRetry takes only an attempt in the same arm. A retry without a unit may land in
// another, and is then no reason to leave out the failure.
func (j *joiner) joinRetry(i int, c *Call) {
	const lookBack = 100 // bounds the work when many send one request
	waiting := j.failed[c.Links.Repeats]
	for at := len(waiting) - 1; at >= max(len(waiting)-lookBack, 0); at-- {
		attempt := &j.nodes[waiting[at]]
		earliest, latest := attempt.Ends()
		if attempt.Arm == c.Arm && attempt.Phase == c.Phase && j.near(latest, c) && !c.StartedAt.Add(RetrySlack).Before(earliest) {
			j.unite(waiting[at], i)
			j.failed[c.Links.Repeats] = slices.Delete(waiting, at, at+1)
			return
		}
	}
}

func (j *joiner) unite(earlier, newest int) {
	a, b := j.first(earlier), j.first(newest)
	into, from := &j.nodes[min(a, b)], &j.nodes[max(a, b)]
	if a == b || into.calls+from.calls > MaxTurnCalls || j.nodes[newest].StartedAt.Sub(into.StartedAt) > MaxTurnTime {
		return
	}
	from.parent, into.calls = min(a, b), into.calls+from.calls
	if from.end.After(into.end) {
		into.end = from.end
	}
}
