package arms

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time written like "500ms", "60s" or "7d".
type Duration time.Duration

// String leaves out the zero parts that time.Duration prints.
func (d Duration) String() string {
	text := time.Duration(d).String()
	for _, tail := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, tail) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(data []byte) error {
	text := strings.ToLower(strings.ReplaceAll(string(data), " ", ""))
	if days, ok := strings.CutSuffix(text, "d"); ok {
		if n, err := strconv.ParseFloat(days, 64); err == nil {
			text = strconv.FormatFloat(n*24, 'f', -1, 64) + "h"
		}
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a length of time: write it with a unit, like 500ms, 60s or 10m", data)
	}
	*d = Duration(parsed)
	return nil
}

// Percent is a fraction written like "10%", which is 0.1.
type Percent float64

func (p Percent) String() string { return trimFloat(float64(p)*100) + "%" }

// MarshalText implements encoding.TextMarshaler.
func (p Percent) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Percent) UnmarshalText(data []byte) error {
	n, ok := parsePercent(data)
	if !ok || !(n > 0 && n <= 1000) {
		return fmt.Errorf("%q is not a percentage above 0%% and up to 1000%%: write it like 10%%", data)
	}
	*p = Percent(n / 100)
	return nil
}

// Share is a part of a whole, written like "10%", from 0% to 100%.
type Share float64

func (s Share) String() string { return Percent(s).String() }

// MarshalText implements encoding.TextMarshaler.
func (s Share) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Share) UnmarshalText(data []byte) error {
	n, ok := parsePercent(data)
	if !ok || !(n >= 0 && n <= 100) {
		return fmt.Errorf("%q is not a percentage from 0%% to 100%%: write it like 10%%", data)
	}
	// Dividing by 100 could leave 0.7% one bit away from GrowthBook's 0.007.
	share, _ := strconv.ParseFloat(trimFloat(math.Abs(n)/100), 64)
	*s = Share(share)
	return nil
}

// parsePercent insists on the sign, since a bare 0.5 could be 0.5% or 50%.
func parsePercent(data []byte) (float64, bool) {
	number, ok := strings.CutSuffix(strings.TrimSpace(string(data)), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	return n, ok && err == nil
}

// trimFloat prints n without the noise that scaling by 100 leaves.
func trimFloat(n float64) string { return strconv.FormatFloat(n, 'g', 12, 64) }
