package replay

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
)

// Select keeps the prompts that have these tags and that the experiment would
// take part in. The proxy passes calls for other models through untouched.
func Select(prompts []Prompt, e *arms.Experiment, tags map[string]string) []Prompt {
	filter := arms.Filter{Tags: tags}
	return slices.DeleteFunc(slices.Clone(prompts), func(p Prompt) bool {
		model := gjson.GetBytes(p.Body, "model")
		return model.Exists() && !e.Match.HasModel(model.Str) || !filter.Keeps(&arms.Call{Tags: p.Tags})
	})
}
