package arms

import (
	"cmp"
	"maps"
	"time"

	"github.com/google/uuid"
)

// Call is the record of one call. Times are in milliseconds from its start. It
// never holds a prompt, a response or a key. New fields go last, as an export's columns follow this order.
type Call struct {
	ID        string    `json:"id"`
	StartedAt time.Time `json:"started_at,omitzero"` // zero when a file does not say
	Phase     int       `json:"phase"`
	Arm       string    `json:"arm"`
	Unit      string    `json:"unit"` // empty: the call is its own unit
	Ending    Ending    `json:"ending"`
	Deadline  Deadline  `json:"deadline"`
	Streamed  bool      `json:"streamed"`

	TTFT        Maybe[float64] `json:"ttft_ms"`
	FirstAnswer Maybe[float64] `json:"first_answer_ms"`
	ITL         Maybe[float64] `json:"itl_ms"`
	Stall       Maybe[float64] `json:"stall_ms"`
	Total       Maybe[float64] `json:"total_ms"` // unless the ending is OK, how long the call had run
	E2E         Maybe[float64] `json:"e2e_ms"`

	InputTokens     Maybe[int64] `json:"input_tokens"`  // those read from or written to a cache included
	OutputTokens    Maybe[int64] `json:"output_tokens"` // reasoning included
	CachedTokens    Maybe[int64] `json:"cached_tokens"`
	ReasoningTokens Maybe[int64] `json:"reasoning_tokens"`

	FinishReason string             `json:"finish_reason"`
	Attempt      int                `json:"attempt"` // above 0 for an SDK's retry
	Source       Source             `json:"source"`
	Preview      bool               `json:"preview"`
	Tags         map[string]string  `json:"tags"`
	Stages       map[string]float64 `json:"stages"`
	Score        Maybe[float64]     `json:"score"`

	// Model is the model that the app asked for, before the arm's override.
	Model string `json:"model"`
	// Status is the provider's HTTP status.
	Status Maybe[int64] `json:"status"`
	// Timeout is the total deadline that was in force. It travels with the call
	// so that an exported file censors early timeouts as the server did.
	Timeout Maybe[float64] `json:"timeout_ms"`
	// InFlight counts the other calls running on the same provider at the start.
	InFlight Maybe[int64] `json:"in_flight"`
	// Noted is true when the call was recorded before it left, so that it could
	// not have gone missing.
	Noted bool  `json:"noted"`
	Flags Flags `json:"flags"`

	// Turn is the id that the calls of one turn share, if the app names it.
	Turn string `json:"turn"`
	// RequestBytes is the size of the system and user content as the app sent it,
	// without earlier answers and tool results.
	RequestBytes Maybe[int64] `json:"request_bytes"`
	// CacheWriteTokens are the input tokens written to the provider's cache.
	CacheWriteTokens Maybe[int64] `json:"cache_write_tokens"`
	Links            Links        `json:"-"`
}

// Links tie a call to the others of its turn. They are keyed hashes, 0 for none,
// and are never exported.
type Links struct {
	// Follows stands for the reply whose tool results the request brings.
	Follows uint64
	// Asks holds what a later request may follow the reply on: its last tool call, and its own id.
	Asks [2]uint64
	// Repeats stands for the unit and the request, so a retry has the same.
	Repeats uint64
}

// NewCallID returns a unique id. Ids sort by time, which keeps inserts at the
// end of the index.
func NewCallID() string { return uuid.Must(uuid.NewV7()).String() }

// Clone returns a copy that shares no map with the call.
func (c *Call) Clone() Call {
	clone := *c
	clone.Tags, clone.Stages = maps.Clone(c.Tags), maps.Clone(c.Stages)
	return clone
}

// Randomised returns what the call was assigned by: its unit, or else its turn, or else its id.
func (c *Call) Randomised() string { return cmp.Or(c.Unit, c.Turn, c.ID) }

// Counted reports whether a tally takes note of the call. A preview was not
// randomised, and a retry without a unit may have landed in another arm than
// its first attempt. Such a retry, and an unmatched call, still count in their turn.
func (c *Call) Counted() bool {
	return !c.Preview && c.Flags&Unmatched == 0 && (c.Attempt == 0 || c.Unit != "")
}

// Compared reports whether the call belongs in a comparison: it is counted, and
// its request could take every arm's change.
func (c *Call) Compared() bool { return c.Counted() && c.Flags&Unchangeable == 0 }

// Milliseconds returns d as a call's timing, to the microsecond.
func Milliseconds(d time.Duration) Maybe[float64] {
	return Some(float64(d.Microseconds()) / 1000)
}

// FromMilliseconds is the reverse of Milliseconds.
func FromMilliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// SumTokens is known if any of the counts is, and stops at MaxTokens.
func SumTokens(counts ...Maybe[int64]) (sum Maybe[int64]) {
	for _, count := range counts {
		sum = Maybe[int64]{min(sum.Value+count.Value, MaxTokens), sum.Known || count.Known}
	}
	return sum
}

// Ending says how a call ended.
type Ending string

// The endings. Running is not one: it marks a call that is still open.
const (
	OK        Ending = "ok"
	Timeout   Ending = "timeout"
	Abandoned Ending = "abandoned"
	Error     Ending = "error"
	Lost      Ending = "lost"
	Running   Ending = "running"
)

// Endings lists the ways in which a call can end.
var Endings = []Ending{OK, Timeout, Abandoned, Error, Lost}

// Deadline says which deadline ended a call that timed out.
type Deadline string

// The deadlines. ProviderDeadline is the provider's own 408 or 504.
const (
	TotalDeadline      Deadline = "total"
	FirstTokenDeadline Deadline = "first_token"
	IdleDeadline       Deadline = "idle"
	ProviderDeadline   Deadline = "provider"
)

// Deadlines lists the deadlines.
var Deadlines = []Deadline{TotalDeadline, FirstTokenDeadline, IdleDeadline, ProviderDeadline}

// Source names the clock that timed a call. Spans add their emitter, as in
// "otlp:vercel", because emitters stop the first-token clock at different events.
type Source string

// The sources.
const (
	FromProxy  Source = "proxy"
	FromApp    Source = "app"
	FromOTLP   Source = "otlp"
	FromFile   Source = "file"
	FromReplay Source = "replay"
)

// Flags marks what a report should tell the reader about a call's request.
type Flags uint16

// The flags. Their values are stored and exported, so they never change.
const (
	// PassageMissing: the arm's system_replace did not find its passage.
	PassageMissing Flags = 1 << iota
	// PromptVaried: the arm's system overwrote a prompt unlike the one before it.
	PromptVaried
	// ConversationWithoutUnit: the request held earlier turns but named no unit.
	ConversationWithoutUnit
	// Unchangeable: the request could not take the change that some arm makes, so
	// it went unchanged, and is left out whichever arm it fell in.
	Unchangeable
	// AskedTool: the reply ended by asking for one of the app's tools.
	AskedTool
	// NoText: the reply had no text that a person could read.
	NoText
	// Unmatched: the experiment did not match the request, which went unchanged. It
	// counts only as part of a turn that has a matching call.
	Unmatched
	// Copy: the call is a shadow's copy of a user's call.
	Copy
	// CopyUnsafe and CopySkipped go with Unchangeable, and say why a shadow did not copy
	// the call: it could act at the provider, or there was no room for the copies.
	CopyUnsafe
	CopySkipped
	// PartOfTurn: a shadow compared the call alone, though its turn has others.
	PartOfTurn
	// FromElapsed: E2E is the total plus what the app said had elapsed before the call.
	FromElapsed
	// UnreadUnit, UnreadTags, UnreadElapsed and UnreadArm: a header of the request
	// could not be read. With Unchangeable, UnreadArm says why the call is left out.
	UnreadUnit
	UnreadTags
	UnreadElapsed
	UnreadArm
)

// Outcome holds facts that an app learns after a call has ended.
type Outcome struct {
	ID     string             `json:"id"`
	E2E    Maybe[float64]     `json:"e2e_ms"`
	Stages map[string]float64 `json:"stages"`
	Score  Maybe[float64]     `json:"score"`
}
