package logfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tailgate-ab/tailgate/arms"
)

// Phase is what the calls of one phase show of its set-up.
type Phase struct {
	Arms    []string      // by file and then by name, so that the order of rows does not count
	Timeout arms.Duration // the longest that a call names, or 0
}

// phase returns one together with the calls that name none, which join it.
func (c *Contents) phase(number int) Phase {
	named, unnamed := c.Phases[number], c.Phases[0]
	return Phase{Arms: slices.Concat(named.Arms, unnamed.Arms), Timeout: max(named.Timeout, unnamed.Timeout)}
}

// armsByPhase keeps the arms that the files hold.
type armsByPhase struct {
	phases    []Phase
	firstFile map[string]int
	file      int // the one being read
	spellings spellings
}

func newArmsByPhase() *armsByPhase {
	return &armsByPhase{phases: make([]Phase, arms.MaxPhases+1), firstFile: map[string]int{}, spellings: spellings{}}
}

func (a *armsByPhase) add(c *arms.Call) error {
	phase := &a.phases[c.Phase]
	phase.Timeout = max(phase.Timeout, arms.Duration(arms.FromMilliseconds(c.Timeout.Value)))
	if slices.Contains(phase.Arms, c.Arm) {
		return nil
	}
	if len(phase.Arms) == arms.MaxArms {
		return unsettled(fmt.Sprintf("%q is one arm more than the limit of %d: choose another column with --column arm=NAME, or fewer rows with --where", c.Arm, arms.MaxArms))
	}
	name := strings.Clone(c.Arm)
	if _, ok := a.firstFile[name]; !ok {
		a.firstFile[name] = a.file
	}
	phase.Arms = append(phase.Arms, name)
	return nil
}

func (a *armsByPhase) sorted() map[int]Phase {
	phases := map[int]Phase{}
	for number, phase := range a.phases {
		if phase.Arms != nil {
			slices.SortFunc(phase.Arms, func(x, y string) int { return cmp.Or(a.firstFile[x]-a.firstFile[y], strings.Compare(x, y)) })
			phases[number] = phase
		}
	}
	return phases
}

// experiment describes a phase of the files as the options do.
func (o *Options) experiment(name string, phase Phase) (e *arms.Experiment, err error) {
	e = &arms.Experiment{Name: name, Assignment: arms.External, Observational: o.Weights == nil, Timeout: min(phase.Timeout, arms.Duration(arms.MaxTimeout))}
	e.TurnGap = o.TurnGap
	if e.Arms, err = o.weigh(phase.Arms); err != nil {
		return nil, err
	}
	control := indexOfArm(e.Arms, o.Control)
	if o.Control != "" && control < 0 {
		return nil, fmt.Errorf("--control: there is no arm %q; the arms are %q", o.Control, e.ArmNames())
	}
	for _, usual := range usualControls {
		if control < 0 {
			control = indexOfArm(e.Arms, usual)
		}
	}
	if control > 0 {
		e.Arms = slices.Concat(e.Arms[control:control+1], e.Arms[:control], e.Arms[control+1:])
	}
	e.SetDefaults()
	return e, e.Check()
}

// weigh returns the arms that were seen, and any that have a weight but no calls.
func (o *Options) weigh(seen []string) ([]arms.Arm, error) {
	all := slices.Clone(o.Weights)
	for _, name := range seen {
		switch at := indexOfArm(all, name); {
		case at >= 0 && (all[at].Name == name || !slices.Contains(seen, all[at].Name)):
			all[at].Name = name
		case o.Weights != nil:
			return nil, fmt.Errorf("--weights has no weight for the arm %q; the arms are %q", name, seen)
		default:
			all = append(all, arms.Arm{Name: name})
		}
	}
	if len(all) == 0 { // a gate still has to say that it has no data
		all = []arms.Arm{{Name: cmp.Or(o.Control, usualControls[0])}}
	}
	return all, nil
}

var usualControls = []string{"control", "baseline", "base", "before", "old", "main"}

// indexOfArm prefers the exact name to one in another letter case.
func indexOfArm(among []arms.Arm, name string) int {
	if at := slices.IndexFunc(among, func(arm arms.Arm) bool { return arm.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(among, func(arm arms.Arm) bool { return strings.EqualFold(arm.Name, name) })
}

// spellings makes one value of "Control" and "control". Its keys are folded.
type spellings map[string]string

func (s spellings) of(text string) string {
	folded := strings.ToLower(strings.TrimSuffix(norm.NFKC.String(text), "."))
	if _, ok := s[folded]; !ok && len(s) < sampleRows {
		s[folded] = strings.Clone(text)
	}
	return cmp.Or(s[folded], text)
}

// learn lets the commonest spelling of each value stand.
func (s spellings) learn(cells []string, clean func(cell string) string) spellings {
	counts := map[string]int{}
	for _, cell := range cells {
		counts[cell]++
	}
	slices.SortStableFunc(cells, func(a, b string) int { return counts[b] - counts[a] })
	for _, cell := range cells {
		s.of(clean(cell))
	}
	return s
}
