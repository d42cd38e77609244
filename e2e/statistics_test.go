package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// sizedLog has repeat users whose times follow the size of their questions, over 20 minutes.
// The variant is slower by the ratio, and from half way on everything is slower by the drift.
func sizedLog(sizeColumn string, users int, shares [2]float64, ratio, drift float64) string {
	rng, log := rand.New(rand.NewPCG(1, 2)), new(strings.Builder)
	fmt.Fprintf(log, "id,started_at,arm,unit,ending,total_ms,%s\n", sizeColumn)
	start := time.Now().Add(-time.Hour).Truncate(time.Hour)
	for user := range users {
		half, arm, size := 2*user/users, "control", rng.NormFloat64()/3
		factor := math.Pow(drift, float64(half))
		if rng.Float64() < shares[half] {
			arm, factor = "variant", factor*ratio
		}
		for call := range 1 + rng.IntN(7) {
			bytes, ending := 4000*math.Exp(size+rng.NormFloat64()/3), "ok"
			ms := factor * bytes / 2 * math.Exp(rng.NormFloat64()/3)
			if patience := 30_000 * rng.ExpFloat64(); patience < ms {
				ms, ending = patience, "abandoned"
			}
			at := start.Add(20 * time.Minute * time.Duration(user) / time.Duration(users))
			fmt.Fprintf(log, "c%d-%d,%s,%s,u%d,%s,%.1f,%.0f\n", user, call, at.Format(time.RFC3339), arm, user, ending, ms, bytes)
		}
	}
	return log.String()
}

func comparedGap(t *testing.T, dir string, statistic arms.Statistic, args ...string) report.Gap {
	t.Helper()
	var r report.Report
	out := tailgate(t, dir, append([]string{"compare", "--format", "json"}, args...)...).expect(t, 0)
	if err := json.Unmarshal([]byte(out.stdout), &r); err != nil {
		t.Fatal(err)
	}
	return r.Comparisons[0].Metrics[arms.Total][statistic]
}

func TestRReproducesAnIntervalFromAnExport(t *testing.T) {
	rscript := os.Getenv("TAILGATE_RSCRIPT")
	if rscript == "" {
		t.Skip("set TAILGATE_RSCRIPT to an Rscript with the survival and digest packages")
	}
	dir := t.TempDir()
	server := serve(t, dir, []string{"TAILGATE_DATABASE_URL=" + testenv.DatabaseURL(t)})
	for name, column := range map[string]string{"sized": "request_bytes", "plain": "other"} {
		writeFile(t, dir, "log.csv", sizedLog(column, 2000, [2]float64{0.5, 0.5}, 1.1, 1))
		server.run(t, "import", name, filepath.Join(dir, "log.csv")).expect(t, 0)
		writeFile(t, dir, "calls.csv", server.run(t, "export", name, "--format", "csv").expect(t, 0).stdout)
		for _, statistic := range []arms.Statistic{arms.P50, arms.P95} {
			gap := comparedGap(t, dir, statistic, "calls.csv")
			out, err := exec.CommandContext(t.Context(), rscript, "../examples/interval.R", filepath.Join(dir, "calls.csv"), "control", "variant", fmt.Sprint(statistic.Level())).CombinedOutput()
			var ratio, low, high float64
			if _, unread := fmt.Sscanf(string(out), "ratio %f low %f high %f", &ratio, &low, &high); err != nil || unread != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			t.Logf("%s %s: Tailgate has %.4f (%.4f to %.4f), and R %s", name, statistic, *gap.Ratio, *gap.Low, *gap.High, out)
			// Binning moves each arm's figures by up to 0.2%.
			if off := max(math.Abs(ratio / *gap.Ratio - 1), math.Abs(low / *gap.Low - 1), math.Abs(high / *gap.High - 1)); off > 0.005 || gap.Adjusted != (name == "sized") {
				t.Errorf("%s %s: off by %.4f, adjusted %v", name, statistic, off, gap.Adjusted)
			}
		}
	}
}

func TestALogIsAdjustedByItsCovariate(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "log.csv", sizedLog("question_length", 2000, [2]float64{0.5, 0.5}, 1.1, 1))
	plain, adjusted := comparedGap(t, dir, arms.P50, "log.csv"), comparedGap(t, dir, arms.P50, "log.csv", "--covariate", "question_length")
	if plain.Adjusted || *adjusted.High-*adjusted.Low > 0.75*(*plain.High-*plain.Low) || *adjusted.Low > 1.1 || *adjusted.High < 1.1 {
		t.Errorf("%.3f to %.3f became %.3f to %.3f", *plain.Low, *plain.High, *adjusted.Low, *adjusted.High)
	}
	tailgate(t, dir, "compare", "log.csv", "--covariate", "no_such_column").expect(t, 2, "no_such_column")
}

func TestALogThatSpansARampGetsNoFalseWinner(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "log.csv", sizedLog("other", 4000, [2]float64{0.05, 0.5}, 1, 1.5))
	if gap := comparedGap(t, dir, arms.P50, "log.csv"); *gap.Low > 1 || *gap.High < 1 {
		t.Errorf("equal arms differ by %.3f to %.3f", *gap.Low, *gap.High)
	}
	tailgate(t, dir, "compare", "log.csv").expect(t, 0, "periods are pooled")
}

func TestAPlanNeedsOnlyOneArm(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "log.csv", sizedLog("request_bytes", 2000, [2]float64{}, 1, 1))
	t.Log(tailgate(t, dir, "plan", "log.csv", "--share", "5%").expect(t, 0, "10% in total time p95", "with 5% in each variant", "with 50% in each variant", "as a shadow"))
	tailgate(t, dir, "plan", "missing.csv").expect(t, 2, "missing.csv")
	writeFile(t, dir, "few.csv", sizedLog("request_bytes", 4, [2]float64{}, 1, 1))
	tailgate(t, dir, "plan", "few.csv").expect(t, 2, "too few calls")

	server := serve(t, dir, []string{"TAILGATE_DATABASE_URL=" + testenv.DatabaseURL(t)})
	writeFile(t, dir, "two.csv", sizedLog("request_bytes", 2000, [2]float64{0.5, 0.5}, 1, 1))
	server.run(t, "import", "support", filepath.Join(dir, "two.csv")).expect(t, 0)
	server.run(t, "plan", "support", "--change", "5%").expect(t, 0, "5% in total time p95", "as a shadow")
}
