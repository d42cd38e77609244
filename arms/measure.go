package arms

import (
	"fmt"
	"slices"
	"strings"
)

// Statistic summarises a metric over calls.
type Statistic string

// The statistics. Typical is the mean log ratio over units that are in both
// arms, so only paired data has it.
const (
	P50     Statistic = "p50"
	P90     Statistic = "p90"
	P95     Statistic = "p95"
	P99     Statistic = "p99"
	Typical Statistic = "typical"
)

// Percentiles lists the percentiles that a report gives for every metric.
var Percentiles = []Statistic{P50, P90, P95, P99}

var levels = map[Statistic]float64{P50: 0.5, P90: 0.9, P95: 0.95, P99: 0.99}

// Level returns a percentile as a fraction, and 0 for Typical.
func (s Statistic) Level() float64 { return levels[s] }

// Measure is one statistic of one metric, written like "total.p95".
type Measure struct {
	Metric    Metric
	Statistic Statistic
}

func (m Measure) String() string {
	if m == (Measure{}) {
		return ""
	}
	return string(m.Metric) + "." + string(m.Statistic)
}

// MarshalText implements encoding.TextMarshaler.
func (m Measure) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Measure) UnmarshalText(data []byte) error {
	metric, statistic, _ := strings.Cut(strings.ToLower(strings.TrimSpace(string(data))), ".")
	parsed := Measure{Metric(metric), Statistic(statistic)}
	if !slices.Contains(Metrics, parsed.Metric) {
		return fmt.Errorf("%q is not a metric: use one of %s", metric, list(Metrics))
	}
	if parsed.Statistic != Typical && !slices.Contains(Percentiles, parsed.Statistic) {
		return fmt.Errorf("%q needs a statistic, as in %s.p95: use one of %s, %s", data, metric, list(Percentiles), Typical)
	}
	*m = parsed
	return nil
}
