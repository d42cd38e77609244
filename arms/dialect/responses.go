package dialect

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// Responses is OpenAI's Responses API.
const Responses Dialect = "responses"

var responses = api{
	Responses,
	routing{
		generates: func(_ *Route, path string) bool { return strings.HasSuffix(path, "/responses") },
		keyPaths:  `responses(/input_tokens)?`, keyHeader: openAIKey,
	},
	requests{turns: "input", system: "instructions", describe: describeResponses},
	replies{read: (*Meter).readResponses, count: countOpenAI, errorBody: openAIError, errorEvent: responsesErrorEvent},
	client{
		question: `{"input":%s}`, textPart: `{"type":"input_text","text":%s}`,
		systemPaths: []string{"instructions"}, ownField: "input", path: openAIPath("/responses"),
	},
}

func describeResponses(r *Request) {
	r.Queued = !r.Stream && string(r.object.Get("background")) == "true"
	r.Conversation = r.Conversation || r.rounds.results == 0 && (r.has("previous_response_id") || r.has("conversation"))
}

// responsesErrorEvent has the fields twice: the API's types have them flat, but
// SDKs raise an error only when they are nested.
func responsesErrorEvent(status int, message []byte) []byte {
	return fmt.Appendf(nil, "event: error\ndata: {\"type\":\"error\",\"sequence_number\":0,\"code\":%q,\"message\":%s,\"param\":null,%s\n\n",
		openAIErrorType(status), message, openAIError(status, message)[1:])
}

// readResponses takes an event or a whole reply. Events go by their "type",
// since not every server names them.
func (m *Meter) readResponses() {
	s := &m.scan
	var kind, message, delta []byte
	var response responseState
	var item outputItem
	for name := range s.Members {
		switch string(name) {
		case "type":
			kind = s.Text()
		case "delta":
			delta = s.Raw()
		case "item":
			item = m.readItem()
		case "message":
			message = s.Raw()
		case "response":
			for name := range s.Members {
				m.readResponseField(name, &response)
			}
		default:
			m.readResponseField(name, &response)
		}
	}
	switch string(kind) {
	case "response.output_item.added":
		m.tool = cmp.Or(item.token, m.tool)
		m.sawItem(&item)
	case "response.output_item.done":
		m.paused = m.paused || item.token != ToolCall && string(item.kind) != "message"
		m.saw(Text, item.image)
		if item.token == ToolCall { // a tool search has been seen to change its id on the way
			m.ids.call = item.call
		}
	case "response.image_generation_call.partial_image":
		m.paused = true
		m.saw(Text, true)
	case "error":
		m.Fail(message)
	case "response.completed", "response.incomplete", "response.failed", "response.done", "":
		m.step.Last = len(kind) > 0
		m.setFinish(response.finishReason(kind))
	default:
		m.sawText(m.kindOfDelta(kind), delta)
	}
}

func (m *Meter) kindOfDelta(event []byte) Token {
	switch {
	case bytes.HasPrefix(event, []byte("response.reasoning")):
		return Reasoning
	case bytes.Contains(event, []byte("_call")):
		return m.tool
	default:
		return Text
	}
}

type responseState struct{ status, incomplete []byte }

func (r responseState) finishReason(event []byte) []byte {
	switch {
	case len(r.incomplete) > 0:
		return r.incomplete
	case len(r.status) > 0 || string(event) == "response.done":
		return r.status
	default:
		return bytes.TrimPrefix(event, []byte("response."))
	}
}

func (m *Meter) readResponseField(name []byte, response *responseState) {
	switch string(name) {
	case "id":
		m.ids.response = hashID(m.scan.Raw())
	case "status":
		response.status = m.scan.Text()
	case "incomplete_details":
		response.incomplete = m.readField("reason")
	case "output":
		if m.seen == 0 { // otherwise it repeats what was streamed
			m.readOutput()
		}
	case "usage":
		m.readUsage(&m.usage)
	case "error":
		m.readError()
	}
}

func (m *Meter) readOutput() {
	for range m.scan.Elements {
		item := m.readItem()
		m.sawItem(&item)
		m.saw(Text, item.image)
		if string(item.kind) == "message" && item.content != nil {
			outer := m.scan
			m.scan = rawjson.Scan(item.content, maxReplyNesting)
			m.readContent(Text)
			m.scan = outer
		}
	}
}

// outputItem is a message, a stretch of reasoning, or a tool's call or result.
type outputItem struct {
	kind, content []byte
	token         Token  // of a call
	call          uint64 // the hash of its id
	image         bool
}

func (m *Meter) sawItem(item *outputItem) {
	if m.saw(item.token, true); item.token == ToolCall {
		m.ids.call = item.call
	}
}

func (m *Meter) readItem() (item outputItem) {
	s := &m.scan
	var id, callID []byte
	hosted, hasResult := false, false
	for name := range s.Members {
		switch string(name) {
		case "type":
			item.kind = s.Text()
		case "content":
			item.content = s.Raw()
		case "result":
			hasResult = s.HasText()
		case "execution":
			hosted = hosted || string(s.Text()) == "server"
		case "environment":
			hosted = hosted || bytes.HasPrefix(m.readField("type"), []byte("container"))
		case "id":
			id = s.Raw()
		case "call_id": // xAI reports its own searches as custom tools
			callID = s.Raw()
			hosted = hosted || bytes.HasPrefix(callID, []byte(`"xs_call`))
		}
	}
	switch string(item.kind) {
	case "function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call", "apply_patch_call", "tool_search_call", "mcp_approval_request":
		if item.token = ToolCall; hosted {
			item.token = ProviderTool
		}
		item.call = hashID(either(callID, id))
	default:
		if bytes.HasSuffix(item.kind, []byte("_call")) || string(item.kind) == "program" {
			item.token = ProviderTool
		}
	}
	item.image = hasResult && string(item.kind) == "image_generation_call"
	return item
}
