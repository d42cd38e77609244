package callfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tailgate-ab/tailgate/arms"
)

// A roster keeps the arms that the files hold, by phase.
type roster struct {
	phases    [][]string
	firstFile map[string]int
	file      int               // the one being read
	spellings map[string]string // by folded name
}

func newRoster() *roster {
	return &roster{phases: make([][]string, arms.MaxPhases+1), firstFile: map[string]int{}, spellings: map[string]string{}}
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
	names := r.phases[c.Phase]
	if slices.Contains(names, c.Arm) {
		return nil
	}
	if len(names) == arms.MaxArms {
		return &unsettled{fmt.Sprintf("%q is one arm more than the limit of %d: choose another column with --column arm=NAME, or fewer rows with --where", c.Arm, arms.MaxArms)}
	}
	name := strings.Clone(c.Arm)
	if _, ok := r.firstFile[name]; !ok {
		r.firstFile[name] = r.file
	}
	r.phases[c.Phase] = append(names, name)
	return nil
}

// sorted orders each phase's arms by file and then by name, so that the order of rows does not count.
func (r *roster) sorted() map[int][]string {
	phases := map[int][]string{}
	for phase, names := range r.phases {
		if names != nil {
			phases[phase] = slices.SortedFunc(slices.Values(names), func(a, b string) int {
				return cmp.Or(r.firstFile[a]-r.firstFile[b], strings.Compare(a, b))
			})
		}
	}
	return phases
}
