package report

// Profile holds what explains one arm's latency. Its figures are over finished
// calls, unless they say otherwise, and null when no call has the facts.
type Profile struct {
	MeanTotal        *float64 `json:"mean_total"`
	MeanE2E          *float64 `json:"mean_e2e"`
	MeanInputTokens  *float64 `json:"mean_input_tokens"`
	MeanOutputTokens *float64 `json:"mean_output_tokens"`
	TokensPerSecond  *float64 `json:"tokens_per_second"` // once the first has come
	CachedShare      *float64 `json:"cached_share"`      // of input tokens
	ReasoningShare   *float64 `json:"reasoning_share"`   // of output tokens
	CutOffShare      *float64 `json:"cut_off_share"`     // of answers, by the token cap
	// SlowerThanReading is the share of answers that stream more slowly than a person reads.
	SlowerThanReading *float64 `json:"slower_than_reading"`
	Cost              *float64 `json:"cost"` // of one call, at the arm's price

	Prompt *Trend  `json:"prompt,omitempty"` // the slope is per 1,000 input tokens
	Queue  *Trend  `json:"queue,omitempty"`  // the slope is per call in flight
	Stages []Stage `json:"stages,omitempty"`
	Score  *Score  `json:"score,omitempty"`
}

// Trend is how TTFT moves with something else, over the calls that got a first
// token. The fitted line passes through Centre.
type Trend struct {
	Slope  Interval     `json:"slope"`
	Centre TrendPoint   `json:"centre"`
	Points []TrendPoint `json:"points"`
}

// TrendPoint is the mean of calls that lie close together in X.
type TrendPoint struct {
	X     float64 `json:"x"`
	TTFT  float64 `json:"ttft"`
	Calls int64   `json:"calls"`
}

// Stage is a step of the app's pipeline, over all calls that report it.
type Stage struct {
	Name  string  `json:"name"`
	Calls int64   `json:"calls"`
	Mean  float64 `json:"mean"`
}

// Score is an arm's quality score.
type Score struct {
	Mean  float64 `json:"mean"`
	Calls int64   `json:"calls"`
	Share float64 `json:"share"` // of ended calls that finished and have a score
}
