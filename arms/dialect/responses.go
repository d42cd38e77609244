package dialect

import "bytes"

// readResponses takes an event or a whole reply of the Responses API. Events go
// by their "type", since not every server names them.
func (m *Meter) readResponses() {
	s := &m.scan
	var kind, message []byte
	var state responseState
	hasDelta, isToolCall := false, false
	for name := range s.Members {
		switch string(name) {
		case "type":
			kind = s.Text()
		case "delta":
			hasDelta = s.HasText()
		case "item":
			isToolCall = bytes.HasSuffix(m.readField("type"), []byte("_call"))
		case "message":
			message = s.Raw()
		case "response":
			for name := range s.Members {
				m.readResponseField(name, &state)
			}
		default:
			m.readResponseField(name, &state)
		}
	}
	switch string(kind) {
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta", "response.reasoning.delta":
		m.saw(Reasoning, hasDelta)
	case "response.output_item.added":
		m.saw(Answer, isToolCall)
	case "error":
		m.Fail(message)
	case "response.completed", "response.incomplete", "response.failed", "response.done":
		m.step.Last = true
		m.setFinish(bytes.TrimPrefix(kind, []byte("response.")))
		fallthrough
	case "":
		m.setFinish(state.status)
		m.setFinish(state.incomplete)
	default:
		m.saw(Answer, hasDelta)
	}
}

type responseState struct{ status, incomplete []byte }

func (m *Meter) readResponseField(name []byte, state *responseState) {
	switch string(name) {
	case "status":
		state.status = m.scan.Text()
	case "incomplete_details":
		state.incomplete = m.readField("reason")
	case "usage":
		m.readUsage()
	case "error":
		m.readError()
	}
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
