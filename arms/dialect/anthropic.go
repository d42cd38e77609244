package dialect

import "bytes"

// readAnthropic takes an event or a whole reply of the Messages API. The parts
// of an event use no name for two things, so one reader serves them all.
func (m *Meter) readAnthropic() {
	s := &m.scan
	for name := range s.Members {
		switch string(name) {
		case "type":
			kind := s.Text()
			// A tool call with no arguments shows only in the start of its block.
			m.saw(Answer, bytes.HasSuffix(kind, []byte("tool_use")))
			m.step.Last = m.step.Last || string(kind) == "message_stop"
		case "message", "content_block", "delta":
			m.readAnthropic()
		case "text", "partial_json":
			m.saw(Answer, s.HasText())
		case "thinking":
			m.saw(Reasoning, s.HasText())
		case "stop_reason":
			m.setFinish(s.Text())
		case "usage":
			m.readUsage()
		case "error":
			m.readError()
		}
	}
}
