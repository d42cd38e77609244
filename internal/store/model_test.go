package store

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// model is the store's rules at their plainest: no batches, no tallies.
type model struct {
	calls    map[string]arms.Call // as they came
	outcomes map[string]arms.Outcome
}

func newModel() *model { return &model{map[string]arms.Call{}, map[string]arms.Outcome{}} }

func (m *model) write(b Batch) {
	for _, c := range b.Open {
		known, ok := m.calls[c.ID]
		if !ok {
			m.calls[c.ID] = c
		} else if known.Ending == arms.Running {
			known.TTFT, known.Total = known.TTFT.Or(c.TTFT), arms.Some(max(known.Total.Value, c.Total.Value))
			m.calls[c.ID] = known
		}
	}
	for _, c := range b.Calls {
		m.end(c)
	}
	for _, o := range b.Outcomes {
		m.learn(o)
	}
}

func (m *model) end(c arms.Call) {
	start, started := m.calls[c.ID]
	if started && start.Ending != arms.Running && (start.Ending != arms.Lost || c.Ending == arms.Lost) {
		return
	}
	if started {
		c.Phase, c.Noted, c.Preview = start.Phase, true, c.Preview || start.Preview
		c.Unit, c.Timeout, c.Tags = cmp.Or(c.Unit, start.Unit), c.Timeout.Or(start.Timeout), firstOf(c.Tags, start.Tags)
		if c.StartedAt.IsZero() {
			c.StartedAt = start.StartedAt
		}
		if c.Ending == arms.Lost {
			c.TTFT, c.Total = c.TTFT.Or(start.TTFT), arms.Some(max(c.Total.Value, start.Total.Value))
		}
	}
	m.learn(arms.Outcome{ID: c.ID, E2E: c.E2E, Stages: c.Stages, Score: c.Score})
	m.calls[c.ID] = c
}

func (m *model) learn(o arms.Outcome) {
	known := m.outcomes[o.ID]
	m.outcomes[o.ID] = arms.Outcome{E2E: known.E2E.Or(o.E2E), Score: known.Score.Or(o.Score), Stages: firstOf(known.Stages, o.Stages)}
}

func firstOf[V any](first, second map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, second)
	maps.Copy(both, first)
	return both
}

func (m *model) loseOverdue(now time.Time) {
	for _, c := range m.calls {
		if c.Ending == arms.Running && now.Sub(c.StartedAt) > time.Duration(c.Timeout.Value)*time.Millisecond+lostGrace {
			c.Ending = arms.Lost
			m.end(c)
		}
	}
}

// passing returns the calls that pass the filter, running ones too, by id.
func (m *model) passing(filter arms.Filter) (calls []arms.Call) {
	for _, id := range slices.Sorted(maps.Keys(m.calls)) {
		c, facts := m.calls[id], m.outcomes[id]
		if c.Ending != arms.Running {
			c.E2E, c.Stages, c.Score = facts.E2E, facts.Stages, facts.Score
		}
		if (filter.Phase == arms.AllPhases || c.Phase == filter.Phase) && filter.Keeps(&c) {
			calls = append(calls, c)
		}
	}
	return calls
}

// traffic draws records from so few ids that they repeat and contradict each other.
type traffic struct {
	*rand.Rand
	ids int
}

func pick[T any](r traffic, from ...T) T { return from[r.IntN(len(from))] }

func (r traffic) time() arms.Maybe[float64] { return arms.Some(float64(1+r.IntN(40_000)) / 4) }

func (r traffic) maybeTime() arms.Maybe[float64] { return pick(r, r.time(), arms.Maybe[float64]{}) }

func (r traffic) id() string { return fmt.Sprint("call", r.IntN(r.ids)) }

func (r traffic) open() arms.Call {
	c := arms.Call{
		ID: r.id(), StartedAt: noon.Add(time.Duration(r.IntN(3600)) * time.Second), Phase: pick(r, 1, 1, 1, 2),
		Arm: pick(r, "a", "b", "c"), Unit: pick(r, "", fmt.Sprint("user", r.IntN(6)), fmt.Sprint("user", r.IntN(60))),
		Ending: arms.Running, Streamed: true, TTFT: r.maybeTime(), Total: r.time(), Timeout: arms.Some(60_000.0),
		Attempt: pick(r, 0, 0, 0, 0, 1), Preview: r.IntN(12) == 0, Source: pick(r, arms.FromApp, arms.FromProxy),
		Flags: pick(r, 0, 0, 0, 0, 0, 0, arms.PromptVaried, arms.Unchangeable),
		Tags:  map[string]string{"region": pick(r, "eu", "us", ""), "customer": fmt.Sprint(r.IntN(2 * maxValuesOfTag))},
	}
	delete(c.Tags, pick(r, "region", "customer", "", ""))
	return c
}

func (r traffic) ended() arms.Call {
	c := r.open()
	c.Ending = pick(r, arms.OK, arms.OK, arms.OK, arms.Timeout, arms.Abandoned, arms.Error, arms.Lost, arms.Lost)
	if c.Ending != arms.Lost && r.IntN(2) == 0 {
		facts := r.outcome()
		c.E2E, c.Stages, c.Score, c.OutputTokens = facts.E2E, facts.Stages, facts.Score, arms.Some(r.Int64N(500))
	}
	if r.IntN(20) == 0 {
		c.StartedAt = time.Time{}
	}
	return c
}

func (r traffic) outcome() arms.Outcome {
	o := arms.Outcome{ID: r.id(), E2E: r.maybeTime(), Score: r.maybeTime()}
	if !o.E2E.Known || r.IntN(2) == 0 {
		o.Stages = map[string]float64{pick(r, "search", "rerank", "guard"): r.time().Value}
	}
	return o
}

func several[T any](r traffic, draw func() T) []T {
	drawn := make([]T, r.IntN(12))
	for i := range drawn {
		drawn[i] = draw()
	}
	return drawn
}

func (r traffic) batch() Batch {
	return Batch{Open: several(r, r.open), Calls: several(r, r.ended), Outcomes: several(r, r.outcome)}
}
