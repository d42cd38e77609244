package replay

import (
	"context"
	"fmt"
	"net/http"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/stats"
)

// warmUpPrompts is how many prompts go through each arm unmeasured, to open
// connections, load models and cache the shared prefix. A warm cache takes them all.
func (p *Plan) warmUpPrompts() int {
	if p.settings.WarmCache {
		return len(p.prompts)
	}
	return stats.FewestGroups
}

// warmUp ends the replay if a command fails, if control finishes no call, or if the
// provider calls every request of an arm invalid. Other failures are for the gate to judge.
func (r *run) warmUp(ctx context.Context) error {
	count := r.warmUpPrompts()
	failures := make([]int, len(r.experiment.Arms))
	seen := timings{}
	err := r.send(ctx, seeded(r.experiment).Perm(count), 0, r.concurrency, func(replies []Reply) error {
		for i, reply := range replies {
			c := &reply.Call
			if reply.commandFailed {
				return fmt.Errorf("warming up %s on %s, %s", phrase.Plain(c.Arm), c.Unit, reply.Problem)
			}
			if c.Ending != arms.OK && (i == 0 || invalid(c.Status.Value)) {
				failures[i]++
			}
			if failures[i] == count {
				return fmt.Errorf("all %d warm-up %ss of %s failed: %s", count, r.noun(), c.Arm, reply.Problem)
			}
		}
		return seen.keep(replies)
	})
	if err != nil {
		return err
	}
	return r.avoidQueue(ctx, seen)
}

// unmeasured is the most calls an arm that come before the first round.
func (p *Plan) unmeasured() int {
	if p.settings.Concurrency == 1 {
		return p.warmUpPrompts()
	}
	return p.warmUpPrompts() + 2*stats.FewestGroups
}

func invalid(status int64) bool {
	return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError &&
		status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}
