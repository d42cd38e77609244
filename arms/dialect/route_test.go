package dialect

import (
	"strings"
	"testing"
)

func routeOf(request string) Route {
	method, path, _ := strings.Cut(request, " ")
	return Recognise(method, path)
}

const vertex = "/v1beta1/projects/p/locations/l/publishers"

func TestPathsTellTheDialectAndWhatAServerKeyMayOpen(t *testing.T) {
	for _, c := range []struct {
		request         string
		dialect         Dialect
		generation, key bool
	}{
		{"POST /v1/chat/completions", Chat, true, true},
		{"POST /chat/completions/", Chat, true, true},
		{"POST /openai/v1/chat/completions", Chat, true, true},
		{"POST /v1beta/openai/chat/completions", Chat, true, true},
		{"POST /openai/deployments/d/chat/completions", Chat, true, true},
		{"POST /v1/completions", Completions, true, true},
		{"POST /api/v1/responses", Responses, true, true},
		{"POST /v1/messages", Anthropic, true, true},
		{"POST /messages", Anthropic, true, true},
		{"POST " + vertex + "/anthropic/models/claude@1:streamRawPredict", Anthropic, true, true},
		{"POST /v1beta/models/g:generateContent", Gemini, true, true},
		{"POST " + vertex + "/google/models/g:streamGenerateContent", Gemini, true, true},

		{"POST /v1/embeddings", Chat, false, true},
		{"POST /v1/responses/input_tokens", Chat, false, true},
		{"POST /v1/messages/count_tokens", Anthropic, false, true},
		{"POST " + vertex + "/anthropic/models/count-tokens:rawPredict", Anthropic, false, true},
		{"POST /v1beta/models/g:countTokens", Gemini, false, true},
		{"GET /v1/models", Chat, false, true},
		{"GET /v1/models/org%2Fname", Chat, false, true},

		{"GET /v1/chat/completions", Chat, false, false},
		{"GET /v1/responses/resp_1", Chat, false, false},
		{"DELETE /v1/models/ft", Chat, false, false},
		{"POST /v1/files", Chat, false, false},
		{"POST /v1/threads/t/messages", Chat, false, false},
		{"POST /v1/messages/batches", Anthropic, false, false},
		{"GET /v1/files/models", Chat, false, false},
		{"POST /v1/files;/chat/completions", Chat, true, false},
	} {
		route := routeOf(c.request)
		if route.Dialect != c.dialect || route.Generation != c.generation || route.MayUseServerKey() != c.key {
			t.Errorf("%s: %s, generation %t, server key %t", c.request, route.Dialect, route.Generation, route.MayUseServerKey())
		}
	}
}
