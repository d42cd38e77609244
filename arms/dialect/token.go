package dialect

import "github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"

// Token is the kind of generated output that an event carries.
type Token uint8

// The kinds.
const (
	NoToken      Token = iota
	Spacing            // white space, or the start of a tag, before the answer
	Reasoning          // in a field of its own, or between tags in the text
	ProviderTool       // a call to a tool that the provider runs itself
	ToolCall           // a call that the app is to run or approve
	Text               // what a person can take in: an answer, a refusal, sound or an image
)

type tokenSet uint8

func (s tokenSet) has(token Token) bool { return s&(1<<token) != 0 }

// HasText reports whether the reply, streamed or whole, has anything that a person can read.
func (m *Meter) HasText() bool { return m.seen.has(Text) }

// AsksForTool reports whether the reply has a tool call for the app to run or approve.
func (m *Meter) AsksForTool() bool { return m.seen.has(ToolCall) }

func (m *Meter) saw(token Token, present bool) {
	if present && token != NoToken {
		m.step.Token, m.seen = max(m.step.Token, token), m.seen|1<<token
	}
}

// choiceText is a string literal from the text of one choice.
type choiceText struct {
	choice  int
	literal []byte
}

// readText takes a value that is a token of that kind if it is a string that is not empty.
func (m *Meter) readText(kind Token) { m.sawText(kind, m.scan.Raw()) }

func (m *Meter) sawText(kind Token, value []byte) {
	// An event has a text or a few. The limit keeps a list of tiny ones from filling memory.
	const mostTexts = 1024
	switch {
	case !rawjson.IsString(value) || len(value) == len(`""`):
	case kind == Text && len(m.texts) < mostTexts:
		m.texts = append(m.texts, choiceText{literal: value})
	default:
		m.saw(kind, true)
	}
}

func (m *Meter) judgeTexts() {
	for _, t := range m.texts {
		for len(m.answers) <= t.choice {
			m.answers = append(m.answers, answerText{})
		}
		token, retracts := m.answers[t.choice].add(t.literal)
		if retracts && len(m.answers) == 1 { // with more, another choice's text may stand
			m.step.Retracts, m.seen = true, m.seen&^(1<<Text)|1<<Reasoning
			if m.step.Token == Text {
				m.step.Token = Reasoning
			}
		}
		m.saw(token, true)
	}
}
