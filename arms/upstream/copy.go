package upstream

import (
	"cmp"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// CopyMemory is about what a copy of a request holds: the body as it came, and as it leaves.
func CopyMemory(request *dialect.Request) int { return 2 * request.Size() }

// PrepareCopy is PrepareFor, for a second sending of a request that passed its CheckCopy.
// The caller has claimed CopyMemory beforehand, so from.Memory lends only the reply's
// buffers: a refusal now would count as an error of the arm.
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
	call, err := c.PrepareFor(app, all, request, Caller{Header: from.Header, Query: from.Query})
	if copy(choices, all); err == nil {
		call.memory = from.Memory
		// With the user's key, the provider would take the copy and the user's call for one.
		call.header.Del("Idempotency-Key")
		call.header.Del("X-Idempotency-Key")
	}
	return call, err
}
