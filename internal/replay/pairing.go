package replay

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// mostReplacedShare is how much of a file may have been replaced by requests
// with other ids. Past it, the ids are not what they seem: they may be made afresh
// for a request that changes, which would then be left out untested.
const mostReplacedShare = 0.1

// promptFile is a prompts file as one arm, or one commit, has it.
type promptFile struct {
	name    string
	prompts []Prompt
}

func (f *promptFile) hasBodies() bool {
	return slices.ContainsFunc(f.prompts, func(p Prompt) bool { return p.Body != nil })
}

func (f *promptFile) hasIDs() bool {
	return !slices.ContainsFunc(f.prompts, func(p Prompt) bool { return p.ID == "" })
}

// content is what reaches the provider, whatever its white space.
func (p *Prompt) content() string {
	return fmt.Sprintf("%s %q %q %s", p.API, p.System, p.Text, gjson.GetBytes(p.Body, "@ugly").Raw)
}

// partners returns, for each of the file's prompts, its counterpart in the other
// file, or nil. They go by id. Without ids, prompts that are alike belong together
// and the rest go by their order, so that a line added in the middle shifts nothing.
func (f *promptFile) partners(other *promptFile) ([]*Prompt, error) {
	byID, key := f.hasIDs() && other.hasIDs(), (*Prompt).content
	if byID {
		key = func(p *Prompt) string { return p.ID }
		for _, file := range []*promptFile{f, other} {
			if err := file.checkIDs(); err != nil {
				return nil, err
			}
		}
	}
	waiting := map[string][]*Prompt{}
	for i := range other.prompts {
		k := key(&other.prompts[i])
		waiting[k] = append(waiting[k], &other.prompts[i])
	}
	partners := make([]*Prompt, len(f.prompts))
	var alone []int
	for i := range f.prompts {
		if k := key(&f.prompts[i]); len(waiting[k]) > 0 {
			partners[i], waiting[k] = waiting[k][0], waiting[k][1:]
		} else {
			alone = append(alone, i)
		}
	}
	var spare []*Prompt
	for _, prompts := range waiting {
		spare = append(spare, prompts...)
	}
	slices.SortFunc(spare, func(a, b *Prompt) int { return a.Number - b.Number })
	switch replaced := min(len(alone), len(spare)); {
	case replaced == 0, byID && float64(replaced) <= mostReplacedShare*float64(len(f.prompts)):
	case byID:
		return nil, fmt.Errorf("%s and %s cannot be paired: %s, such as %.60q at %s, are in only the first, and %s in only the second. A request must keep its id when it changes",
			f.name, other.name, phrase.Counted(int64(len(alone)), "id"), f.prompts[alone[0]].ID, f.prompts[alone[0]].Place, phrase.Count(int64(len(spare))))
	case len(alone) != len(spare):
		return nil, fmt.Errorf(`%s and %s cannot be paired by line, since they hold %s and %s that differ: give each request an "id"`,
			f.name, other.name, phrase.Count(int64(len(alone))), phrase.Counted(int64(len(spare)), "prompt"))
	default:
		for i, index := range alone {
			partners[index] = spare[i]
		}
	}
	return partners, nil
}

func (f *promptFile) checkIDs() error {
	places := make(map[string]string, len(f.prompts))
	for _, p := range f.prompts {
		if earlier, seen := places[p.ID]; seen {
			return fmt.Errorf("%s: the id %.60q is also at %s, so it cannot pair a request", p.Place, p.ID, earlier)
		}
		places[p.ID] = p.Place
	}
	return nil
}

// paired returns those of the file's prompts that every other file has too, each
// with its versions by arm, and reports whether any version differs.
func (f *promptFile) paired(byArm map[string]*promptFile) (prompts []Prompt, differ bool, err error) {
	prompts = slices.Clone(f.prompts)
	unpaired := map[int]bool{}
	for arm, other := range byArm {
		if other == f {
			continue
		}
		partners, err := f.partners(other)
		if err != nil {
			return nil, false, err
		}
		for i, partner := range partners {
			p := &prompts[i]
			switch {
			case partner == nil:
				unpaired[p.Number] = true
			case partner.content() != p.content():
				if differ = true; p.versions == nil {
					p.versions = map[string]*Prompt{}
				}
				p.versions[arm] = partner
			}
		}
	}
	return slices.DeleteFunc(prompts, func(p Prompt) bool { return unpaired[p.Number] }), differ, nil
}

// version returns the prompt as an arm sends it.
func (p *Prompt) version(arm string) *Prompt {
	if own := p.versions[arm]; own != nil {
		return own
	}
	return p
}
