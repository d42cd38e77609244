package arms

import (
	"fmt"
	"strings"
	"time"
)

// AllPhases as a filter's phase selects the calls of every phase. Exports use
// it; a report covers one phase, or those that it can pool.
const AllPhases = -1

// Filter selects an experiment's calls.
type Filter struct {
	Phase  int               `json:"phase,omitzero"` // 0 is the current phase
	Since  time.Time         `json:"since,omitzero"` // inclusive
	Until  time.Time         `json:"until,omitzero"` // exclusive
	Tags   map[string]string `json:"tags,omitempty"`
	Source Source            `json:"source,omitempty"`
}

// WholePhase reports whether the filter keeps every call of its phase.
func (f *Filter) WholePhase() bool {
	return f.Since.IsZero() && f.Until.IsZero() && len(f.Tags) == 0 && f.Source == ""
}

// Keeps reports whether the call passes the filter, its phase aside.
func (f *Filter) Keeps(c *Call) bool {
	return Match{Tags: f.Tags}.HasTags(c.Tags) && !c.StartedAt.Before(f.Since) &&
		(f.Until.IsZero() || c.StartedAt.Before(f.Until)) &&
		(f.Source == "" || c.Source == f.Source)
}

// ParseTags reads pairs such as "region=eu", with the given separator.
func ParseTags(pairs []string, separator string) (map[string]string, error) {
	tags := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, value, ok := strings.Cut(pair, separator)
		if !ok {
			return nil, fmt.Errorf("tag %.60q has no value: write it like region%seu", pair, separator)
		}
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if earlier, ok := tags[name]; ok && earlier != value {
			return nil, fmt.Errorf("tag %.60q is given two values", name)
		}
		tags[name] = value
	}
	return tags, CheckTags(tags)
}

// ParseMoment reads a time of a filter: RFC 3339, a date or a date and time in
// UTC, or an age such as "90m" or "7d". Empty text gives the zero time.
func ParseMoment(text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text), "UTC")); text == "" {
		return time.Time{}, nil
	}
	var age Duration
	if age.UnmarshalText([]byte(text)) == nil {
		// Views are cached by their filter, which must not move with each refresh.
		step := time.Minute
		if time.Duration(age) < 10*time.Minute {
			step = time.Second
		}
		return now.Add(-time.Duration(age)).Truncate(step), nil
	}
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time: write 2027-01-31, 2027-01-31T09:00:00Z, or an age such as 24h or 7d", text)
}
