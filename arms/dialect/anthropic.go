package dialect

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// Anthropic is Anthropic's Messages API, at its own address or on Vertex.
const Anthropic Dialect = "anthropic"

var anthropic = api{
	Anthropic,
	routing{
		generates: anthropicRoute,
		resembles: func(path string, header http.Header) bool {
			return strings.Contains(path, "/v1/messages") || strings.Contains(path, onVertex) || header["Anthropic-Version"] != nil
		},
		keyPaths: `messages(/count_tokens)?|(models|endpoints)/[^/]+:(rawPredict|streamRawPredict)`, keyHeader: anthropicKey,
	},
	requests{
		turns: "messages", system: "system",
		describe: func(r *Request) { r.User = string(rawjson.Text(field(r.object.Get("metadata"), "user_id"))) },
	},
	replies{
		read: func(m *Meter) { m.readAnthropicPart(true) }, count: countAnthropic, errorBody: anthropicError,
		errorEvent: func(status int, message []byte) []byte {
			return fmt.Appendf(nil, "event: error\ndata: %s\n\n", anthropicError(status, message))
		},
	},
	client{
		question: `{"messages":[{"role":"user","content":%s}],"max_tokens":1024}`, textPart: `{"type":"text","text":%s}`,
		systemPaths: []string{"system"}, ownField: "system",
		servedAt: func(baseURL string) bool { return strings.Contains(baseURL, "anthropic") },
		path:     func(string, string, bool) (string, error) { return "/v1/messages", nil },
		header:   http.Header{"Anthropic-Version": {"2023-06-01"}}, // the last that takes every sampling parameter
	},
}

const onVertex = "/publishers/anthropic/"

func anthropicRoute(r *Route, path string) bool {
	if !strings.Contains(path, onVertex) {
		return strings.HasSuffix(path, "/v1/messages") || path == "/messages"
	}
	r.findModel("/models/", ":")
	return strings.HasSuffix(path, ":streamRawPredict") || strings.HasSuffix(path, ":rawPredict") && !strings.HasSuffix(path, "/count-tokens:rawPredict")
}

func anthropicKey(from http.Header, _, host string) (name, prefix string) {
	const firstBearerVersion = "2026-10-21"
	if from.Get("Anthropic-Version") < firstBearerVersion && (from["Authorization"] == nil || host == "api.anthropic.com") {
		return "X-Api-Key", ""
	}
	return "Authorization", "Bearer "
}

func anthropicError(status int, message []byte) []byte {
	kind := errorType(status, "invalid_request_error", "api_error", map[int]string{
		http.StatusUnauthorized: "authentication_error", http.StatusForbidden: "permission_error", http.StatusNotFound: "not_found_error",
		http.StatusRequestEntityTooLarge: "request_too_large", http.StatusTooManyRequests: "rate_limit_error",
		http.StatusServiceUnavailable: "overloaded_error", http.StatusGatewayTimeout: "timeout_error",
	})
	return fmt.Appendf(nil, `{"type":"error","error":{"type":%q,"message":%s}}`, kind, message)
}

func countAnthropic(m *Meter, c *arms.Call) {
	u := m.usage.plus(m.unlisted)
	c.CachedTokens, c.CacheWriteTokens = u.cached, u.cacheWrite
	c.InputTokens, c.OutputTokens = arms.SumTokens(u.input, u.cached, u.cacheWrite), u.output
	if m.finish == "" {
		c.OutputTokens = count{} // message_start counts only the first few
	}
}

// readAnthropicPart takes an event, a message or a block. They use no name for
// two things, but for content: a message's holds its blocks, as even that of
// message_start may, and a block's holds a tool's result.
func (m *Meter) readAnthropicPart(isMessage bool) {
	s := &m.scan
	var kind, id []byte
	for name := range s.Members {
		switch string(name) {
		case "type":
			kind = s.Text()
		case "id":
			id = s.Raw()
		case "message", "content_block", "delta":
			m.readAnthropicPart(string(name) == "message")
		case "content":
			if isMessage {
				for range s.Elements {
					m.readAnthropicPart(false)
				}
			}
		case "text":
			m.readText(Text)
		case "partial_json":
			m.readText(m.tool)
		case "thinking":
			m.readText(Reasoning)
		case "stop_reason":
			m.setFinish(s.Text())
		case "usage":
			m.readUsage(&m.usage)
		case "error":
			m.readError()
		}
	}
	m.readAnthropicKind(kind, id)
}

func (m *Meter) readAnthropicKind(kind, id []byte) {
	switch {
	case string(kind) == "message_stop":
		m.step.Last = true
	case string(kind) == "tool_use": // a call with no arguments shows nowhere else
		m.tool, m.ids.call = ToolCall, hashID(id)
		m.saw(m.tool, true)
	case bytes.HasSuffix(kind, []byte("_tool_use")):
		m.tool, m.ids.providerCall = ProviderTool, hashID(id)
		m.saw(m.tool, true)
	case bytes.HasSuffix(kind, []byte("tool_result")), string(kind) == "compaction", string(kind) == "fallback":
		m.paused = true
	}
}

// readIterations takes the list of a call's sampling passes, and keeps the sum
// of those that the top-level counts leave out: compactions and an advisor's.
func (m *Meter) readIterations() {
	if m.scan.Peek() != '[' {
		return
	}
	m.unlisted = usage{}
	for range m.scan.Elements {
		var pass usage
		if kind := string(m.readUsage(&pass)); kind == "compaction" || kind == "advisor_message" {
			m.unlisted = m.unlisted.plus(pass)
		}
	}
}
