package dialect

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// Chat is OpenAI's Chat Completions, which Azure and most other servers speak too.
const Chat Dialect = "chat"

var chat = api{
	Chat,
	routing{generates: openAIRoute("/chat/completions"), keyPaths: `chat/completions|embeddings`, keyHeader: openAIKey},
	requests{turns: "messages", usageOnRequest: true, addSystem: addSystemMessage},
	replies{read: (*Meter).readChat, count: countOpenAI, wholeReasoning: true, errorBody: openAIError},
	client{
		question: `{"messages":[{"role":"user","content":%s}]}`, textPart: `{"type":"text","text":%s}`,
		path: openAIPath("/chat/completions"),
	},
}

func openAIRoute(suffix string) func(*Route, string) bool {
	return func(r *Route, path string) bool {
		r.findModel("/deployments/", "/")
		return strings.HasSuffix(path, suffix)
	}
}

func openAIPath(suffix string) func(string, string, bool) (string, error) {
	return func(baseURL, _ string, _ bool) (string, error) {
		if base, err := url.Parse(baseURL); err == nil && strings.Trim(base.Path, "/") == "" {
			return "/v1" + suffix, nil
		}
		return suffix, nil
	}
}

func openAIKey(_ http.Header, path, host string) (name, prefix string) {
	if strings.HasSuffix(host, ".azure.com") || strings.Contains(path, "/deployments/") {
		return "Api-Key", ""
	}
	return "Authorization", "Bearer "
}

func openAIError(status int, message []byte) []byte {
	return fmt.Appendf(nil, `{"error":{"message":%s,"type":%q,"param":null,"code":null}}`, message, openAIErrorType(status))
}

func openAIErrorType(status int) string {
	return errorType(status, "invalid_request_error", "server_error", map[int]string{
		http.StatusUnauthorized: "authentication_error", http.StatusForbidden: "permission_error",
		http.StatusTooManyRequests: "rate_limit_error", http.StatusGatewayTimeout: "timeout_error",
	})
}

// countOpenAI mends the output of xAI, whose total shows that it counts reasoning apart.
func countOpenAI(m *Meter, c *arms.Call) {
	if u := &m.usage; u.total.Known && u.total == arms.SumTokens(u.input, u.output, u.reasoning) {
		c.OutputTokens = arms.SumTokens(u.output, u.reasoning)
	}
}

func addSystemMessage(e *Edit, text string) {
	messages := e.object.Span("messages")
	if rest, isList := bytes.CutPrefix(messages.In(e.request.body), []byte("[")); isList {
		message := fmt.Appendf(nil, `{"role":"system","content":%s}`, rawjson.Quote(text))
		if bytes.TrimSpace(rest)[0] != ']' {
			message = append(message, ',')
		}
		e.insert(messages.Start+1, message)
	}
}

// readChat takes a chunk or a whole reply of Chat Completions or Completions.
func (m *Meter) readChat() {
	s := &m.scan
	hasUsage, hasChoice := false, false
	for name := range s.Members {
		switch string(name) {
		case "choices":
			for range s.Elements {
				hasChoice = true
				m.readChoice("finish_reason", (*Meter).readChoiceField)
			}
		case "usage":
			hasUsage = s.Peek() == '{'
			m.readUsage(&m.usage)
		case "x_groq", "timings":
			m.readExtension()
		case "error":
			m.readError()
		}
	}
	m.step.UsageOnly = hasUsage && !hasChoice && !m.failed
}

func (m *Meter) readChoiceField(name []byte) {
	switch string(name) {
	case "delta", "message":
		m.readMessage()
	case "text":
		m.readText(Text)
	case "error":
		m.readError()
	}
}

func (m *Meter) readMessage() {
	s := &m.scan
	for name := range s.Members {
		switch string(name) {
		case "content", "refusal":
			m.readContent(Text)
		case "reasoning", "reasoning_content", "reasoning_details":
			m.readContent(Reasoning)
		case "tool_calls", "function_call":
			for range s.Each {
				m.readToolCall()
			}
		case "executed_tools": // Groq
			for range s.Elements {
				m.saw(ProviderTool, true)
				m.paused = m.paused || len(m.readField("output")) > 0
			}
		case "audio", "images":
			for range s.Each {
				m.saw(Text, s.Present())
			}
		}
	}
}

// readContent takes a string or, from Mistral and OpenRouter, a list of parts.
func (m *Meter) readContent(kind Token) {
	s := &m.scan
	if s.Peek() != '[' {
		m.readText(kind)
		return
	}
	for range s.Elements {
		for name := range s.Members {
			switch string(name) {
			case "text", "summary", "refusal":
				m.readText(kind)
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
		case "id": // only in a call's first chunk
			if id := m.scan.Raw(); len(rawjson.Text(id)) > 0 {
				m.ids.call = hashID(id)
			}
		case "name", "arguments", "input":
			m.readText(ToolCall)
		}
	}
}

// readExtension takes what Groq and llama.cpp add to a chunk.
func (m *Meter) readExtension() {
	for name := range m.scan.Members {
		switch string(name) {
		case "usage":
			m.readUsage(&m.usage)
		case "cache_n":
			m.readCount(&m.usage.cached)
		case "error":
			m.readError()
		}
	}
}
