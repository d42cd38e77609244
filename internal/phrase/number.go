// Package phrase words the numbers and names that people read, so that a
// report's sentences, the terminal and the pages all say them alike.
package phrase

import (
	"math"
	"strconv"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// Absent stands in a table for a figure that the data does not give.
const Absent = "-"

// Count writes 4105 as "4,105".
func Count(n int64) string { return grouped(strconv.FormatInt(n, 10)) }

// Counted writes "1 call" or "4,105 calls", for nouns whose plural adds an s.
func Counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Roughly writes a forecast to two digits: 4105 is "4,100".
func Roughly(n int64) string { return digits(rounded(float64(n), 2), 2) }

// Number writes three significant digits, and every digit before the point.
func Number(n float64) string { return digits(n, 3) }

// Tokens writes a number of tokens. Only small means keep a decimal.
func Tokens(n float64) string { return digits(math.Round(n*10)/10, 2) }

var timeUnits = []struct {
	name      string
	ms, below float64
}{{"ms", 1, 1000}, {"s", 1000, 120}, {"min", 60e3, 120}, {"h", 3600e3, 48}, {"days", 86400e3, math.Inf(1)}}

// Millis writes a time in the unit that suits it: "412 ms", "1.24 s", "2.5 min".
func Millis(ms float64) string { return timeText(ms, 3) }

// Days writes a forecast of time to two digits: "40 min", "5.5 h", "12 days".
func Days(days float64) string { return timeText(max(days*86400e3, 1000), 2) }

func timeText(ms float64, significant int) string {
	ms = math.Round(ms*1000) / 1000
	for _, unit := range timeUnits {
		if n := rounded(ms/unit.ms, significant); math.Abs(n) < unit.below {
			return digits(n, significant) + " " + unit.name
		}
	}
	return Absent
}

// Amount writes a value of the metric, in time or in tokens.
func Amount(metric arms.Metric, value float64) string { return AmountOf(metric)(value) }

// AmountOf returns the function that writes the metric's values.
func AmountOf(metric arms.Metric) func(float64) string {
	if metric.IsTime() {
		return Millis
	}
	return Tokens
}

// Signed makes a format write differences: Signed(Millis)(200) is "+200 ms".
func Signed(format func(float64) string) func(float64) string {
	return func(n float64) string {
		text := format(math.Abs(n))
		switch {
		case text == format(0):
			return text
		case n < 0:
			return "-" + text
		}
		return "+" + text
	}
}

// Change writes a ratio against control: 1.12 is "+12%".
func Change(ratio float64) string { return Signed(Percent)(ratio - 1) }

// Percent writes a fraction of any size: 0.034 is "3.4%", and 2.5 is "250%".
func Percent(fraction float64) string { return hundredths(fraction) + "%" }

// Points writes a difference of two shares: 0.012 is "+1.2 pp".
func Points(difference float64) string { return Signed(hundredths)(difference) + " pp" }

func hundredths(fraction float64) string { return digits(math.Round(fraction*1000)/10, 2) }

// Share writes a part of a whole. It never rounds a few to none, or most to all.
func Share(share float64) string {
	switch {
	case share > 0 && share < 0.0005:
		return "<0.1%"
	case share < 1 && share >= 0.9995:
		return ">99.9%"
	}
	return Number(math.Round(share*1000)/10) + "%"
}

// Money writes a cost: "$12.40", "$0.00412". Prices are taken to be in dollars.
func Money(dollars float64) string {
	if dollars >= 0.1 {
		return "$" + grouped(strconv.FormatFloat(dollars, 'f', 2, 64))
	}
	return "$" + Number(dollars)
}

// P writes a p-value.
func P(p float64) string {
	if p < 0.0001 {
		return "<0.0001"
	}
	return digits(p, 2)
}

// Optional writes a figure that may be absent.
func Optional(n *float64, format func(float64) string) string {
	if n == nil {
		return Absent
	}
	return format(*n)
}

// Range writes an interval whose ends may be open: "+5% to +12%", "+38% or more".
func Range(low, high *float64, format func(float64) string) string {
	switch {
	case low != nil && high != nil:
		return format(*low) + " to " + format(*high)
	case low != nil:
		return format(*low) + " or more"
	case high != nil:
		return format(*high) + " or less"
	}
	return Absent
}

func rounded(n float64, significant int) float64 {
	n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'e', significant-1, 64), 64) // it reads what it wrote
	return n
}

// digits keeps the whole part, and decimals up to the significant digits,
// without trailing zeros.
func digits(n float64, significant int) string {
	switch {
	case math.IsNaN(n) || math.IsInf(n, 0):
		return Absent
	case n == 0:
		return "0"
	case math.Abs(n) >= math.Pow10(significant-1):
		n = math.Round(n)
	default:
		n = rounded(n, significant)
	}
	return grouped(strconv.FormatFloat(n, 'f', -1, 64))
}

func grouped(number string) string {
	whole, _, _ := strings.Cut(number, ".")
	for i := len(whole) - 3; i > 0 && whole[i-1] != '-'; i -= 3 {
		number = number[:i] + "," + number[i:]
	}
	return number
}
