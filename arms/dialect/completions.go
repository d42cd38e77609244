package dialect

import (
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// Completions is OpenAI's older API, which continues a prompt.
const Completions Dialect = "completions"

var completions = api{
	Completions,
	routing{generates: openAIRoute("/completions"), keyPaths: `completions`, keyHeader: openAIKey},
	requests{turns: "prompt", batch: true, usageOnRequest: true, addSystem: prefixPrompts, refuses: lacksPromptText},
	chat.replies,
	client{question: `{"prompt":%s,"max_tokens":1024}`, textPart: `%s`, ownField: "prompt", path: openAIPath("/completions")},
}

func prefixPrompts(e *Edit, text string) {
	prefix := rawjson.Escape(text + paragraph)
	e.request.eachBlock(e.request.lastUser, func(prompt block) { e.insert(prompt.text.Start+1, prefix) })
}

// lacksPromptText is true for a prompt of token ids, to which no text can be added.
func lacksPromptText(r *Request, arm *arms.Arm) bool {
	if !editsPrompt(arm) {
		return false
	}
	hasText := false
	r.eachBlock(r.lastUser, func(block) { hasText = true })
	return !hasText
}
