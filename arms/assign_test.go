package arms

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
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

func indexAt(e *Experiment, point float64) int {
	return slices.Index(e.ArmNames(), cmp.Or(e.armAt(point), &Arm{}).Name)
}

// GrowthBook mends weights that do not add up to 1 and coverage out of range. Tailgate's
// weights are relative, and it refuses such traffic, so those vectors do not apply.
func TestBucketRangesMatchGrowthBook(t *testing.T) {
	partial := 0
	for _, vector := range growthBookVectors(t, "getBucketRange") {
		name, coverage, ranges := vector.Get("0").Str, vector.Get("1.1").Num, vector.Get("2").Array()
		if coverage < 0 || coverage > 1 || strings.HasPrefix(name, "weights") {
			continue
		}
		weights := make([]float64, len(ranges))
		for i := range weights {
			weights[i] = cmp.Or(vector.Get(fmt.Sprint("1.2.", i)).Num, 1)
		}
		e := weighted("e", weights...)
		if e.Traffic = new(Share(coverage)); coverage < 1 {
			partial++
		}
		for bucket := range buckets {
			point := float64(bucket) / buckets
			want := slices.IndexFunc(ranges, func(r gjson.Result) bool { return point >= r.Get("0").Num && point < r.Get("1").Num })
			// The vectors are rounded: GrowthBook's own 0.2 * 0.2 is 0.04000000000000001.
			atEnd := slices.ContainsFunc(ranges, func(r gjson.Result) bool { return coverage == 0.2 && point == r.Get("1").Num })
			if got := indexAt(e, point); got != want && !atEnd {
				t.Fatalf("%s: %v falls in arm %d, want %d", name, point, got, want)
			}
		}
	}
	if partial < 3 {
		t.Fatalf("only %d vectors had partial coverage", partial)
	}
}

func TestVariationsAreChosenAsInGrowthBook(t *testing.T) {
	for _, vector := range growthBookVectors(t, "chooseVariation") {
		var ranges [][2]float64
		if err := json.Unmarshal([]byte(vector.Get("2").Raw), &ranges); err != nil {
			t.Fatal(err)
		}
		var weights []float64
		var coverage Share
		for _, bucket := range ranges {
			weights, coverage = append(weights, bucket[1]-bucket[0]), coverage+Share(bucket[1]-bucket[0])
		}
		e := weighted("e", weights...)
		e.Traffic = &coverage
		if got := indexAt(e, vector.Get("1").Num); got != int(vector.Get("3").Int()) {
			t.Errorf("%s: got arm %d", vector.Get("0").Str, got)
		}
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
