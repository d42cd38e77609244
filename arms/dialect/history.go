package dialect

import (
	"bytes"
	"cmp"

	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// toolRounds is what a conversation holds since a person last spoke.
type toolRounds struct {
	// results counts the tools' results, and newest those after the model's last words.
	results, newest int
	// call and result are the string literals of the ids in the last round's last call and result.
	call, result []byte
	// paused is the id of a tool that the provider was running when the last message ended.
	paused []byte
}

func (t *toolRounds) modelSpoke() {
	if t.paused = nil; t.newest > 0 {
		*t = toolRounds{results: t.results}
	}
}

func (t *toolRounds) addResult(id []byte) {
	t.results, t.newest, t.result, t.paused = t.results+1, t.newest+1, id, nil
}

// ToolResults counts the results of tools that the request holds since a person last spoke.
func (r *Request) ToolResults() int { return r.rounds.results }

// message is an element of a conversation. The dialects use no name for two things.
type message struct {
	role, kind []byte
	content    rawjson.Span
	// The ids are string literals: its own, and those of the last of each thing in it.
	id, callID, toolCall, providerCall, result []byte
	// results counts the parts that are tools' results, and resultBytes their length.
	results, resultBytes int
	// text is the literal of the last text, unless a result comes after it.
	text []byte
}

func (r *Request) readTurns(s *rawjson.Scanner) {
	r.system, r.lastUser, r.said, r.rounds, r.PromptBytes = nil, rawjson.Span{}, nil, toolRounds{}, 0
	if s.Peek() == '"' {
		content := s.Skip()
		r.addUserMessage(&message{content: content, text: content.In(r.body)})
		return
	}
	for range s.Each {
		var m message
		start := s.Offset()
		m.read(s)
		r.addMessage(&m, rawjson.Span{Start: start, End: s.Offset()})
	}
}

func (r *Request) addMessage(m *message, whole rawjson.Span) {
	switch role := string(m.role); {
	case role == "system" || role == "developer":
		if m.content.Exists() {
			r.system = append(r.system, systemText{m.content, whole})
		}
	case role == "assistant" || role == "model":
		r.answered = true
		r.rounds.modelSpoke()
		r.rounds.call, r.rounds.paused = either(m.toolCall, r.rounds.call), m.providerCall
	case role == "tool" || role == "function" || bytes.HasSuffix(m.kind, []byte("_output")) || string(m.kind) == "mcp_approval_response":
		for range max(1, m.results) {
			r.rounds.addResult(either(m.callID, m.id))
		}
	case role == "" && len(m.kind) > 0 && string(m.kind) != "message": // any other item of the Responses API is the model's
		r.rounds.modelSpoke()
		if string(m.kind) == "mcp_approval_request" {
			m.callID = m.id
		}
		r.rounds.call = either(m.callID, r.rounds.call)
	case m.results > 0 && m.text == nil:
		for range m.results {
			r.rounds.addResult(m.result)
		}
	case role == "user" || role == "":
		r.addUserMessage(m)
	}
}

func (r *Request) addUserMessage(m *message) {
	r.Conversation = r.answered
	r.lastUser, r.said, r.rounds = cmp.Or(m.content, r.lastUser), m.text, toolRounds{}
	r.PromptBytes += m.content.Len() - m.resultBytes
}

func (m *message) read(s *rawjson.Scanner) {
	for name := range s.Members {
		switch string(name) {
		case "role":
			m.role = s.Text()
		case "type":
			m.kind = s.Text()
		case "id":
			m.id = s.Raw()
		case "call_id", "tool_call_id", "approval_request_id":
			m.callID = s.Raw()
		case "content", "parts":
			start := s.Offset()
			for range s.Each {
				m.readPart(s)
			}
			m.content = rawjson.Span{Start: start, End: s.Offset()}
		case "tool_calls":
			for range s.Elements {
				for name := range s.Members {
					if string(name) == "id" {
						m.toolCall = s.Raw()
					}
				}
			}
		}
	}
}

// readPart leaves out Gemini's ids: a reply may have none where the client makes some up.
func (m *message) readPart(s *rawjson.Scanner) {
	if s.Peek() == '"' {
		m.text = s.Raw()
		return
	}
	var kind, id []byte
	start, isResult := s.Offset(), false
	for name := range s.Members {
		switch string(name) {
		case "type":
			kind = s.Text()
		case "id", "tool_use_id":
			id = s.Raw()
		case "text":
			if text := s.Raw(); rawjson.IsString(text) && len(text) > len(`""`) {
				m.text = text
			}
		case "functionResponse", "function_response":
			isResult = s.Present() || isResult
		}
	}
	switch {
	case isResult || string(kind) == "tool_result":
		m.results, m.resultBytes, m.result, m.text = m.results+1, m.resultBytes+s.Offset()-start, id, nil
	case string(kind) == "tool_use":
		m.toolCall = id
	case bytes.HasSuffix(kind, []byte("_tool_use")):
		m.providerCall = id
	}
}

func either(first, second []byte) []byte {
	if first != nil {
		return first
	}
	return second
}
