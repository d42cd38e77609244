package store

import "github.com/tailgate-ab/tailgate/arms"

// SharedCall is a proxied call, running or ended, which the batches of all its experiments refer to.
type SharedCall struct {
	Call  arms.Call
	Parts []arms.Part
	saved bool // in unmatched_calls; guarded by Store.savingUnmatched
}

// Share is such a call in one of its experiments.
type Share struct {
	*SharedCall
	Part *arms.Part
}

// Record returns the call as that experiment stores it.
func (s Share) Record() arms.Call {
	c := s.Call
	s.Part.Label(&c)
	return c
}

// splitShares returns the batch without the shares that wait, and those as offers.
func splitShares(b *Batch) (own *Batch, offers []Share) {
	own = new(*b)
	own.Shares = make([]Share, 0, len(b.Shares))
	for _, s := range b.Shares {
		if s.waits() {
			offers = append(offers, s)
		} else {
			own.Shares = append(own.Shares, s)
		}
	}
	return own, offers
}
