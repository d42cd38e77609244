package dialect

import (
	"bytes"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// Matcher returns a test of whether the request, sent with these tags, takes part
// in an experiment. It decodes the system prompt once, however many ask about it.
func (r *Request) Matcher(tags map[string]string) func(arms.Match) bool {
	var texts [][]byte
	return func(m arms.Match) bool {
		if fits := m.HasModel(r.Model) && m.HasTags(tags); !fits || m.Prompt == "" {
			return fits
		}
		if texts == nil {
			r.eachInstruction(func(b block) { texts = append(texts, rawjson.Text(b.text.In(r.body))) })
		}
		return slices.ContainsFunc(texts, func(text []byte) bool { return bytes.Contains(text, []byte(m.Prompt)) })
	}
}

// eachInstruction visits the system prompt's text, or the prompts in an API that has no other.
func (r *Request) eachInstruction(visit func(block)) {
	if r.api.batch {
		r.eachBlock(r.lastUser, visit)
	}
	for _, system := range r.system {
		r.eachBlock(system.content, visit)
	}
}

// UsesTools reports whether the request offers tools or brings their results.
func (r *Request) UsesTools() bool {
	return r.has("tools") || r.has("functions") || r.ToolResults() > 0
}
