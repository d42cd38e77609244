package report

// Why explains the gap between an arm and control. It describes, and never
// changes a verdict.
type Why struct {
	Split     *Split     `json:"split,omitempty"`
	Stages    []StageGap `json:"stages,omitempty"`
	Score     *ScoreGap  `json:"score,omitempty"`
	CostRatio *float64   `json:"cost_ratio,omitempty"`
	// Findings holds whatever is worth saying, the split first.
	Findings []Finding `json:"findings"`
}

// Finding is what the calls show on one topic. The topic says which figures it has.
type Finding struct {
	Topic Topic  `json:"topic"`
	Text  string `json:"text"`

	Differs   bool     `json:"differs,omitempty"` // the arms are shown to differ, and do not just share a trait
	InArm     *float64 `json:"in_arm,omitempty"`
	InControl *float64 `json:"in_control,omitempty"`
	Slope     *float64 `json:"slope,omitempty"`  // of TTFT, as in a Trend
	Effect    *float64 `json:"effect,omitempty"` // the time that the difference adds
	Names     []string `json:"names,omitempty"`  // of causes, stages, or the arm that queues
}

// Topic is what a finding is about.
type Topic string

// The topics, in the order of a report.
const (
	TopicSplit     Topic = "split"
	TopicReasoning Topic = "reasoning"
	TopicPrompt    Topic = "prompt"
	TopicCache     Topic = "cache"
	TopicCutOff    Topic = "cut_off"
	TopicReading   Topic = "reading"
	TopicQueue     Topic = "queue"
	TopicStages    Topic = "stages"
	TopicCost      Topic = "cost"
	TopicScore     Topic = "score"
)

// Split divides the arm's mean total time less control's into parts that add up to it.
type Split struct {
	Gap   float64 `json:"gap"`
	Parts []Part  `json:"parts"`
}

// Part is one cause's share of a gap. Low and High are null where it has no interval.
type Part struct {
	Cause Cause    `json:"cause"`
	Label string   `json:"label"`
	Value float64  `json:"value"`
	Low   *float64 `json:"low"`
	High  *float64 `json:"high"`
}

// Cause names a part of a gap.
type Cause string

// The causes. A split has those that its calls can tell apart.
const (
	CauseWaiting    Cause = "waiting"    // for the first token
	CauseLength     Cause = "length"     // more or fewer output tokens
	CauseSpeed      Cause = "speed"      // more or less time for each
	CauseWriting    Cause = "writing"    // length and speed together, without token counts
	CauseOther      Cause = "other"      // what the calls' facts cannot divide
	CauseUnfinished Cause = "unfinished" // what counting unfinished calls adds

	// Turns of several calls have these in place of the first four.
	CauseCalls    Cause = "calls"     // more or fewer of them, not counting those that failed
	CauseCallTime Cause = "call_time" // more or less time for each
	CauseTools    Cause = "tools"     // the app's time between calls
	CauseRetries  Cause = "retries"   // calls that failed, and the waits after them
)

// StageGap is an arm's mean time in a stage less control's.
type StageGap struct {
	Name       string   `json:"name"`
	Difference Interval `json:"difference"`
}

// ScoreGap is an arm's mean score less control's.
type ScoreGap struct {
	// Observed compares the scored calls as they are.
	Observed float64 `json:"observed"`
	// Worst and Best are Lee's bounds: how far calls without a score could move it.
	Worst float64 `json:"worst"`
	Best  float64 `json:"best"`
	// Low and High add sampling error to the bounds.
	Low     *float64     `json:"low"`
	High    *float64     `json:"high"`
	Verdict ScoreVerdict `json:"verdict"`
}

// ScoreVerdict says which way a score differs from control's.
type ScoreVerdict string

// The verdicts on a score.
const (
	ScoreHigher    ScoreVerdict = "higher"
	ScoreLower     ScoreVerdict = "lower"
	ScoreUndecided ScoreVerdict = "undecided"
)
