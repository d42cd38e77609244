package replay

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/stats"
)

// Calls that wait in one queue wait for both arms' calls alike, which shrinks any
// gap between the arms. A replay looks for that before it measures, and while it does.

const (
	// queueFactor is how much longer calls may take together than alone.
	queueFactor = 1.25
	// leastQueueMs is the least wait that is not put down to this machine's own work.
	leastQueueMs = 5
)

// timings holds the calls of a pass over the first prompts.
type timings map[pairKey]arms.Call

type pairKey struct{ unit, arm string }

func (t timings) keep(replies []Reply) error {
	for _, reply := range replies {
		first := reply.Call
		if len(reply.Earlier) > 0 {
			first = reply.Earlier[0]
		}
		t[pairKey{first.Unit, first.Arm}] = first
	}
	return nil
}

// slowdown returns the median ratio of these calls' times to the same calls' when
// made alone, by the first token or the whole call, whichever is greater.
func (t timings) slowdown(alone timings) (most float64) {
	for _, metric := range []arms.Metric{arms.TTFT, arms.Total} {
		var ratios []float64
		for key, solo := range alone {
			together := t[key]
			if base, loaded := metric.Spec().Of(&solo), metric.Spec().Of(&together); solo.Ending == arms.OK && base.Value > 0 && loaded.Known {
				ratios = append(ratios, (loaded.Value-leastQueueMs)/base.Value)
			}
		}
		if slices.Sort(ratios); len(ratios) > 0 {
			most = max(most, stat.Quantile(0.5, stat.Empirical, ratios, nil))
		}
	}
	return most
}

// avoidQueue sends the first prompts again, one call at a time, and keeps to that
// if the warm-up was slower. A warm-up is also slowed by what it warms, so a
// third pass has the last word.
func (r *run) avoidQueue(ctx context.Context, warmUp timings) error {
	if r.concurrency == 1 {
		return nil
	}
	order, alone, together := seeded(r.experiment).Perm(stats.FewestGroups), timings{}, timings{}
	if err := r.send(ctx, order, 0, 1, alone.keep); err != nil || warmUp.slowdown(alone) <= queueFactor {
		return err
	}
	if err := r.send(ctx, order, 0, r.concurrency, together.keep); err != nil {
		return err
	}
	if slowdown := together.slowdown(alone); slowdown > queueFactor {
		r.queueNote = fmt.Sprintf("Calls took %.1f times as long when sent %d at a time. A shared queue hides a gap between arms, so they go one at a time.", slowdown, r.concurrency)
		r.concurrency = 1
		r.observer.Notice(r.queueNote)
	}
	return nil
}

// sharesQueue reports whether the measured calls show a queue that the warm-up did not.
func (r *run) sharesQueue(judged *report.Report) bool {
	return slices.ContainsFunc(judged.Arms, func(arm report.ArmSummary) bool {
		queue, median := arm.Profile.Queue, arm.Metrics[arms.TTFT][arms.P50].Value
		if queue == nil || queue.Slope.Low == nil || median == nil || *queue.Slope.Low < leastQueueMs {
			return false
		}
		return *queue.Slope.Low*float64(r.concurrency-1) > *median*(1-1/queueFactor)
	})
}
