package dialect

import (
	"bytes"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

const paragraph = "\n\n"

func (e *Edit) editPrompt(arm *arms.Arm, scratch []byte) {
	added := string(arm.SystemAppend)
	if arm.System != nil {
		text := string(*arm.System)
		if text != "" && added != "" {
			text += paragraph
		}
		e.setSystem(text + added)
		return
	}
	if arm.SystemReplace != nil {
		e.PassageMissing = !e.replacePassage(arm.SystemReplace, scratch)
	}
	if added != "" {
		e.appendToSystem(added)
	}
}

// replacePassage swaps the first occurrence only: a later one is more likely
// quoted in retrieved text than part of the instructions.
func (e *Edit) replacePassage(swap *arms.Replacement, scratch []byte) (found bool) {
	r, passage, with := e.request, []byte(swap.Find), rawjson.Escape(string(swap.With))
	batch := r.Dialect == Completions // each of its prompts stands alone
	replace := func(b block) {
		if found && !batch {
			return
		}
		if at, ok := rawjson.Find(b.text.In(r.body), passage, scratch); ok {
			e.object.Splice(rawjson.Span{Start: b.text.Start + at.Start, End: b.text.Start + at.End}, with)
			found = true
		}
	}
	if batch {
		r.eachBlock(r.lastUser, replace)
	}
	for _, system := range r.system {
		r.eachBlock(system.content, replace)
	}
	return found
}

func (e *Edit) appendToSystem(text string) {
	last := e.request.promptBlocks().last.text
	if !last.Exists() {
		e.addSystem(text)
		return
	}
	if last.End-last.Start > len(`""`) {
		text = paragraph + text
	}
	e.insert(last.End-1, rawjson.Escape(text))
}

func (e *Edit) setSystem(text string) {
	r := e.request
	blocks := r.promptBlocks()
	if blocks.count == 0 {
		e.addSystem(text)
		return
	}
	system := r.system[0]
	e.Overwritten = system.content.In(r.body)
	switch marked := blocks.lastCached; {
	case text == "" && system.message.Exists():
		e.object.Splice(withComma(r.body, system.message), nil)
	case text == "":
		e.object.Delete(layouts[r.Dialect].system)
	case blocks.count == 1:
		e.object.Splice(blocks.last.text, rawjson.Quote(text))
	case r.Dialect == Gemini:
		e.addSystem(text)
	case marked.cached.Exists():
		// Without the marker the arm alone would lose the prompt cache, and look slower for it.
		before, after := r.body[marked.cached.Start:marked.text.Start], r.body[marked.text.End:marked.cached.End]
		e.object.Splice(system.content, slices.Concat([]byte("["), before, rawjson.Quote(text), after, []byte("]")))
	default:
		e.object.Splice(system.content, rawjson.Quote(text))
	}
}

// withComma widens an array's element to take in one comma next to it.
func withComma(body []byte, element rawjson.Span) rawjson.Span {
	const space = " \t\r\n"
	if after := bytes.TrimLeft(body[element.End:], space); after[0] == ',' {
		element.End = len(body) - len(after) + 1
	} else if before := bytes.TrimRight(body[:element.Start], space); before[len(before)-1] == ',' {
		element.Start = len(before) - 1
	}
	return element
}

// addSystem gives a system prompt to a request that has none.
func (e *Edit) addSystem(text string) {
	if text == "" {
		return
	}
	r := e.request
	fields := layouts[r.Dialect]
	value := slices.Concat([]byte(fields.open), rawjson.Quote(text), []byte(fields.close))
	switch r.Dialect {
	case Completions:
		prefix := rawjson.Escape(text + paragraph)
		r.eachBlock(r.lastUser, func(prompt block) { e.insert(prompt.text.Start+1, prefix) })
	case Chat:
		messages := e.object.Span(fields.turns)
		if rest, isList := bytes.CutPrefix(messages.In(r.body), []byte("[")); isList {
			if bytes.TrimSpace(rest)[0] != ']' {
				value = append(value, ',')
			}
			e.insert(messages.Start+1, value)
		}
	default:
		e.object.Set(fields.system, value)
	}
}

func (e *Edit) insert(at int, text []byte) { e.object.Splice(rawjson.Span{Start: at, End: at}, text) }
