package store

import (
	"maps"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

// outcomeHistory says which of a row's facts came as outcomes. A tally that has seen
// the row before can then add just the facts that it lacks.
type outcomeHistory struct {
	Stored   int64       `json:"stored"` // the batch that first stored the row
	Outcomes []amendment `json:"outcomes"`
}

type amendment struct {
	Batch int64        `json:"batch"`
	Facts arms.Outcome `json:"facts"`
}

// addFacts adds to known the facts that it lacks, and returns them. It changes no map.
func addFacts(known, offered *arms.Outcome) (fresh arms.Outcome, changed bool) {
	if !known.E2E.Known {
		known.E2E, fresh.E2E = offered.E2E, offered.E2E
	}
	if !known.Score.Known {
		known.Score, fresh.Score = offered.Score, offered.Score
	}
	for _, name := range slices.Sorted(maps.Keys(offered.Stages)) {
		if _, seen := known.Stages[name]; !seen && len(known.Stages)+len(fresh.Stages) < arms.MaxStages {
			if fresh.Stages == nil {
				fresh.Stages = map[string]float64{}
			}
			fresh.Stages[name] = offered.Stages[name]
		}
	}
	known.Stages = overlay(fresh.Stages, known.Stages)
	return fresh, fresh.E2E.Known || fresh.Score.Known || len(fresh.Stages) > 0
}

// overlay returns the entries of both maps, top's where they differ. It changes neither.
func overlay[V any](base, top map[string]V) map[string]V {
	switch {
	case len(base) == 0:
		return top
	case len(top) == 0:
		return base
	}
	both := maps.Clone(base)
	maps.Copy(both, top)
	return both
}

// amended returns a copy of the row with those of the outcome's facts that it
// lacks, or the row itself if it lacks none.
func (r *row) amended(outcome *arms.Outcome, batch int64) *row {
	facts := arms.Outcome{E2E: r.E2E, Stages: r.Stages, Score: r.Score}
	fresh, changed := addFacts(&facts, outcome)
	if !changed {
		return r
	}
	next := *r
	next.E2E, next.Stages, next.Score, next.batch = facts.E2E, facts.Stages, facts.Score, batch
	if len(r.history.Outcomes) == 0 {
		if r.batch == batch && r.final() {
			return &next // no tally has seen it without them, and no record will replace it
		}
		next.history.Stored = r.batch
	}
	next.history.Outcomes = append(slices.Clip(r.history.Outcomes), amendment{batch, fresh})
	return &next
}

// removeFacts removes from a call the facts that an outcome has. It changes no map.
func removeFacts(c *arms.Call, outcome *arms.Outcome) {
	if outcome.E2E.Known {
		c.E2E = arms.Maybe[float64]{}
	}
	if outcome.Score.Known {
		c.Score = arms.Maybe[float64]{}
	}
	if len(outcome.Stages) > 0 {
		c.Stages = maps.Clone(c.Stages)
		for name := range outcome.Stages {
			delete(c.Stages, name)
		}
	}
}

// outcomesAfter joins the outcomes that came after a batch.
func (h *outcomeHistory) outcomesAfter(batch int64) *arms.Outcome {
	var all arms.Outcome
	for i := range h.Outcomes {
		if h.Outcomes[i].Batch > batch {
			addFacts(&all, &h.Outcomes[i].Facts)
		}
	}
	return &all
}

// storedBy reports whether a row that changed after a batch was there before it too.
func (h *outcomeHistory) storedBy(batch int64) bool { return len(h.Outcomes) > 0 && h.Stored <= batch }
