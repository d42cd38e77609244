package dialect

import (
	"math/bits"

	"github.com/tailgate-ab/tailgate/arms"
)

type count = arms.Maybe[int64]

// usage holds counts as the provider names them. Streams repeat and revise
// them, so the last value of each stands and none is summed across events.
type usage struct {
	input, output, total  count
	cached, reasoning     count
	cacheWrite, toolInput count
}

// readUsage takes a usage object of any dialect, in which no name means two
// things, and returns its type if it has one.
func (m *Meter) readUsage(u *usage) (kind []byte) {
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
		case "cache_creation_input_tokens", "cache_write_tokens":
			m.readCount(&u.cacheWrite)
		case "reasoning_tokens", "thinking_tokens", "thoughtsTokenCount":
			m.readCount(&u.reasoning)
		case "toolUsePromptTokenCount":
			m.readCount(&u.toolInput)
		case "prompt_tokens_details", "completion_tokens_details", "input_tokens_details", "output_tokens_details":
			m.readUsage(u)
		case "iterations":
			m.readIterations()
		case "type":
			kind = m.scan.Text()
		}
	}
	return kind
}

func (m *Meter) readCount(into *count) {
	if n, ok := m.scan.Count(arms.MaxTokens); ok {
		*into = arms.Some(n)
	}
}

func (u usage) plus(other usage) usage {
	u.input, u.output = arms.SumTokens(u.input, other.input), arms.SumTokens(u.output, other.output)
	u.cached, u.cacheWrite = arms.SumTokens(u.cached, other.cached), arms.SumTokens(u.cacheWrite, other.cacheWrite)
	return u
}

// Fill sets the call's finish reason and token counts. It puts the counts on one
// footing: input includes cache reads and writes, and output includes reasoning.
func (m *Meter) Fill(c *arms.Call) {
	u := &m.usage
	c.FinishReason, c.InputTokens, c.OutputTokens = m.finish, u.input, u.output
	c.CachedTokens, c.CacheWriteTokens, c.ReasoningTokens = u.cached, u.cacheWrite, u.reasoning
	m.api.count(m, c)
}

// Streamed returns how many of a filled call's output tokens came in its events,
// for each choice, and whether its reasoning is among them. Reasoning that was
// hidden or summarised is not, and nor is the output of a pass that the provider made apart.
func (m *Meter) Streamed(c *arms.Call) (tokens int64, withReasoning bool) {
	tokens = c.OutputTokens.Value - m.unlisted.output.Value
	if withReasoning = c.ReasoningTokens.Value == 0 || m.api.wholeReasoning && m.seen.has(Reasoning); !withReasoning {
		tokens -= c.ReasoningTokens.Value
	}
	return tokens / int64(max(1, bits.OnesCount64(m.choices))), withReasoning
}
