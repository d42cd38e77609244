package arms

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// Turn is what a person waits for: from the first request after they act to the final
// answer, over tool rounds and retries. Its record has the shape of one long call, so
// the same rules tally and censor it. A turn of one call has that call's record.
type Turn struct {
	Call
	TurnSums
}

// TurnSums is what a turn has beyond a call. All is zero for a turn of one.
type TurnSums struct {
	ExtraCalls int // beyond the first
	Retries    int // calls that failed, other than the last

	// The rest of the turn's total is time in calls that did not fail.
	RetryMs float64 // in calls that failed, and the waits after them
	ToolMs  float64 // between other calls

	LongestToolMs float64 // of those waits
	Mixed         bool    // its calls are in more than one arm
	AtLimit       bool    // it reached MaxTurnCalls or MaxTurnTime
}

// TurnOf makes the record of a turn, from its calls as Join gives them. It changes none
// of their maps, but may share them. The turn's id is the app's, or else its first call's.
func TurnOf(calls []*Call, gap time.Duration) Turn {
	first := calls[0]
	if len(calls) == 1 {
		t := Turn{Call: *first}
		t.Turn = cmp.Or(t.Turn, t.ID)
		return t
	}
	// The call that the experiment is about gives the labels.
	lead := calls[max(slices.IndexFunc(calls, func(c *Call) bool { return c.Flags&Unmatched == 0 }), 0)]
	t := Turn{Call: Call{
		ID: first.ID, StartedAt: first.StartedAt, Attempt: first.Attempt, InFlight: first.InFlight, RequestBytes: first.RequestBytes,
		Phase: lead.Phase, Arm: lead.Arm, Unit: lead.Unit, Source: lead.Source, Model: lead.Model,
		Flags: lead.Flags&(Unmatched|Unchangeable|UnreadArm) | NoText, Noted: true,
	}, TurnSums: TurnSums{ExtraCalls: len(calls) - 1}}
	for _, c := range calls {
		t.addFacts(c)
	}
	t.addTimes(calls)
	t.addE2E(calls)
	t.InputTokens = sumOf(calls, func(c *Call) Maybe[int64] { return c.InputTokens })
	t.OutputTokens = sumOf(calls, func(c *Call) Maybe[int64] { return c.OutputTokens })
	t.Turn = cmp.Or(t.Turn, t.ID)
	t.AtLimit = len(calls) == MaxTurnCalls || calls[len(calls)-1].StartedAt.Add(gap).Sub(first.StartedAt) > max(MaxTurnTime, gap)
	return t
}

// addFacts keeps the earliest call's value of a tag, and the latest's score or stage.
func (t *Turn) addFacts(c *Call) {
	t.Turn, t.Score, t.Noted = cmp.Or(t.Turn, c.Turn), c.Score.Or(t.Score), t.Noted && c.Noted
	t.Tags, t.Stages = union(t.Tags, c.Tags, MaxTags), union(c.Stages, t.Stages, MaxStages)
	t.Mixed = t.Mixed || c.Arm != t.Arm && c.Flags&Unmatched == 0
	t.Flags |= c.Flags & (PassageMissing | PromptVaried | ConversationWithoutUnit)
	t.CachedTokens, t.CacheWriteTokens = SumTokens(t.CachedTokens, c.CachedTokens), SumTokens(t.CacheWriteTokens, c.CacheWriteTokens)
	t.ReasoningTokens = SumTokens(t.ReasoningTokens, c.ReasoningTokens)
}

// union returns base with the names that only more has, if they all fit.
func union[V any](base, more map[string]V, limit int) map[string]V {
	if len(base) == 0 {
		return more
	}
	for name := range more {
		if _, known := base[name]; !known {
			both := maps.Clone(more)
			if maps.Copy(both, base); len(both) <= limit {
				return both
			}
			break
		}
	}
	return base
}

// sumOf is unknown if a finished call lacks the count, since the sum would be too low.
func sumOf(calls []*Call, count func(*Call) Maybe[int64]) (sum Maybe[int64]) {
	for _, c := range calls {
		if c.Ending == OK && !count(c).Known {
			return Maybe[int64]{}
		}
		sum = SumTokens(sum, count(c))
	}
	return sum
}

// addTimes lays the calls out from the turn's start. Those with no start time follow each other.
func (t *Turn) addTimes(calls []*Call) {
	var (
		last           *Call   // to end, or still running
		lastStart, end float64 // its start, and the end of all so far
	)
	for i, c := range calls {
		start := t.offset(c, end)
		if wait := start - end; wait > 0 && calls[i-1].Failed() {
			t.RetryMs += wait
		} else if wait > 0 {
			t.ToolMs, t.LongestToolMs = t.ToolMs+wait, max(t.LongestToolMs, wait)
		}
		until := start + c.ran().Value
		if c.Failed() && i+1 < len(calls) {
			if next := t.offset(calls[i+1], until); until <= next+Milliseconds(RetrySlack).Value {
				until = min(until, next)
				t.Retries, t.RetryMs = t.Retries+1, t.RetryMs+max(until-max(start, end), 0)
			}
		}
		if last == nil || c.Ending == Running || last.Ending != Running && until >= end {
			last, lastStart = c, start
		}
		end = max(end, until)
		t.TTFT = earlier(t.TTFT, after(start, c.TTFT))
		if c.Flags&NoText == 0 {
			t.FirstAnswer = earlier(t.FirstAnswer, after(start, c.FirstAnswer))
			if c.Ending == OK || c.FirstAnswer.Known {
				t.Flags &^= NoText
			}
		}
	}
	t.Ending, t.Deadline, t.FinishReason, t.Status = last.Ending, last.Deadline, last.FinishReason, last.Status
	t.Streamed, t.ITL, t.Stall, t.Flags = last.Streamed, last.ITL, last.Stall, t.Flags|last.Flags&AskedTool
	t.Total, t.Timeout = after(0, Maybe[float64]{end, last.ran().Known}), after(lastStart, last.Timeout)
	if t.Ending == OK && t.Flags&NoText != 0 {
		t.FirstAnswer = after(lastStart, last.FirstAnswer) // the tool call is the answer
	}
}

func (t *Turn) offset(c *Call, undated float64) float64 {
	if c.StartedAt.IsZero() {
		return undated
	}
	return float64(c.StartedAt.UnixMicro()-t.StartedAt.UnixMicro()) / 1000
}

func after(offset float64, ms Maybe[float64]) Maybe[float64] {
	if !ms.Known {
		return Maybe[float64]{}
	}
	return Some(min(math.Round((offset+ms.Value)*1000)/1000, MaxCallMs))
}

func earlier(a, b Maybe[float64]) Maybe[float64] {
	if a.Known && b.Known {
		return Some(min(a.Value, b.Value))
	}
	return a.Or(b)
}

// addE2E prefers a time that the app measured. Else it adds what had elapsed before the first call.
func (t *Turn) addE2E(calls []*Call) {
	if first := calls[0]; first.Flags&FromElapsed != 0 && first.E2E.Known {
		t.E2E = after(first.E2E.Value-first.Total.Value, t.Total)
	}
	for _, c := range calls {
		if c.E2E.Known && c.Flags&FromElapsed == 0 {
			t.E2E = Some(max(c.E2E.Value, t.Total.Value))
		}
	}
}

// Unanswered reports whether a call, or a turn, finished by asking for a tool.
func (c *Call) Unanswered() bool { return c.Ending == OK && c.Flags&AskedTool != 0 }

// AwaitTool makes a turn that asked for a tool, at most patience before now, a running
// one that has lasted until now.
func (c *Call) AwaitTool(now time.Time, patience time.Duration) {
	if end, _ := c.Ends(); !c.Unanswered() || patience == 0 || now.Sub(end) > patience {
		return
	}
	c.Ending, c.Total, c.E2E = Running, Some(max(c.Total.Value, Milliseconds(now.Sub(c.StartedAt)).Value)), Maybe[float64]{}
	if c.Flags&NoText != 0 {
		c.FirstAnswer = Maybe[float64]{}
	}
}
