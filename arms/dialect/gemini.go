package dialect

// readGemini takes a chunk or a whole reply, which have one shape.
func (m *Meter) readGemini() {
	s := &m.scan
	for name := range s.Members {
		switch string(name) {
		case "candidates":
			for range s.Elements {
				m.readChoice()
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

func (m *Meter) readCandidateContent() {
	for name := range m.scan.Members {
		if string(name) == "parts" {
			m.readParts()
		}
	}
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
