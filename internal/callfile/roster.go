package callfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// Phase is what the calls of one phase show of its set-up.
type Phase struct {
	Arms    []string      // by file and then by name, so that the order of rows does not count
	Timeout arms.Duration // the longest that a call names, or 0
}

// A roster keeps the arms that the files hold, by phase.
type roster struct {
	phases    []Phase
	firstFile map[string]int
	file      int // the one being read
	spellings spellings
}

func newRoster() *roster {
	return &roster{phases: make([]Phase, arms.MaxPhases+1), firstFile: map[string]int{}, spellings: spellings{}}
}

func (r *roster) add(c *arms.Call) error {
	phase := &r.phases[c.Phase]
	phase.Timeout = max(phase.Timeout, arms.Duration(c.Timeout.Value*float64(time.Millisecond)))
	if slices.Contains(phase.Arms, c.Arm) {
		return nil
	}
	if len(phase.Arms) == arms.MaxArms {
		return &unsettled{fmt.Sprintf("%q is one arm more than the limit of %d: choose another column with --column arm=NAME, or fewer rows with --where", c.Arm, arms.MaxArms)}
	}
	name := strings.Clone(c.Arm)
	if _, ok := r.firstFile[name]; !ok {
		r.firstFile[name] = r.file
	}
	phase.Arms = append(phase.Arms, name)
	return nil
}

func (r *roster) sorted() map[int]Phase {
	phases := map[int]Phase{}
	for number, phase := range r.phases {
		if phase.Arms != nil {
			slices.SortFunc(phase.Arms, func(a, b string) int { return cmp.Or(r.firstFile[a]-r.firstFile[b], strings.Compare(a, b)) })
			phases[number] = phase
		}
	}
	return phases
}
