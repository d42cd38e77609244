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
	r := e.request
	if r.Dialect == Completions {
		for _, prompt := range r.appendBlocks(nil, r.lastUser) {
			found = e.replaceIn(prompt, swap, scratch) || found
		}
		return found
	}
	for _, system := range r.system {
		for _, b := range r.appendBlocks(nil, system.content) {
			if e.replaceIn(b, swap, scratch) {
				return true
			}
		}
	}
	return false
}

func (e *Edit) replaceIn(b block, swap *arms.Replacement, scratch []byte) bool {
	passage, found := rawjson.Find(b.text.In(e.request.body), []byte(swap.Find), scratch)
	if found {
		e.object.Splice(rawjson.Span{Start: b.text.Start + passage.Start, End: b.text.Start + passage.End}, rawjson.Escape(string(swap.With)))
	}
	return found
}

func (e *Edit) appendToSystem(text string) {
	blocks := e.request.systemBlocks()
	if len(blocks) == 0 {
		e.addSystem(text)
		return
	}
	last := blocks[len(blocks)-1].text
	if last.End-last.Start > len(`""`) {
		text = paragraph + text
	}
	e.insert(last.End-1, rawjson.Escape(text))
}

func (r *Request) systemBlocks() []block {
	if len(r.system) == 0 {
		return nil
	}
	return r.appendBlocks(nil, r.system[0].content)
}

func (e *Edit) setSystem(text string) {
	r := e.request
	blocks := r.systemBlocks()
	if len(blocks) == 0 {
		e.addSystem(text)
		return
	}
	system := r.system[0]
	e.Overwritten = system.content.In(r.body)
	switch {
	case text == "" && system.message.Exists():
		e.object.Splice(withComma(r.body, system.message), nil)
	case text == "":
		e.object.Delete(layouts[r.Dialect].system)
	case len(blocks) == 1:
		e.object.Splice(blocks[0].text, rawjson.Quote(text))
	case r.Dialect == Gemini:
		e.addSystem(text)
	default:
		e.object.Splice(system.content, r.oneBlock(blocks, rawjson.Quote(text)))
	}
}

// oneBlock returns content that holds only the literal. It keeps a cache marker,
// or the arm alone would lose the provider's prompt cache and look slower for it.
func (r *Request) oneBlock(blocks []block, literal []byte) []byte {
	for _, b := range slices.Backward(blocks) {
		if b.cached.Exists() {
			return slices.Concat([]byte("["), r.body[b.cached.Start:b.text.Start], literal, r.body[b.text.End:b.cached.End], []byte("]"))
		}
	}
	return literal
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
		for _, prompt := range r.appendBlocks(nil, r.lastUser) {
			e.insert(prompt.text.Start+1, rawjson.Escape(text+paragraph))
		}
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
