package tally

import (
	"math"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// Endings counts calls by how they ended.
type Endings struct{ OK, Timeout, Abandoned, Error, Lost, Running int64 }

func (n *Endings) appendFields(fields []field) []field {
	return append(fields,
		field{"ok", countOf(&n.OK)}, field{"timeout", countOf(&n.Timeout)}, field{"abandoned", countOf(&n.Abandoned)},
		field{"error", countOf(&n.Error)}, field{"lost", countOf(&n.Lost)}, field{"running", countOf(&n.Running)})
}

func (n *Endings) addEnding(ending arms.Ending) {
	switch ending {
	case arms.OK:
		n.OK++
	case arms.Timeout:
		n.Timeout++
	case arms.Abandoned:
		n.Abandoned++
	case arms.Error:
		n.Error++
	case arms.Lost:
		n.Lost++
	case arms.Running:
		n.Running++
	}
}

// Counts holds an arm's plain counts of calls.
type Counts struct {
	Calls int64
	Endings
	FirstToken int64 // got one, or finished without streaming
	Reasoned   int64 // their first token was not part of the answer
	BrokeOff   int64 // errors and lost calls that had a first token
	NamedTurn  int64 // had a turn id
	Unnoted    int64 // were recorded only once they had ended

	PassageMissing, PromptVaried, ConversationWithoutUnit int64
	// These had a header that could not be read.
	UnreadUnit, UnreadTags, UnreadElapsed, UnreadArm int64
	// NoArm calls are left out, and in no other count: their app was to name an arm.
	NoArm int64
	// Unchangeable calls are left out: they are in no other count or sum. Of a
	// shadow's, CopyUnsafe and CopySkipped say why.
	Unchangeable, CopyUnsafe, CopySkipped int64
	// PartOfTurn counts a shadow's calls whose turns have others, those left out too.
	PartOfTurn int64

	ExtraCalls int64 // that turns have beyond their first
	AtLimit    int64 // turns that could take no more calls
	Mixed      int64 // turns that began here and had calls in another arm; they are left out too
}

func (n *Counts) fields() []field {
	return n.appendFields([]field{
		{"calls", countOf(&n.Calls)},
		{"first_token", countOf(&n.FirstToken)},
		{"reasoned", countOf(&n.Reasoned)},
		{"broke_off", countOf(&n.BrokeOff)},
		{"named_turn", countOf(&n.NamedTurn)},
		{"unnoted", countOf(&n.Unnoted)},
		{"passage_missing", countOf(&n.PassageMissing)},
		{"prompt_varied", countOf(&n.PromptVaried)},
		{"conversation_without_unit", countOf(&n.ConversationWithoutUnit)},
		{"unread_unit", countOf(&n.UnreadUnit)},
		{"unread_tags", countOf(&n.UnreadTags)},
		{"unread_elapsed", countOf(&n.UnreadElapsed)},
		{"unread_arm", countOf(&n.UnreadArm)},
		{"no_arm", countOf(&n.NoArm)},
		{"unchangeable", countOf(&n.Unchangeable)},
		{"copy_unsafe", countOf(&n.CopyUnsafe)},
		{"copy_skipped", countOf(&n.CopySkipped)},
		{"part_of_turn", countOf(&n.PartOfTurn)},
		{"extra_calls", countOf(&n.ExtraCalls)},
		{"at_limit", countOf(&n.AtLimit)},
		{"mixed", countOf(&n.Mixed)},
	})
}

func (n *Counts) addLeftOut(c *arms.Call) {
	switch {
	case !c.Counted():
	case c.Flags&arms.UnreadArm != 0:
		n.NoArm++
	default:
		n.Unchangeable++
		n.CopyUnsafe += oneIf(c.Flags&arms.CopyUnsafe != 0)
		n.CopySkipped += oneIf(c.Flags&arms.CopySkipped != 0)
		n.PartOfTurn += oneIf(c.Flags&arms.PartOfTurn != 0)
	}
}

func (n *Counts) addCall(c *arms.Call) {
	n.Calls++
	n.PartOfTurn += oneIf(c.Flags&arms.PartOfTurn != 0)
	n.addEnding(c.Ending)
	n.FirstToken += oneIf(c.TTFT.Known || c.FirstAnswer.Known || c.Ending == arms.OK)
	n.Reasoned += oneIf(c.FirstAnswer != c.TTFT && (c.FirstAnswer.Known || watched(c)))
	n.BrokeOff += oneIf(c.TTFT.Known && (c.Ending == arms.Error || c.Ending == arms.Lost))
	n.NamedTurn += oneIf(c.Turn != "" && c.Turn != c.ID) // an export names a call alone after itself
	n.Unnoted += oneIf(!c.Noted)
	n.PassageMissing += oneIf(c.Flags&arms.PassageMissing != 0)
	n.PromptVaried += oneIf(c.Flags&arms.PromptVaried != 0)
	n.UnreadUnit += oneIf(c.Flags&arms.UnreadUnit != 0)
	n.UnreadTags += oneIf(c.Flags&arms.UnreadTags != 0)
	n.UnreadElapsed += oneIf(c.Flags&arms.UnreadElapsed != 0)
	n.UnreadArm += oneIf(c.Flags&arms.UnreadArm != 0)
	n.ConversationWithoutUnit += oneIf(c.Flags&arms.ConversationWithoutUnit != 0)
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// Attempts counts calls by group.
type Attempts struct{ Started, Ended, Unfinished stats.PerGroup }

func (a *Attempts) fields() []field {
	return []field{{"started", groupCounts{&a.Started}}, {"ended", groupCounts{&a.Ended}}, {"unfinished", groupCounts{&a.Unfinished}}}
}

func (a *Attempts) add(group int, ending arms.Ending) {
	a.Started[group]++
	if ending != arms.Running {
		a.Ended[group]++
		a.Unfinished[group] += float64(oneIf(ending != arms.OK))
	}
}

// Merge adds the other's counts.
func (a *Attempts) Merge(other *Attempts) { mergeFields(a, other) }

// span is in microseconds since 1970, the precision that Postgres keeps.
type span struct{ first, last int64 }

func (s *span) add(moment time.Time) {
	if micros := moment.UnixMicro(); micros > 0 {
		s.cover(span{micros, micros})
	}
}

func (s *span) cover(other span) {
	if s.first == 0 || other.first != 0 && other.first < s.first {
		s.first = other.first
	}
	s.last = max(s.last, other.last)
}

func (s *span) merge(other value)      { s.cover(*other.(*span)) }
func (s *span) encode(b []byte) []byte { return appendCount(appendCount(b, s.first), s.last) }

func (s *span) decode(in *decoder) {
	*s = span{int64(in.number(math.MaxInt64)), int64(in.number(math.MaxInt64))}
}
