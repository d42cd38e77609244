package phrase

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tailgate-ab/tailgate/arms"
)

// MetricLabel names a metric as it reads inside a sentence.
func MetricLabel(metric arms.Metric) string { return metric.Spec().Label }

// MeasureLabel names a measure as it reads inside a sentence: "total time p95".
func MeasureLabel(measure arms.Measure) string {
	if measure.Statistic == arms.Typical {
		return "typical " + MetricLabel(measure.Metric)
	}
	return MetricLabel(measure.Metric) + " " + string(measure.Statistic)
}

// Capital starts one of this project's own phrases with a capital letter.
func Capital(text string) string {
	if text == "" || text[0] > unicode.MaxASCII {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// List joins items as "a, b and c".
func List(items []string) string { return joined(items, " and ") }

// Choice joins items as "a, b or c".
func Choice(items []string) string { return joined(items, " or ") }

func joined(items []string, beforeLast string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + beforeLast + items[last]
}

// Moment writes a time in UTC, so that a report reads the same everywhere.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// Period writes "from 2027-01-04 09:00 to 11:30 UTC", repeating the date only if it changes.
func Period(from, to time.Time) string {
	start, end := Moment(from), Moment(to)
	if start == end {
		return "at " + start
	}
	return "from " + strings.TrimSuffix(start, " UTC") + " to " + strings.TrimPrefix(end, start[:len(time.DateOnly)+1])
}

// Filter describes what a filter keeps, its phase aside: "region=eu, since …".
// It is empty for a whole phase.
func Filter(f arms.Filter) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(f.Tags)) {
		parts = append(parts, name+"="+f.Tags[name])
	}
	if f.Source != "" {
		parts = append(parts, "source "+string(f.Source))
	}
	if !f.Since.IsZero() {
		parts = append(parts, "since "+Moment(f.Since))
	}
	if !f.Until.IsZero() {
		parts = append(parts, "until "+Moment(f.Until))
	}
	return strings.Join(parts, ", ")
}

// Plain makes users' text safe to print on one line of a terminal. Line breaks
// become spaces, and whatever could move the cursor, start an escape sequence or
// reorder the line becomes U+FFFD.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
