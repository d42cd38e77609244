package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func runCompare(t *testing.T, stdin string, wantCode int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, log bytes.Buffer
	env := &environment{stdin: strings.NewReader(stdin), stdout: &out, stderr: &log, getenv: func(string) string { return "" }}
	if code := run(t.Context(), append([]string{"compare"}, args...), env); code != wantCode {
		t.Fatalf("compare %q: exit %d, want %d\n%s%s", args, code, wantCode, &out, &log)
	}
	return out.String(), log.String()
}

func compareReport(t *testing.T, stdin string, args ...string) *report.Report {
	t.Helper()
	stdout, _ := runCompare(t, stdin, 0, append(args, "--format", "json")...)
	var r report.Report
	if err := json.Unmarshal([]byte(stdout), &r); err != nil {
		t.Fatal(err)
	}
	return &r
}

// logRows writes n calls of one arm, whose median is so many ms, as "arm,user_id,total_ms,region".
func logRows(arm, users string, n int, median float64) string {
	var rows strings.Builder
	random := rand.New(rand.NewPCG(uint64(n), uint64(len(arm))))
	for i := range n {
		fmt.Fprintf(&rows, "%s,%s%d,%.1f,%s\n", arm, users, i, median*math.Exp(random.NormFloat64()/10), []string{"eu", "us"}[i%2])
	}
	return rows.String()
}

const logHeader = "arm,user_id,total_ms,region\n"

func TestCompareIsAGateOnlyWithARule(t *testing.T) {
	control := logHeader + logRows("control", "c", 500, 1000)
	rule := []string{"--rule", "total.p95 <= +10%"}
	for _, c := range []struct {
		name, log string
		args      []string
		code      int
	}{
		{"equal", control + logRows("b", "b", 500, 1000), rule, 0},
		{"slower", control + logRows("b", "b", 500, 1500), rule, 1},
		{"slower, with no rule", control + logRows("b", "b", 500, 1500), nil, 0},
		{"bad input", control + "b,u,slow,eu\n", rule, 2},
		{"too few calls", control + logRows("b", "b", 20, 1000), rule, 3},
		{"no candidate", control, rule, 3},
		{"no calls", logHeader, rule, 3},
		{"an empty file", "", rule, 3},
		{"no calls and no rule", logHeader, nil, 2},
		{"an uneven split that was not planned", control + logRows("b", "b", 300, 1000), rule, 0},
		{"a split against the plan", control + logRows("b", "b", 300, 1000), append([]string{"--weights", "Control=50,b=50"}, rule...), 4},
	} {
		t.Run(c.name, func(t *testing.T) { runCompare(t, c.log, c.code, append([]string{"-"}, c.args...)...) })
	}
}

func TestTimeoutsDoNotPassAGateHoweverALogHidesThem(t *testing.T) {
	const undecided = 3 // b's p95 is only known to be past 4 s, and a's is 5.4 s
	for name, timeout := range map[string]string{"no row": "", "no time": "b,timeout,,\n", "no first token": "b,timeout,,3000\n"} {
		var log strings.Builder
		log.WriteString("variant,status,ttft_ms,latency_ms\n")
		random := rand.New(rand.NewPCG(1, 2))
		for i := range 10_000 {
			if arm, ms := "ab"[i%2], 2000*math.Exp(random.NormFloat64()*0.6); arm == 'a' || ms < 4000 {
				fmt.Fprintf(&log, "%c,ok,%.0f,%.0f\n", arm, ms/5, ms)
			} else {
				log.WriteString(timeout)
			}
		}
		t.Run(name, func(t *testing.T) {
			runCompare(t, log.String(), undecided, "-", "--primary", "total.p95", "--rule", "total.p95 <= +10%", "--rule", "unfinished <= +20pp")
		})
	}
}

func TestAFileWithNoCallsDoesNotPassAGate(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "candidate.csv")
	if err := os.WriteFile(empty, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	runCompare(t, logHeader+logRows("control", "c", 500, 1000), 3, "-", empty, "--rule", "total.p95 <= 8s")
}

func TestCompareChoosesTheControl(t *testing.T) {
	log := logHeader + logRows("z", "z", 5, 1) + logRows("m", "m", 5, 1)
	for want, args := range map[string][]string{"m": {"-"}, "z": {"-", "--control", "Z"}} {
		if got := compareReport(t, log, args...).Control; got != want {
			t.Errorf("%q: the control is %s, want %s", args, got, want)
		}
	}
	if got := compareReport(t, log+logRows("old", "o", 5, 1), "-").Control; got != "old" {
		t.Errorf("the control is %s", got)
	}
	for flag, message := range map[string]string{
		"--control=q": `no arm "q"`, "--weights=z=1": `no weight for the arm "m"`, "--weights=z": "ARM=WEIGHT",
		"--phase=all": "one phase", "--since=7d": "need the time", "--format=junit": "needs a --rule", "--by=nosuch": "no such column",
	} {
		if _, stderr := runCompare(t, log, 2, "-", flag); !strings.Contains(stderr, message) {
			t.Errorf("%s: want %q in %s", flag, message, stderr)
		}
	}
}

func TestTheSameUnitsInBothArmsArePaired(t *testing.T) {
	control := logHeader + logRows("control", "u", 100, 1000)
	if compareReport(t, control+logRows("b", "v", 100, 1200), "-").Paired {
		t.Error("arms with different users are paired")
	}
	r := compareReport(t, control+logRows("b", "u", 100, 1200), "-")
	if typical := r.Comparisons[0].Metrics[arms.Total][arms.Typical]; !r.Paired || typical.Verdict != report.Slower {
		t.Errorf("paired is %v, and the typical gap %+v", r.Paired, typical)
	}
}

func TestCompareSelectsAndBreaksDownByAnyColumn(t *testing.T) {
	log := strings.Replace(logHeader, "region", "office", 1) + logRows("a", "a", 100, 1000) + logRows("b", "b", 100, 1000)
	if r := compareReport(t, log, "-", "--where", "office=eu"); r.Arms[0].Calls != 50 || r.Filter.Tags["office"] != "eu" {
		t.Errorf("%d calls pass %+v", r.Arms[0].Calls, r.Filter)
	}
	if r := compareReport(t, log, "-", "--by", "office"); r.Breakdown == nil || len(r.Breakdown.Segments) != 2 {
		t.Errorf("the breakdown is %+v", r.Breakdown)
	}
}

func TestCompareNeitherPoolsPhasesNorCountsPreviews(t *testing.T) {
	const log = "phase,arm,preview,total_ms\n1,a,false,5\n2,a,false,5\n1,gone,false,5\n2,a,true,5\n2,b,false,5\n1,a,false,5\n"
	for want, args := range map[string][]string{"2: a 1, b 1": {"-"}, "1: a 2, gone 1": {"-", "--phase", "1"}} {
		r := compareReport(t, log, args...)
		if got := fmt.Sprintf("%d: %s %d, %s %d", r.Phase, r.Arms[0].Name, r.Arms[0].Calls, r.Arms[1].Name, r.Arms[1].Calls); got != want || len(r.Arms) != 2 {
			t.Errorf("got %s of %d arms, want %s", got, len(r.Arms), want)
		}
	}
}

func TestPublicFilesGiveTheirIndependentlyComputedFigures(t *testing.T) {
	text, err := os.ReadFile(testenv.SharedPath(t, "data/EXPECTED.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatal(len(rows), err)
	}
	for _, cells := range rows[1:] {
		want := map[string]string{}
		for i, name := range rows[0] {
			want[name] = cells[i]
		}
		t.Run(want["file"], func(t *testing.T) {
			args := []string{testenv.SharedPath(t, "data/"+want["file"])}
			if strings.HasSuffix(want["file"], ".csv") {
				args = append(args, "--time-unit", "s")
			}
			if strings.Contains(want["rule"], "ttft+generation_time") {
				args = append(args, "--column", "total=ttft+generation_time")
			}
			if !strings.Contains(want["rule"], "arm=index") {
				args = append(args, "--control", want["arm"])
			}
			checkPublicFigures(t, &compareReport(t, "", args...).Arms[0], want)
		})
	}
}

func checkPublicFigures(t *testing.T, arm *report.ArmSummary, want map[string]string) {
	t.Helper()
	for column, got := range map[string]int64{"n": arm.Calls, "failures": arm.Calls - arm.Endings.OK, "of_which_marked_timeout": arm.Endings.Timeout} {
		if strconv.FormatInt(got, 10) != want[column] {
			t.Errorf("%s is %d, want %s", column, got, want[column])
		}
	}
	for _, metric := range []arms.Metric{arms.TTFT, arms.Total} {
		for _, p := range arms.Percentiles {
			column, got := fmt.Sprintf("%s_%s_type1_ms", metric, p), arm.Metrics[metric][p].FinishedOnly
			ms, err := strconv.ParseFloat(want[column], 64)
			if (got == nil) != (err != nil) {
				t.Errorf("%s is %v, want %q", column, got, want[column])
			} else if got != nil && math.Abs(*got/ms-1) > 0.002 {
				t.Errorf("%s is %g, want %g", column, *got, ms)
			}
		}
	}
}

func TestAProviderThatFailsMostCallsDoesNotWin(t *testing.T) {
	path := func(name string) string { return testenv.SharedPath(t, "data/llmperf/individual/"+name+"_70b.json") }
	for _, control := range []string{"groq", "together", "replicate"} {
		if got := compareReport(t, "", path(control), path("lepton")).Comparisons[0].Verdict; got != report.Failing && got != report.Slower {
			t.Errorf("against %s, Lepton is %s", control, got)
		}
	}
}

func TestADoubledJMeterRunFailsTheGate(t *testing.T) {
	files := []string{"../../internal/logfile/testdata/jmeter-before.jtl", "../../internal/logfile/testdata/jmeter-after.jtl", "--control", "jmeter-before"}
	r := compareReport(t, "", files...)
	for i, want := range []float64{2019, 4019} {
		if got := *r.Arms[i].Metrics[arms.Total][arms.P50].Value; math.Abs(got/want-1) > 0.002 {
			t.Errorf("the median of %s is %g, want %g", r.Arms[i].Name, got, want)
		}
	}
	runCompare(t, "", 1, append(files, "--rule", "total.p50 <= +10%")...)
}
