package form

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// labels names the fields, on the form and in its errors.
var labels = map[string]string{
	"name": "Name", "description": "Description", "provider": "Provider", "match.model": "Only calls for this model",
	"match.tags": "Only calls with these tags", "match.prompt": "Only system prompts with this passage", "app": "App",
	"traffic": "Traffic, in % of units", "shadow": "Who gets the variants", "shadow_limit": "Most copies in a phase", "turn_gap": "Longest pause in a turn",
	"interface": "Interface", "assignment": "Who picks the arm", "observational": "The split", "seed": "Seed",
	"primary": "Primary measure", "margin": "Margin", "guardrails": "Guardrails",
	"timeout": "Timeout", "first_token_timeout": "First-token timeout", "idle_timeout": "Idle timeout",
	"weight": "Weight", "model": "Model", "price": "Price of a million tokens",
	"params": "Request parameters", "vars": "Values for the app",
	"prompt": "System prompt", "system": "New system prompt", "system_append": "Text to add at its end",
	"system_replace.find": "Find", "system_replace.with": "Replace with",
}

// inFormsWords rewords what a problem says in the words of the configuration file.
var inFormsWords = strings.NewReplacer(
	"assignment: external", "“Who picks the arm” set to “The app”",
	"match.model or match.tags", "matching a model or tags", "leave it out", "leave it empty",
)

// Fault is what is wrong with a form.
type Fault struct {
	Control string // the name of the field to mark, if any
	Label   string // that field as the form calls it
	Problem string
}

// Refuse shows an error at the field that holds its setting: one in
// "arms[1].params.stream" at the second arm's Request parameters.
func (f *Form) Refuse(err *arms.FieldError) {
	f.Fault = &Fault{Label: err.Field, Problem: inFormsWords.Replace(err.Problem)}
	path := err.Field
	if path == "arms" && len(f.arms) > 0 { // as a whole, arms can only clash with others on their app
		path = "app"
	}
	for i, group := range append(f.Arms(), f.Settings()) {
		for name, label := range labels {
			rest, ok := strings.CutPrefix(path, group.prefix+name)
			if !ok || rest != "" && rest[0] != '.' && rest[0] != '[' {
				continue
			}
			if f.Fault.Control, f.Fault.Label = group.prefix+name, label; i < len(f.arms) {
				f.Fault.Label += " in arm " + cmp.Or(strings.TrimSpace(group.values.Get("name")), fmt.Sprint(i+1))
			}
		}
	}
}

// Risks lists what saving would do that an editor may not expect. A new experiment has no saved one.
func Risks(saved, next *arms.Experiment) (risks []string) {
	removesPrompt := func(arm *arms.Arm) bool {
		return arm != nil && arm.System != nil && strings.TrimSpace(string(*arm.System)) == ""
	}
	for i := range next.Arms {
		if arm := &next.Arms[i]; removesPrompt(arm) && (saved == nil || !removesPrompt(saved.Arm(arm.Name))) {
			risks = append(risks, fmt.Sprintf("The new system prompt of %s is empty, so its calls lose the app's whole system prompt.", arm.Name))
		}
	}
	if next.Provider == "" && (saved == nil || saved.Provider != "") {
		risks = append(risks, "With no provider, every call sent to the base URL fails. The app must call its provider itself, and report the timings.")
	}
	if saved != nil && saved.State == arms.StateFinished && saved.StartsPhase(next) {
		risks = append(risks, "The experiment is finished, so its report will stay empty until it is resumed.")
	}
	return risks
}
