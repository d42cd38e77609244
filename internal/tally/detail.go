package tally

import "github.com/tailgate-ab/tailgate/arms"

// ReadingSpeed is how fast a person reads, in tokens a second: about 225 words a minute.
const ReadingSpeed = 5

// Quantity is a mean or a share that a Detail follows. It is over finished
// calls unless its comment says otherwise.
type Quantity int

// The quantities. Their order is a storage format: add only at the end.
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
	Reasoning             // share of output tokens
	CutOff                // share of answers that give a reason for ending
	SlowToRead            // share of streamed answers
	Score                 // as reported with the call or later
	Finished              // share of ended calls
	TimedOutTime          // what timed-out calls are known to take at least
	CutShortTime          // the same for abandoned and running calls

	quantities = iota
)

// Detail holds the sums that explain an arm's latency. Its zero value is empty.
type Detail struct {
	series [quantities]Series

	Prompt Trend // TTFT against input tokens
	Queue  Trend // TTFT against the calls in flight
	Length Trend // total time against output tokens, of finished calls with no TTFT
	Scores Scores

	Stages Named[Series]
	Tags   Named[TagValues]
}

// Of returns the sums of a quantity.
func (d *Detail) Of(q Quantity) Series { return d.series[q] }

func (d *Detail) addCall(group int, c *arms.Call) {
	group %= SeriesGroups
	d.addTags(c.Tags)
	d.addLater(group, c, c.E2E, c.Stages, c.Score)
	if c.TTFT.Known {
		d.Prompt.add(group, c.InputTokens, c.TTFT.Value)
		d.Queue.add(group, c.InFlight, c.TTFT.Value)
	}
	if c.Ending != arms.Running {
		d.series[Finished].count(group, c.Ending == arms.OK)
	}
	switch {
	case c.Ending == arms.OK:
		d.addTimes(group, c)
		d.addTokens(group, c)
	case !cutShort(c) || !leastTotal(c).Known:
	case c.Ending == arms.Timeout:
		d.series[TimedOutTime].addTime(group, ranFor(c))
	default:
		d.series[CutShortTime].addTime(group, ranFor(c))
	}
}

// ranFor returns what an unfinished call's total time is known to exceed.
func ranFor(c *arms.Call) float64 {
	if cutKind(c) == hungAt {
		return max(c.Total.Value, c.Timeout.Value)
	}
	return c.Total.Or(c.Timeout).Value
}

func (d *Detail) addOutcome(c *arms.Call, o *arms.Outcome) {
	d.addLater(groupOf(c)%SeriesGroups, c, o.E2E, o.Stages, o.Score)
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
		value := onGrid(score.Value, scoreGrid)
		d.series[Score].add(group, value, 1)
		d.Scores.add(value)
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
	d.addLength(group, InputLength, c.InputTokens, Cached, c.CachedTokens)
	d.addLength(group, OutputLength, c.OutputTokens, Reasoning, c.ReasoningTokens)
	switch c.FinishReason {
	case "":
	case "length", "max_tokens", "max_output_tokens", "MAX_TOKENS":
		d.series[CutOff].count(group, true)
	default:
		d.series[CutOff].count(group, false)
	}
}

// addLength adds a count of tokens, and the part of them that is of one kind.
func (d *Detail) addLength(group int, length Quantity, all arms.Maybe[int64], share Quantity, part arms.Maybe[int64]) {
	if !all.Known {
		return
	}
	d.series[length].add(group, float64(all.Value), 1)
	if part.Known {
		d.series[share].add(group, float64(min(part.Value, all.Value)), float64(all.Value))
	}
}

func (d *Detail) trends() [3]*Trend { return [...]*Trend{&d.Prompt, &d.Queue, &d.Length} }

func (d *Detail) merge(other *Detail) {
	for q := range d.series {
		d.series[q].merge(&other.series[q])
	}
	for i, trend := range d.trends() {
		trend.merge(other.trends()[i])
	}
	d.Scores.merge(&other.Scores)
	d.Stages.merge(&other.Stages, arms.MaxStages, (*Series).merge)
	d.Tags.merge(&other.Tags, maxTagNames, (*TagValues).Merge)
}
