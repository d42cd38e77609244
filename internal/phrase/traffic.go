package phrase

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// Traffic says who gets which arm.
func Traffic(e *arms.Experiment) string {
	switch fixed := e.FixedArm(); {
	case fixed != nil:
		return "everyone gets " + fixed.Name
	case e.Observational:
		return "the app chooses " + Choice(e.ArmNames())
	case e.Shadow:
		return fmt.Sprintf("everyone gets %s; %s copied to %s", e.Control().Name, arms.Share(e.Coverage()), List(e.ArmNames()[1:]))
	}
	var shares []string
	for i, share := range e.Shares() {
		shares = append(shares, Share(share)+" to "+e.Arms[i].Name)
	}
	if e.Coverage() < 1 {
		return fmt.Sprintf("of %s of units, %s", e.Traffic, strings.Join(shares, ", "))
	}
	return strings.Join(shares, ", ")
}

// Move says whom a change takes out of an arm.
func Move(m arms.Move) string {
	who := Share(m.Share) + " of the units in " + m.From
	if m.Units > 0 {
		who += " (about " + Count(m.Units) + " so far)"
	}
	if m.To == "" {
		return who + " will leave the experiment and get the control"
	}
	return who + " will move to " + m.To
}

// Phases writes "phase 2", or "phases 1 and 2" of several that are pooled.
func Phases(phases []int) string {
	numbers := make([]string, len(phases))
	for i, phase := range phases {
		numbers[i] = strconv.Itoa(phase)
	}
	if len(phases) == 1 {
		return "phase " + numbers[0]
	}
	return "phases " + List(numbers)
}
