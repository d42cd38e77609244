package replay

import (
	"slices"
	"sync"

	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// mostSamples is enough for the first calls of every warm-up prompt.
const mostSamples = 64

// samples holds an arm's first requests. A command's requests are not known
// beforehand, so each gets its marker where it parts from those of other prompts.
type samples struct {
	off      bool // the cache is to be warm
	passages []string

	mu   sync.Mutex
	kept []sample
}

type sample struct {
	prompt int
	pieces pieces
}

func newSamples(plan *Plan) *samples {
	return &samples{off: plan.settings.WarmCache, passages: replacedPassages(plan.experiment)}
}

// marking returns the function that marks the requests of one run. They all get
// the same marker, so that a tool round finds the round before it in the cache.
func (s *samples) marking(prompt int) func(dialect.Dialect, []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(s.kept), func(kept sample) bool { return kept.prompt == prompt })
	marker := newMarker()
	return func(api dialect.Dialect, body []byte) ([]byte, error) {
		if s.off {
			return body, nil
		}
		own := piecesOf(api, body)
		s.keep(sample{prompt, own})
		if len(others) == 0 {
			return body, nil
		}
		nearest := slices.MaxFunc(others, func(a, b sample) int { return own.sharedWith(a.pieces) - own.sharedWith(b.pieces) })
		return marked(api, body, markerSpots([]pieces{own, nearest.pieces}, s.passages)[0], marker)
	}
}

func (s *samples) keep(next sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ofPrompt := 0
	for _, kept := range s.kept {
		if kept.prompt == next.prompt {
			ofPrompt++
		}
	}
	if len(s.kept) < mostSamples && ofPrompt < mostSamples/4 {
		s.kept = append(s.kept, next)
	}
}

// sharedWith returns how many bytes two prompts have in common before they part.
func (p pieces) sharedWith(other pieces) (shared int) {
	theirs := slices.Concat(other.system, other.conversation)
	for i, own := range slices.Concat(p.system, p.conversation) {
		if i == len(theirs) {
			break
		}
		if shared += sharedPrefix(own.content, theirs[i].content); own.content != theirs[i].content {
			break
		}
	}
	return shared
}
