package arms

import "slices"

// Metric is something measured on each call.
type Metric string

// The metrics that code names. Stored tallies hold these names, so they never change.
const (
	TTFT         Metric = "ttft"
	FirstAnswer  Metric = "first_answer"
	ITL          Metric = "itl"
	Stall        Metric = "stall"
	Total        Metric = "total"
	E2E          Metric = "e2e"
	OutputTokens Metric = "output_tokens"
	InputTokens  Metric = "input_tokens"
)

// MetricTable defines the metrics, in the order that reports show them.
var MetricTable = [...]MetricSpec{
	{TTFT, "TTFT", InMilliseconds, UntilFirstToken, func(c *Call) Maybe[float64] { return c.TTFT },
		"Time to first token: how long a user of a streaming interface looks at nothing."},
	{FirstAnswer, "first answer", InMilliseconds, UntilFirstAnswer, func(c *Call) Maybe[float64] { return c.FirstAnswer },
		"Time to the first token that is not reasoning: how long a user waits for something to read."},
	{ITL, "time per token", InMilliseconds, FinishedOnly, func(c *Call) Maybe[float64] { return c.ITL },
		"Streaming time for each token after the first, over finished calls."},
	{Stall, "longest stall", InMilliseconds, FinishedOnly, func(c *Call) Maybe[float64] { return c.Stall },
		"The longest gap between two pieces of a stream, over finished calls."},
	{Total, "total time", InMilliseconds, UntilEnd, func(c *Call) Maybe[float64] { return c.Total },
		"From the request to the last token: how long a user of a blocking interface waits."},
	{E2E, "end-to-end", InMilliseconds, UntilShown, func(c *Call) Maybe[float64] { return c.E2E },
		"Total time plus the time that the app reports around the call, such as retrieval."},
	{OutputTokens, "output tokens", InTokens, FinishedOnly, func(c *Call) Maybe[float64] { return c.OutputTokens.Float() },
		"The length of the answer, reasoning included, over finished calls."},
	{InputTokens, "input tokens", InTokens, Uncensored, func(c *Call) Maybe[float64] { return c.InputTokens.Float() },
		"The length of the prompt, cached tokens included."},
}

// MetricSpec is a row of the MetricTable.
type MetricSpec struct {
	Name      Metric
	Label     string // as it reads inside a sentence
	Unit      MetricUnit
	Censoring Censoring
	Of        func(*Call) Maybe[float64]
	About     string // what it means, in a sentence
}

// MetricUnit is what a metric's values count.
type MetricUnit int

// The units.
const (
	InMilliseconds MetricUnit = iota
	InTokens
)

// Censoring says what a call that did not finish tells about a metric. A call is
// cut short when it timed out, was abandoned or is still running.
type Censoring int

// The kinds of censoring.
const (
	// FinishedOnly: nothing, since the metric describes a whole answer.
	FinishedOnly Censoring = iota
	// Uncensored: its value counts, however the call ended.
	Uncensored
	// UntilFirstToken: a call cut short before any token waited at least as long as it ran.
	UntilFirstToken
	// UntilFirstAnswer: the same before any answer, even if the call then finished without one.
	UntilFirstAnswer
	// UntilEnd: a call cut short would have taken longer than it ran.
	UntilEnd
	// UntilShown: as UntilEnd, for a time that the app may report later or never.
	UntilShown
)

// Metrics lists the names in the MetricTable.
var Metrics = func() (names []Metric) {
	for _, spec := range MetricTable {
		names = append(names, spec.Name)
	}
	return names
}()

// Index returns the metric's place in the MetricTable, or -1.
func (m Metric) Index() int { return slices.Index(Metrics, m) }

// Spec returns the metric's row, which is empty if there is no such metric.
func (m Metric) Spec() MetricSpec {
	if i := m.Index(); i >= 0 {
		return MetricTable[i]
	}
	return MetricSpec{}
}

// IsTime reports whether the metric is in milliseconds.
func (m Metric) IsTime() bool { return m.Spec().Unit == InMilliseconds }

// Field returns the name of the metric's field in a call's record, like "ttft_ms".
func (s MetricSpec) Field() string {
	if s.Unit == InMilliseconds {
		return string(s.Name) + "_ms"
	}
	return string(s.Name)
}
