package demo

import (
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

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
	noise := rand.New(rand.NewPCG(xxhash.Sum64String(request.Prompt), 0))
	jitter := func(spread float64) float64 { return math.Exp(spread * noise.NormFloat64()) }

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
		TTFT: milliseconds(firstTokenMs), Gap: milliseconds(tokenMs * tokensPerChunk),
		InputTokens: input, OutputTokens: max(2, int(output)), TokensPerChunk: tokensPerChunk,
	}
}

func milliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }
