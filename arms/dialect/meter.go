package dialect

import (
	"bytes"
	"math/bits"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
	"github.com/tailgate-ab/tailgate/arms/sse"
)

// Token is the kind of generated output that an event carries.
type Token uint8

// The kinds. An event with both reasoning and answer counts as Answer.
const (
	NoToken Token = iota
	Reasoning
	Answer // text, a refusal or a tool call
)

// Step is what one event meant.
type Step struct {
	Token Token
	// UsageOnly marks the chunk that exists only because usage was asked for.
	UsageOnly bool
	// Last is true when the dialect's final event has come.
	Last bool
}

// Meter reads one reply, event by event or whole.
type Meter struct {
	dialect Dialect
	scan    rawjson.Scanner
	reading
}

type reading struct {
	step    Step
	usage   usage
	finish  string
	failed  bool
	problem string
	// Bit sets by choice index: those seen, and those not finished yet.
	choices, open uint64
}

// Replies repeat parts of the request inside objects of their own.
const maxReplyNesting = 2 * arms.MaxNesting

// NewMeter returns a meter for a reply in the dialect.
func (d Dialect) NewMeter() Meter { return Meter{dialect: d} }

// Event reads the next event of a stream. One that makes no sense changes nothing.
func (m *Meter) Event(event sse.Event) Step {
	m.step = Step{}
	switch {
	case string(event.Name) == "error":
		m.read(event.Data)
		m.Fail(event.Data)
	case bytes.HasPrefix(event.Data, []byte("[DONE]")):
		m.step.Last = true
	case event.Data != nil:
		m.read(event.Data)
	case bytes.HasPrefix(event.Stray, []byte("error:")): // llama.cpp
		m.Fail(event.Stray[len("error:"):])
	case event.Stray != nil: // Gemini's errors can be bare JSON
		m.read(event.Stray)
	}
	return m.step
}

// Body reads a reply that is not an event stream, and reports whether it is JSON.
func (m *Meter) Body(body []byte) bool { return m.read(body) }

func (m *Meter) read(data []byte) bool {
	before := m.reading
	m.scan = rawjson.Scan(data, maxReplyNesting)
	// Without alt=sse, Gemini streams the elements of one array.
	for range m.scan.Each {
		switch m.dialect {
		case Responses:
			m.readResponses()
		case Anthropic:
			m.readAnthropic()
		case Gemini:
			m.readGemini()
		default:
			m.readChat()
		}
	}
	valid := m.scan.Finish() == nil
	if m.scan = (rawjson.Scanner{}); !valid {
		m.reading = before
	}
	return valid
}

func (m *Meter) saw(token Token, present bool) {
	if present {
		m.step.Token = max(m.step.Token, token)
	}
}

// readError takes the value of an "error" field. Like the SDKs, it takes false or "" for none.
func (m *Meter) readError() {
	switch value := m.scan.Raw(); string(value) {
	case "", "null", "false", "0", `""`:
	default:
		m.Fail(value)
	}
}

// Fail notes an error that the provider sent. The first one stands.
func (m *Meter) Fail(value []byte) {
	if !m.failed {
		m.failed, m.problem = true, errorMessage(value)
	}
}

// readChoice takes one of OpenAI's choices or Gemini's candidates.
func (m *Meter) readChoice() {
	s := &m.scan
	var index int64
	var reason []byte
	for name := range s.Members {
		switch string(name) {
		case "index":
			index, _ = s.Count(arms.MaxTokens)
		case "delta":
			m.readDelta()
		case "text":
			m.saw(Answer, s.HasText())
		case "content":
			m.readCandidateContent()
		case "finish_reason", "finishReason":
			reason = s.Text()
		case "error":
			m.readError()
		}
	}
	m.finishChoice(index, reason)
}

// finishChoice notes that a choice was seen, and that it ended if it has a reason.
func (m *Meter) finishChoice(index int64, reason []byte) {
	choice := uint64(1) << (index % 64)
	if m.choices&choice == 0 {
		m.choices, m.open = m.choices|choice, m.open|choice
	}
	if len(reason) > 0 {
		m.open &^= choice
		m.setFinish(reason)
	}
}

func (m *Meter) setFinish(reason []byte) {
	if len(reason) == 0 {
		return
	}
	switch m.finish = storable(string(reason)); m.finish {
	case "error", "failed", "cancelled", "insufficient_system_resource", "schema_enforcement_failed", "MALFORMED_FUNCTION_CALL":
		if !m.failed {
			m.failed, m.problem = true, "the finish reason is "+m.finish
		}
	}
}

// Finished reports whether every choice has been given a finish reason.
func (m *Meter) Finished() bool { return m.finish != "" && m.open == 0 }

// Blank reports whether the reply had no choice, finish reason or count of output.
func (m *Meter) Blank() bool { return m.choices == 0 && m.finish == "" && !m.usage.output.Known }

// Failure reports whether the reply held an error, and its message. The message
// is the provider's and may quote the prompt.
func (m *Meter) Failure() (message string, failed bool) { return m.problem, m.failed }

// Choices returns the number of answers that were generated side by side.
func (m *Meter) Choices() int { return max(1, bits.OnesCount64(m.choices)) }

// Fill sets the call's finish reason and token counts.
func (m *Meter) Fill(c *arms.Call) {
	c.FinishReason = m.finish
	m.usage.fill(m.dialect, c)
	if m.dialect == Anthropic && m.finish == "" {
		c.OutputTokens = count{} // message_start counts only the first few
	}
}
