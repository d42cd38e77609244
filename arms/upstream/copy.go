package upstream

import (
	"cmp"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// PrepareCopy is PrepareFor, for a second sending of a request that passed its CheckCopy.
func (c *Client) PrepareCopy(app *arms.App, choices []arms.Choice, request *dialect.Request, from Caller) (*Call, error) {
	name, changes := app.Provider, make([]*arms.Arm, len(choices))
	for i, choice := range choices {
		name, changes[i] = cmp.Or(choice.Arm.Provider, name), choice.Arm
	}
	p, err := c.provider(app, name)
	if err != nil {
		return nil, err
	}
	storeOff := arms.Choice{Experiment: &arms.Experiment{}, Arm: &arms.Arm{Params: request.StoreOff(changes, p.base.url.Hostname())}}
	all := slices.Concat(choices, []arms.Choice{storeOff})
	call, err := c.PrepareFor(app, all, request, from)
	if copy(choices, all); err == nil {
		// With the user's key, the provider would take the copy and the user's call for one.
		call.header.Del("Idempotency-Key")
		call.header.Del("X-Idempotency-Key")
	}
	return call, err
}
