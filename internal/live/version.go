package live

import (
	"context"
	"fmt"

	"github.com/tailgate-ab/tailgate/arms"
)

// Edit says who makes a change, and on what it is based.
type Edit struct {
	By        arms.Author
	Version   int  // the change is refused if the experiment has another; 0 for any
	MustExist bool // it may not create the experiment
}

// Conflict is the error for a change that was based on another version than the stored one.
type Conflict struct {
	Name          string
	Based, Stored int // Stored is 0 if there is no such experiment
}

func (c *Conflict) Error() string {
	if c.Stored == 0 {
		return fmt.Sprintf("%v, so nothing was changed", NotFound(c.Name))
	}
	return fmt.Sprintf("%s is now at version %d, and this change was based on version %d, so it was not made: read the experiment again",
		c.Name, c.Stored, c.Based)
}

func (e Edit) check(name string, current *arms.Experiment) error {
	switch {
	case current == nil && (e.MustExist || e.Version != 0):
		return &Conflict{name, e.Version, 0}
	case e.Version != 0 && e.Version != current.Version:
		return &Conflict{name, e.Version, current.Version}
	}
	return nil
}

// History returns the latest changes to an experiment, or those before a version unless that is 0.
func (c *Catalog) History(ctx context.Context, name string, before, limit int) ([]arms.Event, error) {
	experiment, err := c.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	return c.store.History(ctx, experiment.ID, before, limit)
}
