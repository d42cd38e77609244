package arms

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

// onApp makes an experiment of the app "shop" from JSON members. Later names are created later.
func onApp(t *testing.T, name, members string) *Experiment {
	t.Helper()
	e := &Experiment{Name: name, App: "shop", Provider: "main", Status: Status{State: StateRunning, CreatedAt: time.Unix(int64(name[0]), 0)}}
	if err := json.Unmarshal([]byte("{"+members+"}"), e); err != nil {
		t.Fatal(err)
	}
	e.SetDefaults()
	return e
}

func variant(members string) string {
	return `"arms":[{"name":"control"},{"name":"v",` + members + `}]`
}

func TestExperimentsThatCouldSetTheSameThingAreRefusedWithBothNames(t *testing.T) {
	model, appended := variant(`"model":"x"`), variant(`"system_append":"x"`)
	passage := func(find string) string { return variant(`"system_replace":{"find":"` + find + `","with":"x"}`) }
	for _, c := range []struct{ earlier, later, want string }{
		{model, model, "the model"},
		{model, variant(`"provider":"other"`), "the model or its provider"},
		{model, variant(`"params":{"model":"y"}`), "the model"},
		{variant(`"system":""`), appended, "the system prompt"},
		{passage("A"), variant(`"params":{"system_instruction":null}`), "the system prompt"},
		{passage("Be kind. Be brief."), passage("Be brief."), "the same passage"},
		{variant(`"params":{"generationConfig":{"topK":1}}`), variant(`"params":{"generation_config":{"top_k":2}}`), "params.generationConfig.topK"},
		{variant(`"params":{"text":{"verbosity":"low"}}`), variant(`"params":{"text":null}`), "params.text"},
		{model + `,"match":{"model":"m"}`, model + `,"match":{"tags":{"plan":"free"}}`, "the model"},
		{model + `,"match":{"prompt":"planner"}`, model + `,"match":{"prompt":"router"}`, "match.tags"},
		{model, model + `,"shadow":true`, "the model"},
		{model, model + `,"state":"finished","winner":"v"`, "create a anew"},

		{model, appended, ""},
		{appended, appended, ""},
		{passage("Be kind."), passage("Be brief."), ""},
		{variant(`"params":{"text":{"verbosity":"low"}}`), variant(`"params":{"text":{"format":{}}}`), ""},
		{model + `,"match":{"model":"m"}`, model + `,"match":{"model":"n"}`, ""},
		{model + `,"match":{"tags":{"plan":"pro"}}`, model + `,"match":{"tags":{"plan":"free"}}`, ""},
		{model + `,"state":"finished","winner":"v"`, model, ""},
		{model, model + `,"state":"paused"`, ""},
		{model + `,"shadow":true`, model + `,"shadow":true`, ""},
		{model, model + `,"app":"other"`, ""},
	} {
		a, b := onApp(t, "a", c.earlier), onApp(t, "b", c.later)
		for _, err := range []error{a.CheckBeside([]*Experiment{a, b}), b.CheckBeside([]*Experiment{a, b})} {
			text := fmt.Sprint(err)
			if c.want == "" && err != nil || c.want != "" && (!strings.Contains(text, c.want) || !strings.Contains(text, `"a"`) || !strings.Contains(text, `"b"`)) {
				t.Errorf("%s, then %s: got %v, want %q", c.earlier, c.later, err, c.want)
			}
		}
	}
}

func TestAnAppHasOneProviderAndANameOfItsOwn(t *testing.T) {
	const arms = `"arms":[{"name":"a"}]`
	others := []*Experiment{onApp(t, "first", arms)}
	for want, e := range map[string]*Experiment{
		`provider: must be "main"`:                      onApp(t, "second", arms+`,"provider":"other"`),
		`app: "first" is an experiment of the app`:      onApp(t, "second", arms+`,"app":"first"`),
		`name: "shop" is the app of the experiment "fi`: onApp(t, "shop", arms+`,"app":"other"`),
		"<nil>": onApp(t, "shop", arms+`,"app":""`),
	} {
		if err := e.CheckBeside(others); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for i := 1; i < MaxPerApp; i++ {
		others = append(others, onApp(t, fmt.Sprint(i), arms))
	}
	if others[0].CheckBeside(others) != nil || !strings.Contains(fmt.Sprint(onApp(t, "more", arms).CheckBeside(others)), "limit of 100") {
		t.Error("the limit is not 100 experiments")
	}
}

func TestAnAppServesInOrderOfCreationAndAnExperimentsNameServesItAlone(t *testing.T) {
	late, early := onApp(t, "b", ""), onApp(t, "z", "")
	early.CreatedAt = time.Time{}
	apps := Apps([]*Experiment{late, early})
	if got := apps["shop"].Experiments; len(apps) != 3 || got[0] != early || got[1] != late || !apps["b"].IsAlone() || apps["shop"].IsAlone() {
		t.Errorf("%+v", apps)
	}
}

func TestSettingsThatCannotWorkTogetherAreRefused(t *testing.T) {
	two := variant(`"model":"x"`)
	for members, want := range map[string]string{
		two + `,"app":"a/b"`:                             "app:",
		two + `,"traffic":"0.01%"`:                       "traffic: 0.01% leaves",
		two + `,"traffic":"10%","assignment":"external"`: "traffic: cannot",
		two + `,"shadow":true,"assignment":"external"`:   "shadow: cannot",
		two + `,"shadow":true,"provider":""`:             "shadow: needs a provider",
		two + `,"shadow_limit":-1`:                       "shadow_limit:",
		two + `,"match":{"tags":{"":"x"}}`:               "match.tags:",
		`"arms":[{"name":"a"}],"shadow":true`:            "shadow: needs an arm",
		two + `,"traffic":"0.02%"`:                       "<nil>",
		two + `,"traffic":"0%"`:                          "<nil>",
	} {
		if err := onApp(t, "e", members).Check(); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", members, err, want)
		}
	}
	for _, text := range []string{"10", "0.1", "101%", "-1%", "NaN%"} {
		if new(Share).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was taken for a share", text)
		}
	}
}

func TestRaisingTrafficMovesNobodyHoweverManyArms(t *testing.T) {
	e, armOf := weighted("e", 5, 2, 2, 1), map[string]string{}
	for _, traffic := range []Share{0, 0.01, 0.1, 0.5, 1} {
		before := *e
		if e.Traffic = &traffic; before.Traffic != nil && (len(before.Moves(e)) > 0 || !before.PoolsWith(e) || !before.StartsPhase(e)) {
			t.Errorf("to %s: moves %v", traffic, before.Moves(e))
		}
		for i := range 20_000 {
			unit := fmt.Sprint(i)
			arm, counts := e.Assign(unit).Name, e.Counts(unit)
			if was, had := armOf[unit]; had && (was != arm || !counts) || !counts && arm != "0" {
				t.Fatalf("at %s, unit %s is in %s, counted %t, and was in %q", traffic, unit, arm, counts, was)
			} else if counts {
				armOf[unit] = arm
			}
		}
		if share := float64(len(armOf)) / 20_000; math.Abs(share-float64(traffic)) > 0.01 {
			t.Errorf("%s of units take part at %s", Share(share), traffic)
		}
	}
}

func TestMovesAreThoseThatUnitsThenMake(t *testing.T) {
	for name, change := range map[string]func(*Experiment){
		"weights":      func(e *Experiment) { *e = *weighted("e", 50, 25, 25) },
		"less traffic": func(e *Experiment) { e.Traffic = new(Share(0.3)) },
		"seed":         func(e *Experiment) { e.Seed = "again" },
		"fewer arms":   func(e *Experiment) { e.Arms = e.Arms[:2] },
		"shadow":       func(e *Experiment) { e.Shadow = true },
	} {
		before, after := weighted("e", 80, 10, 10), weighted("e", 80, 10, 10)
		change(after)
		had, moved := map[string]float64{}, map[[2]string]float64{}
		for i := range 100_000 {
			unit := fmt.Sprint("user-", i)
			from, to := before.Assign(unit).Name, after.Assign(unit).Name
			if had[from]++; !after.Covers(unit) || after.Shadow {
				to = ""
			}
			if from != to {
				moved[[2]string{from, to}]++
			}
		}
		moves := before.Moves(after)
		for _, m := range moves {
			if seen := moved[[2]string{m.From, m.To}] / had[m.From]; math.Abs(seen-m.Share) > 0.015 {
				t.Errorf("%s: %+v, but %.3f moved", name, m, seen)
			}
		}
		if len(moves) != len(moved) || len(moves) == 0 {
			t.Errorf("%s: foretold %v, and saw %v", name, moves, moved)
		}
	}
}

func TestOnlyPhasesThatDifferInWeightsOrTrafficPool(t *testing.T) {
	base := variant(`"model":"x"`)
	for members, want := range map[string]bool{
		base + `,"traffic":"5%","margin":"1%","turn_gap":"1m","shadow_limit":5`:      true,
		`"arms":[{"name":"control","weight":9},{"name":"v","model":"x","weight":1}]`: true,
		base + `,"shadow":true`:           false,
		base + `,"match":{"prompt":"hi"}`: false,
		variant(`"model":"y"`):            false,
	} {
		if a, b := onApp(t, "e", base), onApp(t, "e", members); a.PoolsWith(b) != want || b.PoolsWith(a) != want {
			t.Errorf("%s: want %t", members, want)
		}
	}
}
