package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// ArmSetup is what an arm changes in a call.
type ArmSetup struct {
	Series   Series
	Share    string
	Settings []Setting
	Prompts  []PromptChange
}

// Setting is one thing that an arm sets, beside its prompt.
type Setting struct{ Name, Value string }

// PromptChange is one change to the system prompt.
type PromptChange struct {
	Title  string
	Pieces []Piece
}

// Setup says what differs between the arms.
func Setup(e *arms.Experiment) (setups []ArmSetup) {
	for i, share := range e.Shares() {
		arm := &e.Arms[i]
		setup := ArmSetup{Series: NewSeries(i, arm.Name), Settings: settings(arm), Prompts: promptChanges(arm, e.Control())}
		switch {
		case e.Shadow && i > 0:
			setup.Share = "copies only"
		case e.Shadow:
			setup.Share = "every user"
		case !e.Observational:
			setup.Share = phrase.Share(share*e.Coverage()) + " of units"
		}
		setups = append(setups, setup)
	}
	return setups
}

// Reach says which calls an experiment is on, where that is not simply all of its own.
func Reach(e *arms.Experiment) (parts []string) {
	if e.Shadow {
		parts = append(parts, "shadow")
	}
	if e.Coverage() < 1 {
		parts = append(parts, e.Traffic.String()+" of traffic")
	}
	if e.AppName() != e.Name {
		parts = append(parts, "app "+e.App)
	}
	if e.Match.Model != "" {
		parts = append(parts, "model "+e.Match.Model)
	}
	if len(e.Match.Tags) > 0 {
		parts = append(parts, phrase.Filter(arms.Filter{Tags: e.Match.Tags}))
	}
	if e.Match.Prompt != "" {
		parts = append(parts, fmt.Sprintf("prompt has %.30q", e.Match.Prompt))
	}
	return parts
}

func settings(arm *arms.Arm) []Setting {
	all := []Setting{{"model", arm.Model}, {"provider", arm.Provider}}
	for _, group := range []struct {
		prefix string
		values map[string]json.RawMessage
	}{{"", arm.Params}, {"vars.", arm.Vars}} {
		for _, name := range slices.Sorted(maps.Keys(group.values)) {
			all = append(all, Setting{group.prefix + name, abridged(arms.PlainJSON(group.values[name]), longestContext)})
		}
	}
	return slices.DeleteFunc(all, func(s Setting) bool { return s.Value == "" })
}

func promptChanges(arm, control *arms.Arm) (changes []PromptChange) {
	switch {
	case arm.System != nil && *arm.System == "":
		changes = append(changes, PromptChange{Title: "Removes the system prompt"})
	case arm.System != nil && arm == control:
		changes = append(changes, PromptChange{"System prompt", []Piece{{Text: abridged(string(*arm.System), longestChange)}}})
	case arm.System != nil && control.System != nil:
		changes = append(changes, PromptChange{"System prompt, against control's", diff(string(*control.System), string(*arm.System))})
	case arm.System != nil:
		changes = append(changes, PromptChange{"Replaces the whole system prompt", diff("", string(*arm.System))})
	case arm.SystemReplace != nil:
		changes = append(changes, PromptChange{"Changes a passage of the system prompt", diff(string(arm.SystemReplace.Find), string(arm.SystemReplace.With))})
	}
	if arm.SystemAppend != "" {
		changes = append(changes, PromptChange{"Adds to the system prompt", diff("", string(arm.SystemAppend))})
	}
	return changes
}

// Change is one setting that an edit changes.
type Change struct {
	Field    string
	NewPhase bool
	Pieces   []Piece
}

// Changes shows an edit before it is saved.
func Changes(changes []arms.Change) (shown []Change) {
	for _, change := range changes {
		shown = append(shown, Change{change.Field, change.NewPhase, diff(readable(change.From), readable(change.To))})
	}
	return shown
}

// readable gives a JSON string its line breaks back, and indents other JSON.
func readable(value string) string {
	var text string
	if json.Unmarshal([]byte(value), &text) == nil && text != "" {
		return text
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(value), "", "  ") // only an unset value is not JSON
	return indented.String()
}
