package proxy

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
)

func digest(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }

func TestNoLabelFailsACall(t *testing.T) {
	var many []string
	for i := range arms.MaxTags + 1 {
		many = append(many, fmt.Sprintf("t%d=x", i))
	}
	running, paused := start(t, twoArms, always(scripted.Reply{})), start(t, twoArms+`,"state":"paused"`, always(scripted.Reply{}))
	for _, c := range []struct {
		header string
		flags  arms.Flags
		holds  func(arms.Call) bool
	}{
		{"Tailgate-Tags: city=Portland, OR", arms.UnreadTags, func(c arms.Call) bool { return fmt.Sprint(c.Tags) == "map[city:Portland]" }},
		{"Tailgate-Tags: a=1,b=2,a=3,a=1", arms.UnreadTags, func(c arms.Call) bool { return fmt.Sprint(c.Tags) == "map[b:2]" }},
		{"Tailgate-Tags: =eu,city=K\xf6ln,b=2,c=" + strings.Repeat("x", 257), arms.UnreadTags, func(c arms.Call) bool { return fmt.Sprint(c.Tags) == "map[b:2]" }},
		{"Tailgate-Tags: " + strings.Join(many, ","), arms.UnreadTags, func(c arms.Call) bool { return len(c.Tags) == arms.MaxTags }},
		{"Tailgate-Tags: a=1,, a = 1,", 0, func(c arms.Call) bool { return fmt.Sprint(c.Tags) == "map[a:1]" }},
		{"Tailgate-Unit: Jos\xe9", arms.UnreadUnit, func(c arms.Call) bool { return c.Unit == digest("Jos\xe9") }},
		{"Tailgate-Turn: " + strings.Repeat("t", 257), arms.UnreadUnit, func(c arms.Call) bool { return c.Turn == digest(strings.Repeat("t", 257)) }},
		{"Tailgate-Elapsed-Ms: -0.4", arms.UnreadElapsed, func(c arms.Call) bool { return !c.E2E.Known }},
		{"Tailgate-Elapsed-Ms: NaN", arms.UnreadElapsed, func(c arms.Call) bool { return !c.E2E.Known }},
		{"Tailgate-Preview: nope", arms.UnreadArm, func(c arms.Call) bool { return c.Compared() }},
		{"Tailgate-Arm: variant", arms.UnreadArm, func(c arms.Call) bool { return c.Compared() }},
	} {
		if one, other := running.chat(wholeBody, c.header), paused.chat(wholeBody, c.header); one.status != http.StatusOK || other.status != http.StatusOK {
			t.Fatalf("%q got %d, and %d while paused", c.header, one.status, other.status)
		}
		const unread = arms.UnreadUnit | arms.UnreadTags | arms.UnreadElapsed | arms.UnreadArm
		if call := running.nextCall(); call.Flags&unread != c.flags || !c.holds(call) || call.Check() != nil {
			t.Errorf("%q gave %+v", c.header, call)
		}
	}
}

func TestACallWhoseAppNamesNoArmGetsTheControlAndIsLeftOut(t *testing.T) {
	s := start(t, twoArms+`,"assignment":"external"`, always(scripted.Reply{}))
	for _, header := range []string{"Tailgate-Arm: nope", "Accept: */*"} {
		r := s.chat(wholeBody, header)
		if c := s.nextCall(); r.status != http.StatusOK || r.header.Get(armHeader) != "control" || c.Compared() || c.Flags&arms.UnreadArm == 0 {
			t.Errorf("%q got %d and gave %+v", header, r.status, c)
		}
	}
}

func TestAnAddressIsStoredHashedAndKeepsItsArm(t *testing.T) {
	s := start(t, twoArms, always(scripted.Reply{}))
	for i := range 20 {
		address := fmt.Sprintf("user%d@example.com", i)
		s.chat(wholeBody, "Tailgate-Unit: "+address)
		s.chat(fmt.Sprintf(`{"user":%q}`, address))
		for range 2 {
			if c := s.nextCall(); c.Unit != digest(address) || c.Arm != s.experiment.Assign(address).Name {
				t.Errorf("%s is stored as %s in %s", address, c.Unit, c.Arm)
			}
		}
	}
}
