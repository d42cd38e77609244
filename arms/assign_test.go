package arms

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func weighted(name string, weights ...float64) *Experiment {
	e := &Experiment{Name: name, Status: Status{State: StateRunning}}
	for i := range weights {
		e.Arms = append(e.Arms, Arm{Name: fmt.Sprint(i), Weight: &weights[i]})
	}
	e.SetDefaults()
	return e
}

func growthBookVectors(t *testing.T, name string) []gjson.Result {
	t.Helper()
	data, err := os.ReadFile(testenv.SharedPath(t, "data/growthbook/hash_vectors.json"))
	if err != nil {
		t.Fatal(err)
	}
	return gjson.GetBytes(data, name).Array()
}

func TestHashMatchesGrowthBook(t *testing.T) {
	checked := 0
	for _, vector := range growthBookVectors(t, "hash") {
		if v := vector.Array(); v[2].Int() == 2 {
			checked++
			if got := Hash(v[0].Str, v[1].Str); got != v[3].Num {
				t.Errorf("Hash(%q, %q) = %v, want %v", v[0].Str, v[1].Str, got, v[3].Num)
			}
		}
	}
	if checked == 0 {
		t.Fatal("no vector for version 2")
	}
}

// The expected values come from hash(seed, value, 2) of the npm package @growthbook/growthbook.
func TestHashFollowsTheJavaScriptSDKBeyondASCII(t *testing.T) {
	for unit, want := range map[string]float64{"plain": 0.5045, "Zoë": 0.8111, "用户-7": 0.6213, "🙂42": 0.0566} {
		if got := Hash("support-bot", unit); got != want {
			t.Errorf("Hash(%q) = %v, want %v", unit, got, want)
		}
	}
}

// Tailgate always covers all units, and its weights are relative, so only the
// vectors with full coverage and weights that add up to 1 apply.
func TestBucketsMatchGrowthBook(t *testing.T) {
	checked := 0
	check := func(name string, weights []float64, point float64, want int64) {
		checked++
		if got := weighted("e", weights...).armAt(point).Name; got != fmt.Sprint(want) {
			t.Errorf("%s: %v falls in arm %s, want %d", name, point, got, want)
		}
	}
	for _, vector := range growthBookVectors(t, "getBucketRange") {
		name, ranges := vector.Get("0").Str, vector.Get("2").Array()
		if vector.Get("1.1").Num != 1 || strings.HasPrefix(name, "weights") {
			continue
		}
		weights := make([]float64, len(ranges))
		for i := range weights {
			weights[i] = max(vector.Get(fmt.Sprint("1.2.", i)).Num, 0.01)
		}
		for i, bucket := range ranges {
			check(name, weights, bucket.Get("0").Num, int64(i))
			check(name, weights, bucket.Get("1").Num-0.0001, int64(i))
		}
	}
	for _, vector := range growthBookVectors(t, "chooseVariation") {
		if name := vector.Get("0").Str; !strings.HasPrefix(name, "reduced") {
			var ranges [][2]float64
			if err := json.Unmarshal([]byte(vector.Get("2").Raw), &ranges); err != nil {
				t.Fatal(err)
			}
			var weights []float64
			for _, bucket := range ranges {
				weights = append(weights, bucket[1]-bucket[0])
			}
			check(name, weights, vector.Get("1").Num, vector.Get("3").Int())
		}
	}
	if checked < 20 {
		t.Fatalf("only %d vectors applied", checked)
	}
}

func TestSequentialUnitsSplitEvenlyAndIndependently(t *testing.T) {
	const units = 30000
	first, second := weighted("checkout", 1, 1, 1), weighted("search", 1, 1, 1)
	cells := map[string]float64{}
	for i := 1; i <= units; i++ {
		unit := fmt.Sprint("u", i)
		cells[first.Assign(unit).Name+second.Assign(unit).Name]++
	}
	chiSquare := 0.0
	for _, count := range cells {
		chiSquare += (count - units/9.0) * (count - units/9.0) / (units / 9.0)
	}
	if p := (distuv.ChiSquared{K: 8}).Survival(chiSquare); len(cells) != 9 || p < 0.001 {
		t.Errorf("the nine pairs of arms are not equally likely (p = %g): %v", p, cells)
	}
}

func TestARampKeepsTheVariantsUnits(t *testing.T) {
	small, half := weighted("e", 95, 5), weighted("e", 50, 50)
	for i := range 5000 {
		if unit := fmt.Sprint(i); small.Assign(unit).Name == "1" && half.Assign(unit).Name != "1" {
			t.Fatalf("unit %s went back to control", unit)
		}
	}
}

func TestChoose(t *testing.T) {
	for _, test := range []struct {
		name           string
		status         Status
		assignment     Assignment
		named, preview string
		want           string
	}{
		{name: "hashed", want: "1"},
		{name: "preview", preview: "2", want: "2"},
		{name: "paused", status: Status{State: StatePaused}, want: "0"},
		{name: "preview while paused", status: Status{State: StatePaused}, preview: "1", want: "1"},
		{name: "finished", status: Status{State: StateFinished, Winner: "2"}, want: "2"},
		{name: "external", assignment: External, named: "2", want: "2"},
		{name: "external while paused", assignment: External, status: Status{State: StatePaused}, named: "2", want: "0"},
		{name: "external without an arm", assignment: External, want: "must name one of 0, 1, 2"},
		{name: "an arm named against the hash", named: "2", want: "Tailgate assigns"},
		{name: "unknown preview", preview: "x", want: `"x" is not one of the arms`},
	} {
		e := weighted("e", 0, 1, 0)
		e.Status, e.Assignment = test.status, test.assignment
		arm, err := e.Choose("unit", test.named, test.preview)
		if err == nil && arm.Name != test.want || err != nil && (len(test.want) == 1 || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%s: got %+v, %v; want %s", test.name, arm, err, test.want)
		}
	}
}
