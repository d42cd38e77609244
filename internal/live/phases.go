package live

import (
	"context"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

// Phases returns the experiment's phases in order. The last one holds the
// experiment as given. They are shared: do not change them.
func (c *Catalog) Phases(ctx context.Context, experiment *arms.Experiment) ([]arms.Phase, error) {
	// An ended phase never changes, so the list holds until another one starts.
	cached, _ := c.phases.Load(experiment.ID)
	phases, _ := cached.([]arms.Phase)
	if len(phases) != experiment.Phase {
		var err error
		if phases, err = c.store.Phases(ctx, experiment.ID); err != nil {
			return nil, err
		}
		if len(phases) < experiment.Phase {
			return nil, NotFound(experiment.Name)
		}
		c.phases.Store(experiment.ID, phases)
	}
	phases = slices.Clone(phases[:experiment.Phase])
	phases[len(phases)-1].Experiment = *experiment
	return phases, nil
}
