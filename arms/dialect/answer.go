package dialect

import (
	"bytes"
	"unicode"

	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// reasoningTags are what models put around reasoning at the start of their text,
// when no server moves it to a field of its own.
var reasoningTags = []struct{ open, close string }{
	{"<think>", "</think>"}, {"<thinking>", "</thinking>"}, {"<thought>", "</thought>"}, {"<reasoning>", "</reasoning>"},
	{"[THINK]", "[/THINK]"}, {"<|channel|>analysis", "<|channel|>final<|message|>"},
}

// answerText follows the text of one choice, to find where the answer starts
// however the text is cut into events.
type answerText struct {
	// pending is the end of the text so far, where it may be the start of a tag.
	pending []byte
	// closing is the tag that ends the reasoning which is under way, if any is.
	closing string
	started bool // readable text has come
	tagged  bool // so has a tag, and no stray one is looked for
}

// add takes the next string literal. Some chat templates write <think> into the
// prompt, so that only </think> shows that the text before it was reasoning:
// then add reports that it retracts that text.
func (a *answerText) add(literal []byte) (token Token, retracts bool) {
	// Most of an answer cannot be part of a tag, and need not be decoded.
	if a.started && (a.tagged || bytes.IndexByte(a.pending, '<') < 0 && bytes.IndexByte(literal, '<') < 0 && bytes.IndexByte(literal, '\\') < 0) {
		return Text, false
	}
	a.pending = rawjson.AppendText(a.pending, literal)
	text := a.pending
	for token = Spacing; ; {
		if a.closing != "" {
			_, after, closed := bytes.Cut(text, []byte(a.closing))
			if token = Reasoning; !closed {
				a.keepEnd(text, len(a.closing))
				return token, retracts
			}
			text, a.closing = after, ""
		}
		if !a.started {
			if text = bytes.TrimLeftFunc(text, isInvisible); a.opens(text) {
				continue
			}
			if mayOpen(text) {
				a.keepEnd(text, len(text))
				return token, retracts
			}
			a.started = true
		}
		if !a.closesUnopened(text) {
			a.keepEnd(text, len(reasoningTags[0].close))
			return Text, retracts
		}
		retracts = true
	}
}

func (a *answerText) opens(text []byte) bool {
	for _, tags := range reasoningTags {
		if bytes.HasPrefix(text, []byte(tags.open)) {
			a.closing, a.tagged = tags.close, true
			return true
		}
	}
	return false
}

func mayOpen(text []byte) bool {
	for _, tags := range reasoningTags {
		if len(text) < len(tags.open) && tags.open[:len(text)] == string(text) {
			return true
		}
	}
	return false
}

// closesUnopened passes over a pair of tags inside an answer, which only quotes them.
func (a *answerText) closesUnopened(text []byte) bool {
	if a.tagged || bytes.IndexByte(text, '<') < 0 {
		return false
	}
	think := reasoningTags[0]
	before, _, closed := bytes.Cut(text, []byte(think.close))
	opened := bytes.Contains(before, []byte(think.open))
	if a.tagged = opened || closed; closed && !opened {
		a.closing, a.started = think.close, false
	}
	return closed && !opened
}

// keepEnd keeps at most n bytes, and lets go of the memory of a long event.
func (a *answerText) keepEnd(text []byte, n int) {
	const roomy = 1024
	if cap(a.pending) > roomy {
		a.pending = nil
	}
	a.pending = append(a.pending[:0], text[max(0, len(text)-n):]...)
}

func isInvisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
