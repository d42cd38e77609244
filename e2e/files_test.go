package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// phasedCalls is an experiment whose arms changed in its second phase, with previews, retries and timeouts.
func phasedCalls() string {
	var file strings.Builder
	random, start := rand.New(rand.NewPCG(5, 8)), time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	file.WriteString("started_at,phase,arm,unit,ending,ttft_ms,total_ms,timeout_ms,output_tokens,attempt,preview,tags\n")
	for i := range 1500 {
		phase, user := min(1+i/300, 3), random.IntN(300)
		arm := []string{"control", []string{"long", "=short", "=short"}[phase-1]}[user%2]
		ending, total := "ok", 2000*math.Exp(random.NormFloat64()/2)
		if total > 5000 {
			ending, total = "timeout", 5000
		}
		fmt.Fprintf(&file, "%s,%d,%s,+%d,%s,%.3f,%.3f,5000,%d,%d,%t,region=%s\n", start.Add(time.Duration(i)*time.Minute).Format(time.RFC3339),
			phase, arm, user, ending, total/8, total, 20+random.IntN(200), i%40/39, i%50 == 0, []string{"eu", "us"}[i%2])
	}
	return file.String()
}

func fileReport(t *testing.T, o outcome) *report.Report {
	t.Helper()
	var r report.Report
	if err := json.Unmarshal([]byte(o.expect(t, 0).stdout), &r); err != nil {
		t.Fatal(err)
	}
	return &r
}

// observed leaves out the intervals, which are wider in a live report than in one look at a file.
func observed(r *report.Report) (figures []string) {
	for _, arm := range r.Arms {
		p50, p90 := arm.Metrics["ttft"]["p50"], arm.Metrics["total"]["p90"]
		figures = append(figures, fmt.Sprint(r.Phase, arm.Name, arm.Units, arm.Calls, arm.Endings, *p50.Value, *p90.Value, *p90.FinishedOnly))
	}
	return figures
}

func TestAnExportGivesTheSameReportAgain(t *testing.T) {
	dir := t.TempDir()
	server := serve(t, dir, nil, "--database-url", testenv.DatabaseURL(t))
	writeFile(t, dir, "calls.csv", phasedCalls())
	server.run(t, "import", "first", "calls.csv").expect(t, 0, "Created the experiment first", "Added 1,500 calls")
	server.run(t, "import", "first", "calls.csv").expect(t, 0, "Added 0 calls", "already had 1,500")
	for _, format := range []string{"jsonl", "csv"} {
		export := server.run(t, "export", "first", "--format", format).expect(t, 0).stdout
		writeFile(t, dir, "export", export)
		server.run(t, "import", "first", "export").expect(t, 0, "Added 0 calls")
		server.run(t, "import", format, "export").expect(t, 0, "Added 1,500 calls")
		if again := server.run(t, "export", format, "--format", format).expect(t, 0).stdout; again != export {
			t.Errorf("the second %s export differs from the first", format)
		}
		for _, view := range [][]string{nil, {"--phase", "1"}, {"--phase", "2", "--where", "region=eu"}} {
			view = append(view, "--format", "json")
			want := fileReport(t, server.run(t, append([]string{"report", "first"}, view...)...))
			got := fileReport(t, server.run(t, append([]string{"report", format}, view...)...))
			if diff := cmp.Diff(want.Arms, got.Arms, nearlyEqual) + cmp.Diff(want.Comparisons, got.Comparisons, nearlyEqual); diff != "" || got.Summary != want.Summary {
				t.Errorf("%s %q after import: %s\n%s", format, view, got.Summary, diff)
			}
			compared := fileReport(t, tailgate(t, dir, append([]string{"compare", "export"}, view...)...))
			if diff := cmp.Diff(observed(want), observed(compared)); diff != "" {
				t.Errorf("%s %q in compare:\n%s", format, view, diff)
			}
		}
	}
}

// Sums depend a little on the order of their terms.
var nearlyEqual = cmpopts.EquateApprox(1e-9, 1e-9)

func TestAnImportThatFailsStoresNothing(t *testing.T) {
	dir := t.TempDir()
	server := serve(t, dir, nil, "--database-url", testenv.DatabaseURL(t))
	good := "variant,latency_ms,prompt\n" + strings.Repeat("a,5,A secret\nb,6,A secret\n", 2000)
	writeFile(t, dir, "good.csv", good)
	writeFile(t, dir, "bad.csv", good+"a,slow,\n")
	writeFile(t, dir, "third.csv", "variant,latency_ms\na,7\nc,8\n")
	writeFile(t, dir, "phased.csv", "phase,arm,total_ms\n1,a,7\n1,c,8\n")

	server.run(t, "import", "log", "good.csv", "bad.csv").expect(t, 2, "bad.csv: line 4002", `"slow" is not a number`, "Nothing was stored")
	server.run(t, "import", "log", "good.csv", "--tag", "prompt").expect(t, 2, "does not store")
	server.run(t, "report", "log").expect(t, 2)

	server.run(t, "import", "log", "good.csv", "--weights", "a=1,b=1").expect(t, 0, "Added 4,000 calls")
	server.run(t, "import", "log", "good.csv", "--weights", "a=50,b=50", "--control", "a").expect(t, 0, "Added 0 calls")
	server.run(t, "import", "log", "good.csv", "--weights", "a=9,b=1").expect(t, 2, "another split or control")
	server.run(t, "import", "log", "good.csv", "--control", "b").expect(t, 2, "another split or control")
	server.run(t, "import", "log", "third.csv").expect(t, 2, `not "c"`)
	server.run(t, "import", "log", "phased.csv").expect(t, 2, `"c"`)
	r := fileReport(t, server.run(t, "report", "log", "--format", "json"))
	if r.Arms[0].Calls != 2000 || r.Arms[1].Calls != 2000 || len(r.SRM.Checks) != 3 {
		t.Errorf("the arms have %d and %d calls, and the checks are %+v", r.Arms[0].Calls, r.Arms[1].Calls, r.SRM.Checks)
	}
	if export := server.run(t, "export", "log").expect(t, 0).stdout; strings.Contains(export, "secret") {
		t.Error("a prompt was stored")
	}
}
