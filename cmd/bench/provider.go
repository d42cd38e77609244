package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tailgate-ab/tailgate/internal/scripted"
)

// rewritten counts the calls that reached the provider with the second arm's prompt.
var rewritten atomic.Int64

// answer is what a request asks the provider for, in place of a model's name.
type answer struct{ ttftMs, gapMs, tokens int }

const answerName = "ttft%d-gap%d-tokens%d"

// startProvider serves TLS and HTTP/2, as hosted providers do.
func (b *bench) startProvider() error {
	routes := http.NewServeMux()
	routes.HandleFunc(floodPath, flood)
	routes.Handle("/", scripted.New(func(request scripted.Request) scripted.Reply {
		if reply, faulty := faults[request.Model]; faulty {
			return reply
		}
		var a answer
		_, _ = fmt.Sscanf(request.Model, answerName, &a.ttftMs, &a.gapMs, &a.tokens) // the client wrote it
		if strings.Contains(request.System, replacement) {
			rewritten.Add(1)
		}
		return scripted.Reply{
			TTFT: time.Duration(a.ttftMs) * time.Millisecond, Gap: time.Duration(a.gapMs) * time.Millisecond,
			OutputTokens: a.tokens,
		}
	}))
	b.provider = httptest.NewUnstartedServer(routes)
	b.provider.EnableHTTP2 = true
	b.provider.Config.ErrorLog = log.New(io.Discard, "", 0) // a proxy drops the spare connections of a burst
	b.provider.StartTLS()
	roots := filepath.Join(b.dir, "roots.pem")
	b.env = []string{"SSL_CERT_FILE=" + roots}
	return os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.provider.Certificate().Raw}), 0o600)
}

// dialect is how to ask for an answer, and the text that shows that it is whole.
type dialect struct{ name, path, body, end string }

const (
	chatPath     = "/v1/chat/completions"
	chatMessages = `"model":"MODEL","messages":[{"role":"system","content":"SYSTEM"},{"role":"user","content":"PROMPT"}]`
)

var (
	blockingChat = dialect{"OpenAI Chat, not streamed", chatPath, `{` + chatMessages + `}`, `"total_tokens"`}
	streamedChat = dialect{"OpenAI Chat", chatPath, `{` + chatMessages + `,"stream":true,"stream_options":{"include_usage":true}}`, "[DONE]"}
	dialects     = []dialect{
		blockingChat, streamedChat,
		{"OpenAI Responses", "/v1/responses", `{"model":"MODEL","instructions":"SYSTEM","input":"PROMPT","stream":true}`, "response.completed"},
		{"Anthropic", "/v1/messages", `{"model":"MODEL","max_tokens":9999,"system":"SYSTEM","messages":[{"role":"user","content":"PROMPT"}],"stream":true}`, "message_stop"},
		{
			"Gemini", "/v1beta/models/MODEL:streamGenerateContent?alt=sse",
			`{"systemInstruction":{"parts":[{"text":"SYSTEM"}]},"contents":[{"role":"user","parts":[{"text":"PROMPT"}]}]}`, `"STOP"`,
		},
	}
)

func (d dialect) request(a answer, promptBytes int) (path string, body []byte) {
	const line = `Summarize the \"quarterly\" report below in plain words.\n`
	fill := strings.NewReplacer(
		"MODEL", fmt.Sprintf(answerName, a.ttftMs, a.gapMs, a.tokens),
		"SYSTEM", "You answer questions about our product. "+passage,
		"PROMPT", strings.Repeat(line, promptBytes/len(line)+1),
	)
	return fill.Replace(d.path), []byte(fill.Replace(d.body))
}
