package dialect

import (
	"bytes"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
	"github.com/tailgate-ab/tailgate/arms/sse"
)

// Step is what one event meant.
type Step struct {
	// Token is the last, in the order of the kinds, of those that the event holds.
	Token Token
	// Resumed marks the first token after work that was not streamed, such as a search.
	Resumed bool
	// Retracts is true when all text before this event turns out to have been reasoning.
	Retracts bool
	// UsageOnly marks the chunk that exists only because usage was asked for.
	UsageOnly bool
	// Last is true when the dialect's final event has come.
	Last bool
}

// Meter reads one reply, event by event or whole.
type Meter struct {
	api  *api
	scan rawjson.Scanner
	// texts are the current event's. They are judged once it is known to be valid.
	texts   []choiceText
	answers []answerText // by choice
	reading
}

// reading is what the events have said so far.
type reading struct {
	step     Step
	seen     tokenSet
	tool     Token // the kind of the latest tool call, whose arguments follow
	paused   bool  // work that is not streamed has come since the last token
	usage    usage
	unlisted usage // of work that the provider leaves out of usage
	ids      replyIDs
	finish   string
	failed   bool
	problem  string
	// Bit sets by choice: those seen, and those not finished yet.
	choices, open uint64
}

// maxChoices is how many choices are told apart.
const maxChoices = 64

// Replies repeat parts of the request inside objects of their own.
const maxReplyNesting = 2 * arms.MaxNesting

// NewMeter returns a meter for a reply in the dialect.
func (d Dialect) NewMeter() Meter { return Meter{api: d.api(), reading: reading{tool: ToolCall}} }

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
		m.api.read(m)
	}
	valid := m.scan.Finish() == nil
	if valid {
		m.judgeTexts()
	} else {
		m.reading = before
	}
	if m.step.Token != NoToken {
		m.step.Resumed, m.paused = m.paused, false
	}
	clear(m.texts) // they point into the caller's buffer
	m.scan, m.texts = rawjson.Scanner{}, m.texts[:0]
	return valid
}

// readField takes an object and returns the text of one member.
func (m *Meter) readField(want string) (text []byte) {
	for name := range m.scan.Members {
		if string(name) == want {
			text = m.scan.Text()
		}
	}
	return text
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

// readChoice takes one of several answers that are generated side by side. It
// leaves to readOther every field but the index and the finish reason.
func (m *Meter) readChoice(reasonField string, readOther func(m *Meter, name []byte)) {
	s, firstText := &m.scan, len(m.texts)
	var index int64
	var reason []byte
	for name := range s.Members {
		switch string(name) {
		case "index":
			index, _ = s.Count(arms.MaxTokens)
		case reasonField:
			reason = s.Text()
		default:
			readOther(m, name)
		}
	}
	if texts := m.texts[firstText:]; len(texts) == 2 && bytes.Equal(texts[0].literal, texts[1].literal) {
		m.texts = m.texts[:firstText+1] // Together sends each piece both as text and as a delta
	}
	for i := firstText; i < len(m.texts); i++ {
		m.texts[i].choice = int(index % maxChoices)
	}
	choice := uint64(1) << (index % maxChoices)
	if m.choices&choice == 0 {
		m.choices, m.open = m.choices|choice, m.open|choice
	}
	if m.setFinish(reason) {
		m.open &^= choice
	}
}

// setFinish reports whether there is a reason. Of several the worst stands, so
// that a later choice, or a gateway's closing chunk, cannot hide a failure.
func (m *Meter) setFinish(reason []byte) bool {
	if len(reason) == 0 || string(reason) == "null" || string(reason) == "FINISH_REASON_UNSPECIFIED" {
		return false
	}
	next := arms.Storable(string(reason))
	if m.finish == "" || arms.Succeeded(m.finish, nil) && (!arms.CutOff(m.finish) || !arms.Succeeded(next, nil)) {
		m.finish = next
	}
	return true
}

// Finished reports whether every choice has been given a finish reason.
func (m *Meter) Finished() bool { return m.finish != "" && m.open == 0 }

// Blank reports whether the reply had no choice, finish reason or count of output.
func (m *Meter) Blank() bool { return m.choices == 0 && m.finish == "" && !m.usage.output.Known }

// Failure reports whether the reply held an error, and its message. The message
// is the provider's and may quote the prompt.
func (m *Meter) Failure() (message string, failed bool) { return m.problem, m.failed }
