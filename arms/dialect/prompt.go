package dialect

import (
	"bytes"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

const paragraph = "\n\n"

func editsPrompt(arm *arms.Arm) bool {
	return arm.System != nil || arm.SystemReplace != nil || arm.SystemAppend != ""
}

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
	batch := r.api.batch
	replace := func(b block) {
		if found && !batch {
			return
		}
		if at, ok := rawjson.Find(b.text.In(r.body), passage, scratch); ok {
			e.object.Splice(rawjson.Span{Start: b.text.Start + at.Start, End: b.text.Start + at.End}, with)
			found = true
		}
	}
	r.eachInstruction(replace)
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
		e.object.Delete(r.api.system)
	case blocks.count == 1:
		e.object.Splice(blocks.last.text, rawjson.Quote(text))
	case r.api.systemValue != nil:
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
	switch a := e.request.api; {
	case text == "":
	case a.addSystem != nil:
		a.addSystem(e, text)
	case a.systemValue != nil:
		e.object.Set(a.system, a.systemValue(rawjson.Quote(text)))
	default:
		e.object.Set(a.system, rawjson.Quote(text))
	}
}

func (e *Edit) insert(at int, text []byte) { e.object.Splice(rawjson.Span{Start: at, End: at}, text) }
