package demo

import (
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
)

const (
	bytesPerToken  = 4
	tokensPerChunk = 12
	// hardPromptBytes is the size that about a tenth of the questions exceed.
	hardPromptBytes = 2 * medianPromptBytes
)

// Provider returns the simulated provider. It knows nothing of arms, and answers
// each request by its prompts and model.
func Provider() http.Handler { return scripted.New(answer) }

func answer(request scripted.Request) scripted.Reply {
	noise := rand.New(rand.NewPCG(xxhash.Sum64String(request.Prompt), uint64(request.Results)))
	jitter := func(spread float64) float64 { return math.Exp(spread * noise.NormFloat64()) }

	if request.System == agentPrompt {
		return agentStep(request, jitter)
	}
	input := (len(request.System) + len(request.Prompt)) / bytesPerToken
	firstTokenMs := (40 + 1.5*float64(input)) * jitter(0.1)
	output := 140 * float64(len(request.Prompt)) / medianPromptBytes * jitter(0.1)
	tokenMs := 5 * jitter(0.05)
	if strings.Contains(request.System, "two sentences") {
		output *= 0.55
	}
	if request.Model == "simulated-small" {
		firstTokenMs, tokenMs = 0.9*firstTokenMs, 0.9*tokenMs
		if len(request.Prompt) > hardPromptBytes {
			output *= 5
		}
	}
	return scripted.Reply{
		TTFT: arms.FromMilliseconds(firstTokenMs), Gap: arms.FromMilliseconds(tokenMs * tokensPerChunk),
		InputTokens: input, OutputTokens: max(2, int(output)), TokensPerChunk: tokensPerChunk,
	}
}

// agentStep needs three to five lookups before it answers. The large model asks
// for them all at once, and the quick one for one at a time.
func agentStep(request scripted.Request, jitter func(spread float64) float64) scripted.Reply {
	lookups, pace := 3+len(request.Prompt)/4%3-request.Results, jitter(0.15)
	if request.Model == "simulated-quick" {
		lookups, pace = min(lookups, 1), 0.6*pace
	}
	reply := scripted.Reply{
		TTFT: arms.FromMilliseconds(350 * pace), Gap: arms.FromMilliseconds(40 * pace), TokensPerChunk: tokensPerChunk,
		ToolCalls: slices.Repeat([]scripted.ToolCall{{Name: "look_up"}}, lookups),
	}
	if lookups == 0 {
		reply.OutputTokens = 48
	}
	return reply
}
