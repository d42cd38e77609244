package dialect

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// Gemini is Google's generateContent, at its own address or on Vertex.
const Gemini Dialect = "gemini"

var gemini = api{
	Gemini,
	routing{
		generates: geminiRoute,
		resembles: func(path string, header http.Header) bool {
			return strings.Contains(path, "/v1beta") && !strings.Contains(path, "/openai/") || strings.Contains(path, "/publishers/") ||
				header["X-Goog-Api-Key"] != nil || header["X-Goog-Api-Client"] != nil
		},
		keyPaths:  `(models|tunedModels|endpoints)/[^/]+:(generateContent|streamGenerateContent|countTokens|computeTokens|embedContent|batchEmbedContents|predict)`,
		keyHeader: func(http.Header, string, string) (string, string) { return "X-Goog-Api-Key", "" },
	},
	requests{
		turns: "contents", system: "systemInstruction", proto: true, pathOnly: true, refuses: fixedByCache,
		describe:    func(r *Request) { r.User = "" },
		systemValue: func(text []byte) []byte { return fmt.Appendf(nil, `{"parts":[{"text":%s}]}`, text) },
	},
	replies{read: (*Meter).readGemini, count: countGemini, errorBody: geminiError},
	client{
		question: `{"contents":[{"role":"user","parts":[{"text":%s}]}]}`, textPart: `{"text":%s}`, ownField: "contents", path: geminiPath,
		systemPaths: []string{"systemInstruction.parts", "system_instruction.parts"},
		servedAt: func(baseURL string) bool {
			return strings.TrimSuffix(baseURL, "/") == arms.BuiltInProviders()["gemini"].URL
		},
	},
}

func geminiRoute(r *Route, path string) bool {
	r.findModel("/models/", ":")
	r.stream = strings.HasSuffix(path, ":streamGenerateContent")
	return r.stream || strings.HasSuffix(path, ":generateContent")
}

func geminiPath(_, model string, stream bool) (string, error) {
	if model == "" {
		return "", errors.New("neither the prompt nor the arm names a model: give --model")
	}
	path := "/v1beta/models/" + url.PathEscape(strings.TrimPrefix(model, "models/"))
	if stream {
		return path + ":streamGenerateContent?alt=sse", nil
	}
	return path + ":generateContent", nil
}

// fixedByCache knows that cached content belongs to one model at one provider,
// and that Gemini refuses a system prompt or tools beside it.
func fixedByCache(r *Request, arm *arms.Arm) bool {
	if r.text("cachedContent") == "" {
		return false
	}
	params := rawjson.Object{Proto: true}
	for name, value := range arm.Params {
		params.Set(name, value)
	}
	sets := func(name string) bool { return !rawjson.IsNull(params.Get(name)) }
	if params.Get("cachedContent") != nil { // the arm brings a cache of its own, or does without
		return false
	}
	return editsPrompt(arm) || sets("systemInstruction") || sets("tools") || sets("toolConfig") ||
		arm.Provider != "" || arm.Model != "" && strings.TrimPrefix(arm.Model, "models/") != r.Model
}

func geminiError(status int, message []byte) []byte {
	kind := errorType(status, "INVALID_ARGUMENT", "INTERNAL", map[int]string{
		http.StatusUnauthorized: "UNAUTHENTICATED", http.StatusForbidden: "PERMISSION_DENIED", http.StatusNotFound: "NOT_FOUND",
		http.StatusTooManyRequests: "RESOURCE_EXHAUSTED", http.StatusBadGateway: "UNAVAILABLE",
		http.StatusServiceUnavailable: "UNAVAILABLE", http.StatusGatewayTimeout: "DEADLINE_EXCEEDED",
	})
	return fmt.Appendf(nil, `{"error":{"code":%d,"message":%s,"status":%q}}`, status, message, kind)
}

func countGemini(m *Meter, c *arms.Call) {
	c.InputTokens, c.OutputTokens = arms.SumTokens(m.usage.input, m.usage.toolInput), arms.SumTokens(m.usage.output, m.usage.reasoning)
}

// readGemini takes a chunk or a whole reply, which have one shape.
func (m *Meter) readGemini() {
	s := &m.scan
	for name := range s.Members {
		switch string(name) {
		case "candidates":
			for range s.Elements {
				m.readChoice("finishReason", (*Meter).readCandidateField)
			}
		case "usageMetadata":
			m.readUsage(&m.usage)
		case "promptFeedback":
			m.setFinish(m.readField("blockReason"))
		case "error":
			m.readError()
		}
	}
}

func (m *Meter) readCandidateField(name []byte) {
	switch string(name) {
	case "content":
		for name := range m.scan.Members {
			m.readCandidateField(name)
		}
	case "parts":
		for range m.scan.Elements {
			m.readPart()
		}
	}
}

func (m *Meter) readPart() {
	s := &m.scan
	var text []byte
	kind, hasMedia := Text, false
	for name := range s.Members {
		switch string(name) {
		case "text":
			text = s.Raw()
		case "inlineData":
			hasMedia = s.Present()
		case "functionCall":
			m.saw(ToolCall, s.Present())
		case "executableCode", "toolCall":
			m.saw(ProviderTool, s.Present())
		case "codeExecutionResult", "toolResponse":
			m.paused = m.paused || s.Present()
		case "thought":
			if s.True() {
				kind = Reasoning
			}
		}
	}
	m.saw(kind, hasMedia)
	m.sawText(kind, text)
}
