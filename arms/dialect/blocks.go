package dialect

import (
	"strings"

	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// block is one string of text in a message's content.
type block struct {
	text rawjson.Span
	// cached is the whole block, if it is marked as a point to cache up to.
	cached rawjson.Span
}

// eachBlock finds the text in content of any dialect: a string, a list of
// strings or of blocks, or an object with parts.
func (r *Request) eachBlock(content rawjson.Span, visit func(block)) {
	if rawjson.IsString(content.In(r.body)) {
		visit(block{text: content})
	} else if content.Exists() {
		s := rawjson.Within(r.body, content)
		scanBlocks(&s, visit)
	}
}

func scanBlocks(s *rawjson.Scanner, visit func(block)) {
	for range s.Each {
		if s.Peek() == '"' {
			visit(block{text: s.Skip()})
			continue
		}
		var found block
		start, cached := s.Offset(), false
		for name := range s.Members {
			switch {
			case string(name) == "text" && s.Peek() == '"':
				found.text = s.Skip()
			case string(name) == "cache_control":
				cached = s.Present()
			case string(name) == "parts":
				scanBlocks(s, visit)
			}
		}
		if cached {
			found.cached = rawjson.Span{Start: start, End: s.Offset()}
		}
		if found.text.Exists() {
			visit(found)
		}
	}
}

// SystemPrompt returns the text of the system prompt and messages, a line apart.
func (r *Request) SystemPrompt() string {
	var texts []string
	for _, system := range r.system {
		texts = r.appendTexts(texts, system.content)
	}
	return strings.Join(texts, "\n")
}

// UserPrompt returns the text of the last user message.
func (r *Request) UserPrompt() string { return strings.Join(r.appendTexts(nil, r.lastUser), "\n") }

func (r *Request) appendTexts(texts []string, content rawjson.Span) []string {
	r.eachBlock(content, func(b block) { texts = append(texts, string(rawjson.Text(b.text.In(r.body)))) })
	return texts
}

// promptBlocks sums up the blocks of the system prompt, of which there may be very many.
type promptBlocks struct {
	count      int
	last       block
	lastCached block
}

func (r *Request) promptBlocks() (blocks promptBlocks) {
	if len(r.system) > 0 {
		r.eachBlock(r.system[0].content, func(b block) {
			if blocks.count, blocks.last = blocks.count+1, b; b.cached.Exists() {
				blocks.lastCached = b
			}
		})
	}
	return blocks
}
