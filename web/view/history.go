package view

import (
	"cmp"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// longestSetting bounds a value in the history, which the API has whole.
const longestSetting = 60

// Event is one change to an experiment.
type Event struct {
	Version    int
	At         time.Time
	Badge      Badge
	By, Reason string
	Changes    []Setting
}

var authors = map[arms.Author]string{
	arms.ByAdmin: "an admin", arms.ByGuardrail: "a guardrail", arms.ByConfiguration: "the configuration file", arms.ByImport: "an import",
}

// Events words an experiment's history.
func Events(history []arms.Event) (events []Event) {
	value := func(text string) string { return cmp.Or(abridged(readable(text), longestSetting), "unset") }
	for _, entry := range history {
		event := Event{entry.Version, entry.At, Badge{"neutral", "note", "Edited"}, authors[entry.By], entry.Reason, nil}
		if len(entry.Changes) == 0 {
			event.Badge = Badge{"neutral", "plus", "Created"}
		}
		for _, change := range entry.Changes {
			if change.Field != "state" {
				event.Changes = append(event.Changes, Setting{change.Field, value(change.From) + " → " + value(change.To)})
			} else if event.Badge = StateBadge(arms.State(readable(change.To))); event.Badge == StateBadge(arms.StateRunning) {
				event.Badge.Text = "Resumed"
			}
		}
		events = append(events, event)
	}
	return events
}
