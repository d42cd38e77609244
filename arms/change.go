package arms

import (
	"fmt"
	"maps"
	"slices"
)

// Change is one difference between two versions of an experiment.
type Change struct {
	Field string `json:"field"`
	From  string `json:"from" doc:"As JSON; empty when it was not set."`
	To    string `json:"to"`
	// NewPhase is true when the change affects who gets what or how it is
	// measured. Reports keep the phases apart, unless PoolsWith holds.
	NewPhase bool `json:"new_phase"`
}

// Saved is an experiment after a change, and what the change was.
type Saved struct {
	Experiment
	Created  bool     `json:"created"`
	Changes  []Change `json:"changes"`
	Unstored bool     `json:"unstored,omitempty" doc:"The database could not take this pause. It holds on the server that answered, which stores it when it can."`
	Moves    []Move   `json:"moves,omitempty" doc:"The units that the change takes out of their arms."`
}

// Changes lists how next differs from e, status aside.
func (e *Experiment) Changes(next *Experiment) []Change {
	before, after := e.settings(), next.settings()
	all := maps.Clone(before)
	maps.Copy(all, after)
	reweighted := !slices.Equal(e.Shares(), next.Shares()) || e.Coverage() != next.Coverage()
	var changes []Change
	for _, field := range slices.Sorted(maps.Keys(all)) {
		if from, to := before[field].value, after[field].value; from != to {
			effect := all[field].effect
			changes = append(changes, Change{field, from, to, effect == splits || effect == weighs && reweighted})
		}
	}
	return changes
}

// StartsPhase reports whether going from e to next starts a new phase.
func (e *Experiment) StartsPhase(next *Experiment) bool {
	return slices.ContainsFunc(e.Changes(next), func(c Change) bool { return c.NewPhase })
}

// PoolsWith reports whether the two differ at most in weights or traffic, apart
// from how results are read, so that their phases measure the same arms.
func (e *Experiment) PoolsWith(other *Experiment) bool {
	theirs := other.settings()
	for field, mine := range e.settings() {
		if mine.effect == splits && mine.value != theirs[field].value {
			return false
		}
	}
	return true
}

type effect int

const (
	describes effect = iota // only how results are read
	weighs                  // a new phase if the shares move
	splits                  // always a new phase
)

type setting struct {
	value  string
	effect effect
}

func (e *Experiment) settings() map[string]setting {
	all := map[string]setting{
		"description":         {canonical(e.Description), describes},
		"interface":           {canonical(e.Interface), describes},
		"primary":             {canonical(e.Primary), describes},
		"margin":              {canonical(e.Margin), describes},
		"observational":       {canonical(e.Observational), describes},
		"guardrails":          {canonical(e.Guardrails), describes},
		"shadow_limit":        {canonical(e.MaxCopies()), describes},
		"traffic":             {canonical(Share(e.Coverage())), weighs},
		"app":                 {canonical(e.AppName()), splits},
		"shadow":              {canonical(e.Shadow), splits},
		"turn_gap":            {canonical(Duration(e.MaxTurnGap())), splits},
		"provider":            {canonical(e.Provider), splits},
		"match":               {canonical(e.Match), splits},
		"timeout":             {canonical(e.Timeout), splits},
		"first_token_timeout": {canonical(e.FirstTokenTimeout), splits},
		"idle_timeout":        {canonical(e.IdleTimeout), splits},
		"assignment":          {canonical(e.Assignment), splits},
		"seed":                {canonical(e.Seed), splits},
		"arms":                {canonical(e.ArmNames()), splits},
	}
	for _, arm := range e.Arms {
		field := func(name string) string { return fmt.Sprintf("%s: %s", arm.Name, name) }
		all[field("price")] = setting{canonical(arm.Price), describes}
		all[field("weight")] = setting{canonical(arm.Weight), weighs}
		all[field("system")] = setting{canonical(arm.System), splits}
		all[field("system_replace")] = setting{canonical(arm.SystemReplace), splits}
		all[field("model")] = setting{canonical(arm.Model), splits}
		all[field("system_append")] = setting{canonical(arm.SystemAppend), splits}
		all[field("params")] = setting{canonical(arm.Params), splits}
		all[field("provider")] = setting{canonical(arm.Provider), splits}
		all[field("vars")] = setting{canonical(arm.Vars), splits}
	}
	return all
}

// canonical returns a value as PlainJSON, and "" when it is unset.
func canonical[T any](value T) string {
	_, emptyPrompt := any(value).(*Text) // "" removes the prompt, unlike null
	if text := PlainJSON(value); text == `""` && emptyPrompt || !slices.Contains([]string{"null", `""`, "{}", "[]", `"0s"`, "false"}, text) {
		return text
	}
	return ""
}
