package tally

import "github.com/tailgate-ab/tailgate/arms"

// ReadingSpeed is how fast a person reads, in tokens a second: about 225 words a minute.
const ReadingSpeed = 5

// Quantity is a mean or a share that a Detail follows. It is over finished
// calls unless its comment says otherwise.
type Quantity int

// The quantities.
const (
	TotalTime    Quantity = iota
	WaitingTime           // up to the first token, of calls that have both times
	WritingTime           // after it, of the same calls
	Written               // tokens after the first, of those calls that count tokens
	Pace                  // writing time for each of those tokens
	E2ETime               // as reported with the call or later
	InputLength           // in tokens
	OutputLength          // in tokens
	Cached                // share of input tokens
	CacheWritten          // share of input tokens
	Reasoning             // share of output tokens
	CutOff                // share of answers that give a reason for ending
	SlowToRead            // share of streamed answers
	Score                 // as reported with the call or later
	Finished              // share of ended calls
	TimedOutTime          // what timed-out calls are known to take at least
	CutShortTime          // the same for abandoned and running calls

	// From here on they are about turns, and are read by ofTurns. The three times add up to TotalTime.
	Unanswered // share that ended by asking for a tool
	Rounds     // calls that did not fail
	CallTime   // in those calls
	ToolTime   // between them
	RetryTime  // in calls that failed, and the waits after them

	quantities = iota
)

// quantityNames are what the quantities are stored under.
var quantityNames = [quantities]string{
	TotalTime: "total_time", WaitingTime: "waiting_time", WritingTime: "writing_time", Written: "written", Pace: "pace",
	E2ETime: "e2e_time", InputLength: "input_length", OutputLength: "output_length", Cached: "cached",
	CacheWritten: "cache_written", Reasoning: "reasoning", CutOff: "cut_off", SlowToRead: "slow_to_read", Score: "score",
	Finished: "finished", TimedOutTime: "timed_out_time", CutShortTime: "cut_short_time",
	Unanswered: "unanswered", Rounds: "rounds", CallTime: "call_time", ToolTime: "tool_time", RetryTime: "retry_time",
}

// Detail holds the sums that explain an arm's latency. Its zero value is empty.
type Detail struct {
	series [quantities]Series

	Prompt   Trend // TTFT against input tokens
	Queue    Trend // TTFT against the calls in flight
	Uncached Trend // TTFT against the input tokens that no cache held
	Length   Trend // total time against output tokens, of finished calls with no TTFT
	Scores   Scores

	Stages Named[Series]
	Tags   Named[TagValues]
}

func (d *Detail) fields() []field {
	fields := []field{
		{"prompt", &d.Prompt}, {"queue", &d.Queue}, {"uncached", &d.Uncached}, {"length", &d.Length}, {"scores", &d.Scores},
		{"stages", limited[Series]{&d.Stages, arms.MaxStages, func(s *Series) value { return s }}},
		{"tags", limited[TagValues]{&d.Tags, maxTagNames, func(v *TagValues) value { return v }}},
	}
	for q, name := range quantityNames {
		fields = append(fields, field{name, &d.series[q]})
	}
	return fields
}

// Of returns the sums of a quantity.
func (d *Detail) Of(q Quantity) Series {
	if q >= Unanswered {
		return d.ofTurns(q)
	}
	return d.series[q]
}

func (d *Detail) addCall(group int, c *arms.Call) {
	group %= seriesGroups
	d.addTags(c.Tags)
	d.addLater(group, c, c.E2E, c.Stages, c.Score)
	if c.TTFT.Known {
		d.Prompt.add(group, c.InputTokens, c.TTFT.Value)
		d.Queue.add(group, c.InFlight, c.TTFT.Value)
		if c.InputTokens.Known && c.CachedTokens.Known {
			d.Uncached.add(group, arms.Some(c.InputTokens.Value-c.CachedTokens.Value), c.TTFT.Value)
		}
	}
	if c.Ending != arms.Running {
		d.series[Finished].count(group, c.Ending == arms.OK)
	}
	switch {
	case c.Ending == arms.OK:
		d.addTimes(group, c)
		d.addTokens(group, c)
		if c.Unanswered() {
			d.series[Unanswered].add(group, 1, 0)
		}
	case !cutShort(c) || !leastTotal(c).Known:
	case c.Ending == arms.Timeout:
		d.series[TimedOutTime].addTime(group, ranFor(c))
	default:
		d.series[CutShortTime].addTime(group, ranFor(c))
	}
}

func (d *Detail) addOutcome(c *arms.Call, o *arms.Outcome) {
	d.addLater(groupOf(c)%seriesGroups, c, o.E2E, o.Stages, o.Score)
}

// addLater adds the facts that come either with a call or after it.
func (d *Detail) addLater(group int, c *arms.Call, e2e arms.Maybe[float64], stages map[string]float64, score arms.Maybe[float64]) {
	for name, ms := range stages {
		if stage := d.Stages.keep(name, arms.MaxStages); stage != nil {
			stage.addTime(group, ms)
		}
	}
	if c.Ending != arms.OK {
		return
	}
	if e2e.Known {
		d.series[E2ETime].addTime(group, e2e.Value)
	}
	if score.Known {
		points := onGrid(score.Value, scoreGrid)
		d.series[Score].add(group, points, 1)
		d.Scores.add(points)
	}
}

func (d *Detail) addTimes(group int, c *arms.Call) {
	if c.ITL.Known {
		d.series[SlowToRead].count(group, c.ITL.Value > 1000/ReadingSpeed)
	}
	if !c.Total.Known {
		return
	}
	total := onGrid(c.Total.Value, timeGrid)
	d.series[TotalTime].add(group, total, 1)
	if !c.TTFT.Known {
		d.Length.add(group, c.OutputTokens, total)
		return
	}
	waiting := min(onGrid(c.TTFT.Value, timeGrid), total)
	d.series[WaitingTime].add(group, waiting, 1)
	d.series[WritingTime].add(group, total-waiting, 1)
	if c.OutputTokens.Known {
		written := float64(writtenTokens(c))
		d.series[Written].add(group, written, 1)
		d.series[Pace].add(group, total-waiting, written)
	}
}

// writtenTokens counts the tokens generated after the first one arrived. When
// that one was already the answer, any reasoning was hidden and came before it.
func writtenTokens(c *arms.Call) int64 {
	tokens := c.OutputTokens.Value - 1
	if c.FirstAnswer == c.TTFT {
		tokens -= c.ReasoningTokens.Value
	}
	return max(tokens, 0)
}

func (d *Detail) addTokens(group int, c *arms.Call) {
	if c.InputTokens.Known {
		d.series[InputLength].add(group, float64(c.InputTokens.Value), 1)
		d.addShare(group, Cached, c.CachedTokens, c.InputTokens.Value)
		d.addShare(group, CacheWritten, c.CacheWriteTokens, c.InputTokens.Value)
	}
	if c.OutputTokens.Known {
		d.series[OutputLength].add(group, float64(c.OutputTokens.Value), 1)
		d.addShare(group, Reasoning, c.ReasoningTokens, c.OutputTokens.Value)
	}
	if c.FinishReason != "" {
		d.series[CutOff].count(group, arms.CutOff(c.FinishReason))
	}
}

func (d *Detail) addShare(group int, share Quantity, some arms.Maybe[int64], all int64) {
	if some.Known {
		d.series[share].add(group, float64(min(some.Value, all)), float64(all))
	}
}
