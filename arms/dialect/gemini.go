package dialect

import "github.com/tailgate-ab/tailgate/arms"

// readGemini takes a chunk or a whole reply, which have one shape.
func (m *Meter) readGemini() {
	s := &m.scan
	for name := range s.Members {
		switch string(name) {
		case "candidates":
			for range s.Elements {
				m.readCandidate()
			}
		case "usageMetadata":
			m.readUsage()
		case "promptFeedback":
			m.setFinish(m.readField("blockReason"))
		case "error":
			m.readError()
		}
	}
}

func (m *Meter) readCandidate() {
	s := &m.scan
	var index int64
	var reason []byte
	for name := range s.Members {
		switch string(name) {
		case "index":
			index, _ = s.Count(arms.MaxTokens)
		case "finishReason":
			reason = s.Text()
		case "content":
			for name := range s.Members {
				if string(name) == "parts" {
					m.readParts()
				}
			}
		}
	}
	m.finishChoice(index, reason)
}

func (m *Meter) readParts() {
	s := &m.scan
	for range s.Elements {
		kind, present := Answer, false
		for name := range s.Members {
			switch string(name) {
			case "text":
				present = s.HasText() || present
			case "functionCall", "executableCode", "inlineData":
				present = s.Present() || present
			case "thought":
				if s.True() {
					kind = Reasoning
				}
			}
		}
		m.saw(kind, present)
	}
}
