package replay

import (
	"context"
	"fmt"
	"net/http"

	"github.com/tailgate-ab/tailgate/arms"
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

// warmUp ends the replay if control finishes no call, or if the provider calls
// every request of an arm invalid. An arm that fails otherwise is for the gate to judge.
func (r *run) warmUp(ctx context.Context) error {
	count := r.warmUpPrompts()
	failures := make([]int, len(r.experiment.Arms))
	return r.send(ctx, seeded(r.experiment).Perm(count), 0, func(replies []Reply) error {
		for i := range replies {
			c := &replies[i].Call
			if c.Ending != arms.OK && (i == 0 || invalid(c.Status.Value)) {
				failures[i]++
			}
			if failures[i] == count {
				return fmt.Errorf("all %d warm-up calls of %s failed: %s", count, c.Arm, replies[i].Problem)
			}
		}
		return nil
	})
}

func invalid(status int64) bool {
	return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError &&
		status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}
