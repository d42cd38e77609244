package view

import (
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// Call is one call in a list.
type Call struct {
	Series                     Series
	ID, Started, Unit, Tags    string
	TTFT, Total, Input, Output string
	Deadline                   string
}

var deadlineLabels = map[arms.Deadline]string{
	arms.TotalDeadline:      "total deadline",
	arms.FirstTokenDeadline: "no first token",
	arms.IdleDeadline:       "stream went idle",
	arms.ProviderDeadline:   "provider's deadline",
}

// Calls words calls of the report's arms.
func (r *Report) Calls(calls []arms.Call) (shown []Call) {
	for _, c := range calls {
		shown = append(shown, Call{
			Series: SeriesOf(r.Named(c.Arm)), ID: c.ID, Started: c.StartedAt.UTC().Format(time.DateTime), Unit: c.Unit,
			Tags: phrase.Filter(arms.Filter{Tags: c.Tags}), Deadline: deadlineLabels[c.Deadline],
			TTFT: known(c.TTFT, phrase.Millis), Total: known(c.Total, phrase.Millis),
			Input: known(c.InputTokens, phrase.Count), Output: known(c.OutputTokens, phrase.Count),
		})
	}
	return shown
}

func known[T int64 | float64](n arms.Maybe[T], format func(T) string) string {
	if !n.Known {
		return phrase.Absent
	}
	return format(n.Value)
}
