package arms

import "cmp"

// Part is what one experiment's record of a call has of its own. All else is the same in each of an app's experiments.
type Part struct {
	Experiment int64
	Phase      int
	Arm        string
	Flags      Flags
	Preview    bool
	// PairedBy is set in a shadow, and ties a call that has no unit to its copies.
	PairedBy string
}

// Part returns the call's part in the choice's experiment.
func (c *Choice) Part() Part {
	return Part{Experiment: c.Experiment.ID, Phase: c.Experiment.Phase, Arm: c.Arm.Name, Flags: c.Flags}
}

// Label makes a call's record that of the part's experiment. A shadow's record
// stands alone: a copy's tool calls are never run, so turns cannot be compared.
func (p *Part) Label(c *Call) {
	c.Phase, c.Arm, c.Flags, c.Preview = p.Phase, p.Arm, c.Flags|p.Flags, p.Preview
	if p.PairedBy == "" {
		return
	}
	if c.Turn != "" || c.Links.Follows != 0 {
		c.Flags |= PartOfTurn
	}
	c.Unit, c.Turn, c.Links = cmp.Or(c.Unit, p.PairedBy), "", Links{}
}

// Needs reports whether the experiment may have a use for the call: it matched, or may share a turn with one that did.
func (p *Part) Needs(c *Call) bool { return p.Flags&Unmatched == 0 || !p.Preview && c.Joinable() }
