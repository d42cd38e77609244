package replay

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// PerArm holds a flag's values by arm, and under "" the value for all other arms.
type PerArm map[string]string

// ParsePerArm reads values written as VALUE or ARM=VALUE. Only an arm's name makes
// the second form, since file names and commands may hold "=" too.
func ParsePerArm(values []string, e *arms.Experiment) PerArm {
	all := PerArm{}
	for _, value := range values {
		if arm, own, found := strings.Cut(value, "="); found && e.Arm(arm) != nil {
			all[arm] = own
		} else {
			all[""] = value
		}
	}
	return all
}

func (p PerArm) of(arm string) string { return cmp.Or(p[arm], p[""]) }

// cover reports an arm that has no value.
func (p PerArm) cover(flag string, names []string) error {
	for _, arm := range names {
		if p.of(arm) == "" {
			return fmt.Errorf("%s gives nothing for %s: add %[1]s %[2]s=..., or one value for all arms", flag, phrase.Plain(arm))
		}
	}
	return nil
}
