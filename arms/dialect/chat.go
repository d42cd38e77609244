package dialect

// readChat takes a chunk or a whole reply of Chat Completions or Completions.
func (m *Meter) readChat() {
	s := &m.scan
	hasUsage, hasChoice := false, false
	for name := range s.Members {
		switch string(name) {
		case "choices":
			for range s.Elements {
				hasChoice = true
				m.readChoice()
			}
		case "usage":
			hasUsage = s.Peek() == '{'
			m.readUsage()
		case "x_groq", "timings":
			m.readExtension()
		case "error":
			m.readError()
		}
	}
	m.step.UsageOnly = hasUsage && !hasChoice && !m.failed
}

func (m *Meter) readDelta() {
	s := &m.scan
	for name := range s.Members {
		switch string(name) {
		case "content", "refusal":
			m.readContent(Answer)
		case "reasoning", "reasoning_content", "reasoning_details":
			m.readContent(Reasoning)
		case "tool_calls":
			for range s.Elements {
				m.readToolCall()
			}
		case "function_call":
			m.readToolCall()
		case "audio":
			m.saw(Answer, s.Present())
		}
	}
}

// readContent takes a string or, from Mistral and OpenRouter, a list of parts.
func (m *Meter) readContent(kind Token) {
	s := &m.scan
	if s.Peek() != '[' {
		m.saw(kind, s.HasText())
		return
	}
	for range s.Elements {
		for name := range s.Members {
			switch string(name) {
			case "text", "summary":
				m.saw(kind, s.HasText())
			case "thinking":
				m.readContent(Reasoning)
			}
		}
	}
}

func (m *Meter) readToolCall() {
	for name := range m.scan.Members {
		switch string(name) {
		case "function", "custom":
			m.readToolCall()
		case "name", "arguments", "input":
			m.saw(Answer, m.scan.HasText())
		}
	}
}

// readExtension takes what Groq and llama.cpp add to a chunk.
func (m *Meter) readExtension() {
	for name := range m.scan.Members {
		switch string(name) {
		case "usage":
			m.readUsage()
		case "cache_n":
			m.readCount(&m.usage.cached)
		case "error":
			m.readError()
		}
	}
}
