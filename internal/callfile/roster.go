package callfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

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
	file      int               // the one being read
	spellings map[string]string // by folded name
}

func newRoster() *roster {
	return &roster{phases: make([]Phase, arms.MaxPhases+1), firstFile: map[string]int{}, spellings: map[string]string{}}
}

// spelling makes one arm of "Control" and "control".
func (r *roster) spelling(name string) string {
	folded := strings.ToLower(strings.TrimSuffix(norm.NFKC.String(name), "."))
	if _, ok := r.spellings[folded]; !ok && len(r.spellings) < sampleRows {
		r.spellings[folded] = name
	}
	return cmp.Or(r.spellings[folded], name)
}

// learnSpellings lets the commonest spelling of each arm stand.
func (r *roster) learnSpellings(names []string) {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	slices.SortStableFunc(names, func(a, b string) int { return counts[b] - counts[a] })
	for _, name := range names {
		r.spelling(norm.NFC.String(strings.TrimSpace(name)))
	}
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
