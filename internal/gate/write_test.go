package gate

import (
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/report"
)

func written(t *testing.T, result *Result, format string) string {
	t.Helper()
	var out strings.Builder
	if err := result.Write(&out, format); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestJUnitIsRedExactlyWhenTheExitCodeIsNotZero(t *testing.T) {
	even, uneven := reportOn(t, 0, plenty, plenty), reportOn(t, 0, plenty, side{calls: 3000})
	for _, r := range []*report.Report{even, uneven} {
		for _, rules := range []string{"", "total.p50 <= 1s", "total.p50 <= +0%", "itl.p50 <= 1s"} {
			for _, lenient := range []bool{false, true} {
				result := Evaluate(r, rulesOf(t, rules), Options{UndecidedPasses: lenient})
				text := written(t, result, "junit")
				var parsed junitSuites
				if err := xml.Unmarshal([]byte(text), &parsed); err != nil {
					t.Fatal(err)
				}
				red, suite := strings.Count(text, "<failure ")+strings.Count(text, "<error "), parsed.Suite
				if red > 0 != (result.ExitCode() != 0) || red != suite.Failures+suite.Errors || suite.Tests != len(suite.Cases) {
					t.Errorf("exit %d with %s", result.ExitCode(), text)
				}
			}
		}
	}
}

func TestJSONIsTheDecidingReportWithItsVerdict(t *testing.T) {
	passing := Evaluate(reportOn(t, 0, plenty, plenty), nil, Options{})
	failing := Evaluate(reportOn(t, 0, plenty, side{4000, slower(2, 1)}), nil, Options{})
	var got struct {
		report.Report
		Gate struct {
			Result
			ExitCode     int             `json:"exit_code"`
			OtherReports []report.Report `json:"other_reports"`
		}
	}
	if err := json.Unmarshal([]byte(written(t, Combine([]*Result{passing, failing}, []string{"old"}), "json")), &got); err != nil {
		t.Fatal(err)
	}
	verdict := got.Gate
	if got.Comparisons[0].Verdict != report.Slower || verdict.ExitCode != 1 || verdict.Outcome != Fail || len(verdict.OtherReports) != 1 ||
		verdict.Unchanged[0] != "old" || *verdict.Findings[0].Low < 1.9 {
		t.Errorf("%+v", verdict)
	}
}

func TestPeopleSeeTheVerdictWhereTheyLookFirst(t *testing.T) {
	result := Evaluate(reportOn(t, 0, plenty, side{4000, slower(1, 2)}), nil, Options{})
	markdown, text := written(t, result, "markdown"), written(t, result, "text")
	if first, _, _ := strings.Cut(markdown, "\n"); !strings.Contains(first, "Gate: FAIL") {
		t.Errorf("Markdown starts with %q", first)
	}
	open, folded, _ := strings.Cut(markdown, "<details>")
	if lines := strings.FieldsFunc(open, func(r rune) bool { return r == '\n' }); len(lines) > 10 || !strings.HasPrefix(lines[1], "Reject") ||
		!strings.Contains(open, "total.p50") || !strings.Contains(folded, "### Notes") || !strings.HasSuffix(folded, "</details>\n") {
		t.Errorf("a reviewer sees\n%s", open)
	}
	_, end, _ := strings.Cut(text, "Gate: FAIL (exit code 1)")
	if !strings.Contains(end, "total.p50 <= +10% (implied)") || !strings.Contains(end, "+100%") || strings.Count(end, "\n") > 15 {
		t.Errorf("the text ends with %s", end)
	}
}

func TestAnArmsNameStaysTextInEveryFormat(t *testing.T) {
	result := Combine(nil, []string{"<b>|\x1b[2J"})
	for format, unsafe := range map[string]string{"text": "\x1b", "markdown": "<b>|", "junit": "<b>", "json": "\x1b"} {
		if text := written(t, result, format); strings.Contains(text, unsafe) || !strings.Contains(text, "2J") {
			t.Errorf("%s: %q", format, text)
		}
	}
}
