package dialect

import "github.com/tailgate-ab/tailgate/arms"

type count = arms.Maybe[int64]

// usage holds counts as the provider names them. Streams repeat and revise
// them, so the last value of each stands and none is summed across events.
type usage struct {
	input, output, total count
	cached, reasoning    count
	// Input that the provider counts apart: cache writes, or the prompts of tools.
	otherInput count
}

// readUsage takes a usage object of any dialect. No name means two things.
func (m *Meter) readUsage() {
	u := &m.usage
	for name := range m.scan.Members {
		switch string(name) {
		case "prompt_tokens", "input_tokens", "promptTokenCount":
			m.readCount(&u.input)
		case "completion_tokens", "output_tokens", "candidatesTokenCount":
			m.readCount(&u.output)
		case "total_tokens":
			m.readCount(&u.total)
		case "cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens", "cachedContentTokenCount":
			m.readCount(&u.cached)
		case "reasoning_tokens", "thinking_tokens", "thoughtsTokenCount":
			m.readCount(&u.reasoning)
		case "cache_creation_input_tokens", "toolUsePromptTokenCount":
			m.readCount(&u.otherInput)
		case "prompt_tokens_details", "completion_tokens_details", "input_tokens_details", "output_tokens_details":
			m.readUsage()
		}
	}
}

func (m *Meter) readCount(into *count) {
	if n, ok := m.scan.Count(arms.MaxTokens); ok {
		*into = arms.Some(n)
	}
}

// fill puts the counts on one footing: input includes cached tokens, and output
// includes reasoning.
func (u *usage) fill(d Dialect, c *arms.Call) {
	c.InputTokens, c.OutputTokens, c.CachedTokens, c.ReasoningTokens = u.input, u.output, u.cached, u.reasoning
	switch {
	case d == Anthropic:
		c.InputTokens = sum(u.input, u.cached, u.otherInput)
	case d == Gemini:
		c.InputTokens, c.OutputTokens = sum(u.input, u.otherInput), sum(u.output, u.reasoning)
	case u.total.Known && u.total == sum(u.input, u.output, u.reasoning): // xAI counts reasoning apart
		c.OutputTokens = sum(u.output, u.reasoning)
	}
}

// sum is known if any of its terms is.
func sum(terms ...count) (total count) {
	for _, term := range terms {
		total = count{Value: min(total.Value+term.Value, arms.MaxTokens), Known: total.Known || term.Known}
	}
	return total
}
