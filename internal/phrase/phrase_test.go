package phrase

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/tailgate-ab/tailgate/arms"
)

type wording struct{ got, want string }

func check(t *testing.T, cases []wording) {
	t.Helper()
	for i, c := range cases {
		if c.got != c.want {
			t.Errorf("case %d reads %q, want %q", i+1, c.got, c.want)
		}
	}
}

func TestNumbersKeepThreeDigitsAndTheirWholePart(t *testing.T) {
	check(t, []wording{
		{Count(0), "0"}, {Count(999), "999"}, {Count(1234567), "1,234,567"}, {Count(-123456), "-123,456"},
		{Counted(1, "call"), "1 call"}, {Counted(4105, "call"), "4,105 calls"},
		{Roughly(4105), "4,100"}, {Roughly(7), "7"}, {Roughly(995), "1,000"},
		{Number(0.012345), "0.0123"}, {Number(12345.6), "12,346"}, {Number(99.96), "100"}, {Number(math.Copysign(0, -1)), "0"},
		{Tokens(3.26), "3.3"}, {Tokens(210.4), "210"},
		{Money(12.4), "$12.40"}, {Money(0.004123), "$0.00412"}, {Money(1234.5), "$1,234.50"},
		{P(0.0421), "0.042"}, {P(1e-30), "<0.0001"}, {P(1), "1"},
	})
}

func TestTimesTakeTheUnitThatSuitsThem(t *testing.T) {
	check(t, []wording{
		{Millis(0), "0 ms"}, {Millis(0.4204), "0.42 ms"}, {Millis(412.3), "412 ms"}, {Millis(999.7), "1 s"},
		{Millis(1243), "1.24 s"}, {Millis(-1243), "-1.24 s"}, {Millis(150e3), "2.5 min"}, {Millis(arms.MaxCallMs), "30 days"},
		{Days(0), "1 s"}, {Days(1.0 / 36), "40 min"}, {Days(1), "24 h"}, {Days(12.3), "12 days"}, {Days(4105), "4,100 days"},
		{Amount(arms.Total, 1500), "1.5 s"}, {Amount(arms.OutputTokens, 1500), "1,500"},
	})
}

func TestDifferencesHaveASignUnlessTheyReadAsZero(t *testing.T) {
	check(t, []wording{
		{Change(1.12), "+12%"}, {Change(0.966), "-3.4%"}, {Change(0.9999), "0%"}, {Change(3.5), "+250%"},
		{Points(0.012), "+1.2 pp"}, {Points(-0.0001), "0 pp"}, {Signed(Millis)(-200), "-200 ms"},
	})
}

func TestAShareNeverRoundsAFewToNoneOrMostToAll(t *testing.T) {
	check(t, []wording{
		{Share(0), "0%"}, {Share(1e-6), "<0.1%"}, {Share(0.0005), "0.1%"}, {Share(0.097), "9.7%"},
		{Share(0.9994), "99.9%"}, {Share(0.99999), ">99.9%"}, {Share(1), "100%"},
	})
}

func TestAnOpenOrMissingFigureSaysSo(t *testing.T) {
	low, high := new(1.05), new(1.12)
	check(t, []wording{
		{Range(low, high, Change), "+5% to +12%"}, {Range(low, nil, Change), "+5% or more"},
		{Range(nil, high, Change), "+12% or less"}, {Range(nil, nil, Change), Absent},
		{Optional(nil, Millis), Absent}, {Optional(low, Millis), "1.05 ms"},
		{Number(math.NaN()), Absent}, {Millis(math.Inf(1)), Absent}, {Millis(math.NaN()), Absent},
	})
}

func TestNamesAndListsReadAsProse(t *testing.T) {
	nine := time.Date(2027, 1, 4, 10, 0, 0, 0, time.FixedZone("CET", 3600))
	check(t, []wording{
		{MeasureLabel(arms.Measure{Metric: arms.Total, Statistic: arms.P95}), "total time p95"},
		{MeasureLabel(arms.Measure{Metric: arms.TTFT, Statistic: arms.Typical}), "typical TTFT"},
		{Capital("total time"), "Total time"}, {Capital(""), ""}, {Capital("é"), "é"},
		{List(nil), ""}, {List([]string{"a"}), "a"}, {List([]string{"a", "b", "c"}), "a, b and c"}, {Choice([]string{"a", "b"}), "a or b"},
		{Period(nine, nine.Add(time.Second)), "at 2027-01-04 09:00 UTC"},
		{Period(nine, nine.Add(150*time.Minute)), "from 2027-01-04 09:00 to 11:30 UTC"},
		{Period(nine, nine.AddDate(0, 0, 2)), "from 2027-01-04 09:00 to 2027-01-06 09:00 UTC"},
		{Filter(arms.Filter{Phase: 2}), ""},
		{Filter(arms.Filter{Tags: map[string]string{"region": "eu", "plan": "pro"}, Source: arms.FromApp, Since: nine}),
			"plan=pro, region=eu, source app, since 2027-01-04 09:00 UTC"},
	})
}

func TestEveryMetricHasALabel(t *testing.T) {
	for _, metric := range arms.Metrics {
		if MetricLabel(metric) == "" {
			t.Errorf("%s has no label", metric)
		}
	}
}

func TestPlainTextCannotSteerATerminal(t *testing.T) {
	check(t, []wording{
		{Plain("a\r\nb\tc\u2028d"), "a  b c d"}, {Plain("\x1b[2J\u009b\u202e\xff"), "\ufffd[2J\ufffd\ufffd\ufffd"}, {Plain("größe 日本"), "größe 日本"},
	})
	rapid.Check(t, func(t *rapid.T) {
		if plain := Plain(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text"))); strings.ContainsFunc(plain, unicode.IsControl) {
			t.Fatalf("%q holds a control character", plain)
		}
	})
}

func TestANumberReadsBackWithinHalfAPercent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Float64Range(-1e12, 1e12).Draw(t, "n")
		back, err := strconv.ParseFloat(strings.ReplaceAll(Number(n), ",", ""), 64)
		if err != nil || math.Abs(back-n) > 0.00501*math.Abs(n) {
			t.Fatalf("%g reads %q", n, Number(n))
		}
	})
}
