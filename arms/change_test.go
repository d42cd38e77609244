package arms

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestOnlyChangesToWhoGetsWhatStartAPhase(t *testing.T) {
	empty := Text("")
	for name, test := range map[string]struct {
		change           func(*Experiment)
		listed, newPhase bool
	}{
		"state":           {func(e *Experiment) { e.State = StatePaused }, false, false},
		"order of keys":   {func(e *Experiment) { e.Arms[1].Params["f"] = json.RawMessage(`{ "b":2, "a":1 }`) }, true, true},
		"spelling":        {func(e *Experiment) { e.Arms[1].Params["f"] = json.RawMessage(`{ "\u0061": 1.0, "b": 2 }`) }, false, false},
		"margin":          {func(e *Experiment) { e.Margin = 0.05 }, true, false},
		"price":           {func(e *Experiment) { e.Arms[0].Price = &Price{Input: 1} }, true, false},
		"scaled weights":  {func(e *Experiment) { *e.Arms[0].Weight, *e.Arms[1].Weight = 1, 1 }, true, false},
		"shares":          {func(e *Experiment) { *e.Arms[0].Weight = 95 }, true, true},
		"timeout":         {func(e *Experiment) { e.Timeout /= 2 }, true, true},
		"seed":            {func(e *Experiment) { e.Seed = "again" }, true, true},
		"an empty prompt": {func(e *Experiment) { e.Arms[1].System = &empty }, true, true},
		"params":          {func(e *Experiment) { e.Arms[1].Params["seed"] = json.RawMessage("null") }, true, true},
		"order of arms":   {func(e *Experiment) { e.Arms[0], e.Arms[1] = e.Arms[1], e.Arms[0] }, true, true},
	} {
		before, after := weighted("e", 50, 50), weighted("e", 50, 50)
		for _, e := range []*Experiment{before, after} {
			e.Arms[1].Params = map[string]json.RawMessage{"f": json.RawMessage(`{"a":1,"b":2}`)}
		}
		test.change(after)
		if changes := before.Changes(after); (len(changes) > 0) != test.listed || before.StartsPhase(after) != test.newPhase {
			t.Errorf("%s: got %+v", name, changes)
		}
	}
}

func TestFreeValuesAreBounded(t *testing.T) {
	for want, value := range map[string]string{
		"nested more deeply": strings.Repeat("[", MaxNesting+1) + strings.Repeat("]", MaxNesting+1),
		"larger than":        `"` + strings.Repeat("x", MaxTextBytes) + `"`,
	} {
		e := weighted("e", 1)
		e.Arms[0].Vars = map[string]json.RawMessage{"v": json.RawMessage(value)}
		if err := e.Check(); err == nil || !strings.Contains(err.Error(), "arms[0].vars: is "+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
