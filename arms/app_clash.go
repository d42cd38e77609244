package arms

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// checkClash refuses two experiments of an app when the later one could undo
// what the earlier one is comparing. The reverse is how experiments build on a winner.
func (e *Experiment) checkClash(other *Experiment) error {
	earlier, later := e, other
	if byCreation(e, other) > 0 {
		earlier, later = other, e
	}
	if earlier.FixedArm() != nil || !e.Match.overlaps(other.Match) {
		return nil
	}
	for i := range earlier.Arms {
		for j := range later.Arms {
			first, second := &earlier.Arms[i], &later.Arms[j]
			bothCopies := earlier.Shadow && later.Shadow && i > 0 && j > 0 // which never meet in one request
			if fixed := later.FixedArm(); fixed != nil && fixed != second || fixed == nil && bothCopies {
				continue
			}
			if what := first.sharedSetting(second); what != "" {
				advice := "pause or finish one of them"
				if later.FixedArm() != nil {
					advice = "create " + earlier.Name + " anew, so that it builds on " + later.Name
				}
				return fieldError("arms", "%q (arm %q) and %q (arm %q) could both set %s on one call of the app %q: %s, or keep them apart by match.model or match.tags",
					earlier.Name, first.Name, later.Name, second.Name, what, e.AppName(), advice)
			}
		}
	}
	return nil
}

// sharedSetting names something that both arms set, or returns "".
func (a *Arm) sharedSetting(b *Arm) string {
	switch {
	case a.setsModel() && b.setsModel():
		return "the model or its provider"
	case a.setsWholePrompt() && b.editsPrompt(), b.setsWholePrompt() && a.editsPrompt():
		return "the system prompt"
	case a.SystemReplace != nil && b.SystemReplace != nil && (within(a.SystemReplace.Find, b.SystemReplace.Find) || within(b.SystemReplace.Find, a.SystemReplace.Find)):
		return "the same passage of the system prompt"
	}
	if path := sharedParam(a.Params, b.Params); path != "" {
		return "params" + path
	}
	return ""
}

// ChangesCall reports whether the arm changes a request, or where it goes.
func (a *Arm) ChangesCall() bool { return len(a.Params) > 0 || a.setsModel() || a.editsPrompt() }

// setsModel takes a provider for a model too: one arm's model need not exist at the other's provider.
func (a *Arm) setsModel() bool { return a.Model != "" || a.Provider != "" || a.hasParam("model") }

func (a *Arm) setsWholePrompt() bool {
	return a.System != nil || a.hasParam("system", "instructions", "systeminstruction", "messages", "input", "prompt")
}

func (a *Arm) editsPrompt() bool {
	return a.setsWholePrompt() || a.SystemReplace != nil || a.SystemAppend != ""
}

func (a *Arm) hasParam(names ...string) bool {
	for name := range a.Params {
		if slices.Contains(names, foldParam(name)) {
			return true
		}
	}
	return false
}

// sharedParam returns the path of a value that both merge patches set. Objects
// merge, so they share only what their members do.
func sharedParam(a, b map[string]json.RawMessage) string {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		for theirs := range b {
			if foldParam(name) != foldParam(theirs) {
				continue
			}
			var left, right map[string]json.RawMessage
			if json.Unmarshal(a[name], &left) != nil || json.Unmarshal(b[theirs], &right) != nil || left == nil || right == nil {
				return "." + name
			}
			if path := sharedParam(left, right); path != "" {
				return "." + name + path
			}
		}
	}
	return ""
}

// foldParam makes snake_case and lowerCamelCase alike, as Gemini does.
func foldParam(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

func within(passage, text Text) bool { return strings.Contains(string(text), string(passage)) }
