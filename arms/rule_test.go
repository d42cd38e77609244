package arms

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestRulesAreReadAndWrittenBack(t *testing.T) {
	for _, test := range []struct {
		text, canonical string
		bound           Bound
		limit           float64
	}{
		{"ttft.p95 <= +10%", "ttft.p95 <= +10%", Ratio, 1.1},
		{"TOTAL.P50<=+200ms", "total.p50 <= +200ms", Difference, 200},
		{"total.p99 ≤ 8 s", "total.p99 <= 8s", Absolute, 8000},
		{"total.p50 <= -5%", "total.p50 <= -5%", Ratio, 0.95},
		{"unfinished <= +1pp", "unfinished <= +1pp", Difference, 0.01},
		{"unfinished <= 2%", "unfinished <= 2%", Absolute, 0.02},
		{"output_tokens.p50 <= 300", "output_tokens.p50 <= 300", Absolute, 300},
		{"total.typical <= +10%", "total.typical <= +10%", Ratio, 1.1},
		{"score ≥ -2%", "score >= -2%", Ratio, 0.98},
		{"score>=-0.05", "score >= -0.05", Difference, -0.05},
		{"cost <= +10%", "cost <= +10%", Ratio, 1.1},
		{"cut_off <= +1pp", "cut_off <= +1pp", Difference, 0.01},
		{"unanswered <= 5%", "unanswered <= 5%", Absolute, 0.05},
	} {
		rule, err := ParseRule(test.text)
		if err != nil || rule.Bound != test.bound || math.Abs(rule.Limit-test.limit) > 1e-12 || rule.String() != test.canonical {
			t.Errorf("%s: got %+v (%s), %v", test.text, rule, rule, err)
		}
	}
}

func TestAnUnclearRuleIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"ttft.p95 < +10%":         `"<="`,
		"ttft.p95 <= 10%":         "give it a sign",
		"ttft.p95 <= 200":         "needs a unit",
		"ttft <= +10%":            "needs a statistic",
		"latency.p95 <= +10%":     "is not a metric",
		"unfinished <= +1%":       "in points",
		"total.typical <= +200ms": "typical is a ratio",
		"score <= -2%":            `write ">="`,
		"score >= 0.8":            "against control's",
		"cost >= +1%":             `"<="`,
		"cost <= 3":               "cost is a ratio",
		"cutoff <= +1pp":          "cut_off",
		"ttft.p95 <= +NaN%":       "needs a unit",
	} {
		if _, err := ParseRule(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestMomentsAsPeopleTypeThem(t *testing.T) {
	want := time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"2027-01-31", " 2027-01-31 ", "2027-01-31 00:00 UTC", "2027-01-31T00:00", "2027-01-31 00:00:00", "2027-01-31T01:00:00+01:00", "48h", "2d"} {
		if got, err := ParseMoment(text, want.Add(48*time.Hour)); err != nil || !got.Equal(want) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	if _, err := ParseMoment("01/02/2027", want); err == nil {
		t.Error("a date that reads two ways was accepted")
	}
}
