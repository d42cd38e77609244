package view

import (
	"fmt"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// ListLabels names the list of the calls with each ending.
var ListLabels = map[arms.Ending]string{
	arms.OK: "slowest finished", arms.Timeout: "timed out", arms.Abandoned: "abandoned", arms.Error: "errors", arms.Lost: "lost",
}

var deadlineLabels = map[arms.Deadline]string{
	arms.TotalDeadline:      "total deadline",
	arms.FirstTokenDeadline: "no first token",
	arms.IdleDeadline:       "stream went idle",
	arms.ProviderDeadline:   "provider's deadline",
}

// Calls gives each call a row, whose first figure is the metric that ranks them.
func Calls(e *arms.Experiment, rank arms.Metric, calls []arms.Call) render.Table {
	metrics := slices.DeleteFunc([]arms.Metric{arms.Total, arms.TTFT, arms.InputTokens, arms.OutputTokens}, func(m arms.Metric) bool { return m == rank })
	metrics = slices.Insert(metrics, 0, rank)
	header := []string{"Arm"}
	for _, metric := range metrics {
		header = append(header, phrase.Capital(phrase.MetricLabel(metric)))
	}
	t := render.NewTable("l", append(header, "Ending", "Started (UTC)", "Call")...)
	t.Title = "Calls"
	for i := range calls {
		c := &calls[i]
		arm := &render.Arm{ArmSummary: &report.ArmSummary{Name: c.Arm}, Index: max(slices.Index(e.ArmNames(), c.Arm), 0)}
		cells := []render.Cell{{Text: c.Arm, Arm: arm}}
		for _, metric := range metrics {
			cells = append(cells, noted(known(metric.Spec().Of(c), phrase.AmountOf(metric))))
		}
		status, started := "", phrase.Absent
		if c.Status.Value >= 400 {
			status = fmt.Sprint("HTTP ", c.Status.Value)
		}
		if !c.StartedAt.IsZero() {
			started = c.StartedAt.UTC().Format(time.DateTime)
		}
		t.Rows = append(t.Rows, render.Row{Cells: append(cells,
			noted(string(c.Ending), deadlineLabels[c.Deadline], status, c.FinishReason), noted(started), noted(c.ID, c.Unit, phrase.Filter(arms.Filter{Tags: c.Tags})),
		)})
	}
	return t
}

func noted(text string, notes ...string) render.Cell {
	return render.Cell{Text: text, Notes: slices.DeleteFunc(notes, func(note string) bool { return note == "" })}
}
