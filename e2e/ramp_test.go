package e2e

import (
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestRampMovesNobodyAndWeightsSayWhoMovesFirst(t *testing.T) {
	const file = "experiments:\n  - {name: bot, app: shop, traffic: 10%, arms: [{name: control}, {name: a, model: x}, {name: 'b, c'}]}\n"
	dir := t.TempDir()
	s := serve(t, dir, nil, "--database-url", testenv.DatabaseURL(t))
	writeFile(t, dir, "next.yaml", file+"  - {name: rival, app: shop, arms: [{name: control}, {name: a, model: y}]}\n")
	s.run(t, "apply", "next.yaml").expect(t, 2, "next.yaml:3:", `"bot"`, `"rival"`, "could both set the model")
	writeFile(t, dir, "next.yaml", file)
	s.run(t, "apply", "next.yaml").expect(t, 0, "bot: created", s.url+"/x/shop")

	if out := s.run(t, "ramp", "bot", "100%").expect(t, 0, "phase 2 starts", `"10%" -> "100%"`); strings.Contains(out.stdout, "will") {
		t.Error(out)
	}
	s.run(t, "apply", "next.yaml", "--dry-run").expect(t, 0, "90% of the units in a will leave the experiment")
	s.run(t, "ramp", "bot", "50").expect(t, 2, "write it like 10%")
	s.run(t, "weights", "bot", "control=1,a=1").expect(t, 2, "no weight for b, c")
	s.run(t, "weights", "bot", "control=1,z=1").expect(t, 2, `"z" is not one of the arms`)
	s.run(t, "weights", "bot", "control=0,a=0,b, c=0").expect(t, 2, "every weight is 0")
	s.run(t, "weights", "bot", "control=2,a=1,b, c=1", "--dry-run").expect(t, 0, "50% of the units in a will move to control", "nothing has changed")
	out := s.run(t, "weights", "bot", "control=2", "a=1", "b, c=1").expect(t, 0, "25% of the units in b, c will move to a", "phase 3 starts")
	if strings.Index(out.stdout, "will move") > strings.Index(out.stdout, "updated") {
		t.Error(out)
	}
	s.run(t, "ramp", "bot", "20%").expect(t, 0, "Now of 20% of units")
	s.run(t, "list").expect(t, 0, "of 20% of units, 50% to control, 25% to a", "shop")
}
