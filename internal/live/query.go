package live

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// Query says which calls a report covers and how it judges them.
type Query struct {
	Filter  arms.Filter
	By      string // a tag to break the report down by
	Per     arms.Per
	Primary arms.Measure // zero keeps the experiment's
	Margin  arms.Percent // zero keeps the experiment's
	// InReport keeps in an export only the calls that reports compare, or only the rest.
	InReport *bool
}

// ParseQuery reads phase, since, until, tag, source, by, per, primary, margin and
// in_report. An empty value is the same as none. A fault is an *arms.FieldError.
func ParseQuery(values url.Values) (Query, error) {
	query := Query{By: values.Get("by"), Filter: arms.Filter{Source: arms.Source(values.Get("source"))}}
	filter, now := &query.Filter, time.Now()
	readers := []struct {
		name string
		read func(text string) error
	}{
		{"phase", func(text string) (err error) { filter.Phase, err = parsePhase(text); return err }},
		{"since", func(text string) (err error) { filter.Since, err = arms.ParseMoment(text, now); return err }},
		{"until", func(text string) (err error) { filter.Until, err = arms.ParseMoment(text, now); return err }},
		{"tag", func(string) (err error) { filter.Tags, err = arms.ParseTags(values["tag"], ":"); return err }},
		{"by", func(text string) error { return arms.CheckTags(map[string]string{text: ""}) }},
		{"source", func(text string) error { return arms.CheckTags(map[string]string{"source": text}) }},
		{"per", func(text string) (err error) { query.Per, err = arms.ParsePer(text); return err }},
		{"primary", func(text string) error { return query.Primary.UnmarshalText([]byte(text)) }},
		{"margin", func(text string) error { return query.Margin.UnmarshalText([]byte(text)) }},
		{"in_report", func(text string) error {
			if query.InReport = new(text == "true"); text != "true" && text != "false" {
				return fmt.Errorf("%.20q must be true or false", text)
			}
			return nil
		}},
	}
	for _, reader := range readers {
		if text := cmp.Or(values[reader.name]...); text != "" {
			if err := reader.read(text); err != nil {
				return Query{}, &arms.FieldError{Field: reader.name, Problem: err.Error()}
			}
		}
	}
	// From a day until the same day can only mean that day.
	if day, err := time.Parse(time.DateOnly, strings.TrimSpace(values.Get("until"))); err == nil && filter.Since.Truncate(24*time.Hour).Equal(day) {
		filter.Until = day.AddDate(0, 0, 1)
	}
	if !filter.Until.IsZero() && !filter.Since.Before(filter.Until) {
		return Query{}, &arms.FieldError{Field: "since", Problem: "must be before until"}
	}
	if query.Primary.Statistic == arms.Typical {
		return Query{}, &arms.FieldError{Field: "primary", Problem: "must be a percentile: typical exists only for paired data"}
	}
	return query, nil
}

func parsePhase(text string) (int, error) {
	if text == "all" {
		return arms.AllPhases, nil
	}
	phase, err := strconv.Atoi(text)
	if err != nil || phase < 1 {
		return 0, fmt.Errorf("%.20q must be a number from 1, or all", text)
	}
	return phase, nil
}
