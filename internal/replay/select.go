package replay

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// Select keeps the prompts that have these tags and that the experiment would
// take part in. The proxy passes other calls through untouched.
func Select(prompts []Prompt, e *arms.Experiment, tags map[string]string) []Prompt {
	return slices.DeleteFunc(slices.Clone(prompts), func(p Prompt) bool {
		return !p.mayMatch(e.Match) || !arms.Match{Tags: tags}.HasTags(p.Tags)
	})
}

// mayMatch takes what the prompt does not say, as a bare question says no model, to match.
func (p *Prompt) mayMatch(m arms.Match) bool {
	model, system, tags := "", p.System, map[string]string{}
	if request, err := dialect.Parse(dialect.Route{Dialect: cmp.Or(p.API, dialect.Guess(p.Body, ""))}, p.Body); err == nil {
		model, system = request.Model, request.SystemPrompt()
	}
	maps.Copy(tags, m.Tags)
	maps.Copy(tags, p.Tags)
	return m.HasModel(cmp.Or(model, m.Model)) && m.HasTags(tags) && (system == "" || strings.Contains(system, string(m.Prompt)))
}
