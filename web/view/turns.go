package view

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/web/chart"
)

// drawnCalls keeps a looping agent from filling the page.
const drawnCalls = 30

// Turn is a turn in a list, which opens as a waterfall of its calls.
type Turn struct {
	Series                   Series
	ID, Total, Started, Unit string
	Summary                  string // how many calls, where the time between them went, and how it ended
	Waterfall                Plot
	Undrawn                  int64 // calls past drawnCalls
}

// Turn words a turn of one of the report's arms, with its calls in the order of their start.
func (r *Report) Turn(t *arms.Turn, calls []arms.Call) Turn {
	drawn := calls[:min(len(calls), drawnCalls)]
	return Turn{
		Series: SeriesOf(r.Named(t.Arm)), ID: t.ID, Total: known(t.Total, phrase.Millis), Started: t.StartedAt.UTC().Format(time.DateTime), Unit: t.Unit,
		Summary: summary(t), Waterfall: waterfall(t, drawn), Undrawn: int64(len(calls) - len(drawn)),
	}
}

func known[T int64 | float64](n arms.Maybe[T], format func(T) string) string {
	if !n.Known {
		return phrase.Absent
	}
	return format(n.Value)
}

func summary(t *arms.Turn) string {
	text := phrase.Counted(int64(1+t.ExtraCalls), "call")
	if t.ToolMs > 0 {
		text += ", " + phrase.Millis(t.ToolMs) + " in tools"
	}
	if t.RetryMs > 0 {
		text += ", " + phrase.Millis(t.RetryMs) + " in retries"
	}
	if t.Unanswered() {
		return text + ", unanswered"
	}
	if t.Ending != arms.OK {
		return text + ", " + result(&t.Call)
	}
	return text
}

func waterfall(t *arms.Turn, calls []arms.Call) Plot {
	table := render.Table{Title: "The calls of turn " + t.Turn, Align: "lrrr"}
	for _, head := range []string{"Call", "Starts at", "Takes", "Tokens in / out"} {
		table.Header = append(table.Header, render.Cell{Text: head})
	}
	start := func(c arms.Call) float64 { return arms.Milliseconds(c.StartedAt.Sub(t.StartedAt)).Value }
	for i, c := range calls {
		table.Add(fmt.Sprintf("%d. %s", i+1, phrase.Capital(result(&c))), phrase.Millis(start(c)), known(c.Total, phrase.Millis),
			known(c.InputTokens, phrase.Count)+" / "+known(c.OutputTokens, phrase.Count))
	}
	room := max(t.Total.Value/25, 1) // for the labels at the ends
	p := newPlot(table, chart.Linear(-room, t.Total.Value+room, phrase.Millis))
	ended := 0.0
	for i, c := range calls {
		from, tone := start(c), "info"
		if c.Failed() {
			tone = "bad"
		}
		bar := func(class string, from, to float64) {
			p.Charts[i].Box(class+" "+tone, chart.Point{X: from, Y: 0.28}, chart.Point{X: to, Y: 0.72})
		}
		if from > ended {
			p.Charts[i].Line("between", chart.Point{X: ended, Y: 0.5}, chart.Point{X: from, Y: 0.5})
		}
		if c.TTFT.Known {
			bar("step waiting", from, from+c.TTFT.Value)
		}
		bar("step", from+c.TTFT.Value, from+max(c.Total.Value, c.TTFT.Value))
		ended = max(ended, from+c.Total.Value)
	}
	return p
}

var endingLabels = map[arms.Ending]string{arms.OK: "answered", arms.Timeout: "timed out", arms.Error: "failed"}

func result(c *arms.Call) string {
	switch {
	case c.Unanswered():
		return "asked for a tool"
	case c.Ending == arms.Error && c.Status.Value >= 300:
		return fmt.Sprint("failed with status ", c.Status.Value)
	}
	return cmp.Or(endingLabels[c.Ending], string(c.Ending))
}
