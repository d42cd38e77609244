package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// sdks ask model "m" the question "Q" under the instructions "S", and return the answer.
var sdks = map[string]func(s *site, stream bool) (string, error){
	"chat": askChat, "completions": askCompletions, "responses": askResponses, "anthropic": askAnthropic, "gemini": askGemini,
}

func (s *site) openAI(retries int) *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(s.url), option.WithAPIKey("key"), option.WithHTTPClient(s.client), option.WithMaxRetries(retries)))
}

type sdkStream[T any] interface {
	Next() bool
	Current() T
	Err() error
	Close() error
}

func collect[T any](stream sdkStream[T], text func(T) string) (all string, err error) {
	defer stream.Close()
	for stream.Next() {
		all += text(stream.Current())
	}
	return all, stream.Err()
}

var chatParams = openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage("S"), openai.UserMessage("Q")}}

func askChat(s *site, stream bool) (string, error) {
	api := s.openAI(0).Chat.Completions
	if stream {
		// Like many apps, this would panic on a usage chunk that it did not ask for.
		return collect(api.NewStreaming(s.tb.Context(), chatParams), func(c openai.ChatCompletionChunk) string { return c.Choices[0].Delta.Content })
	}
	whole, err := api.New(s.tb.Context(), chatParams)
	if err != nil {
		return "", err
	}
	return whole.Choices[0].Message.Content, nil
}

func askCompletions(s *site, stream bool) (string, error) {
	api, params := s.openAI(0).Completions, openai.CompletionNewParams{Model: "m", Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String("S Q")}}
	if stream {
		return collect(api.NewStreaming(s.tb.Context(), params), func(c openai.Completion) string { return c.Choices[0].Text })
	}
	whole, err := api.New(s.tb.Context(), params)
	if err != nil {
		return "", err
	}
	return whole.Choices[0].Text, nil
}

func askResponses(s *site, stream bool) (string, error) {
	api := s.openAI(0).Responses
	params := responses.ResponseNewParams{Model: "m", Instructions: openai.String("S"), Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Q")}}
	if stream {
		return collect(api.NewStreaming(s.tb.Context(), params), func(e responses.ResponseStreamEventUnion) string {
			return map[string]string{"response.output_text.delta": e.Delta}[e.Type]
		})
	}
	whole, err := api.New(s.tb.Context(), params)
	if err != nil {
		return "", err
	}
	return whole.OutputText(), nil
}

func askAnthropic(s *site, stream bool) (string, error) {
	client := anthropic.NewClient(anthropicoption.WithoutEnvironmentDefaults(),
		anthropicoption.WithBaseURL(s.url), anthropicoption.WithAPIKey("key"), anthropicoption.WithHTTPClient(s.client), anthropicoption.WithMaxRetries(0))
	params := anthropic.MessageNewParams{
		Model: "m", MaxTokens: 100, System: []anthropic.TextBlockParam{{Text: "S"}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Q"))},
	}
	if stream {
		return collect(client.Messages.NewStreaming(s.tb.Context(), params), func(e anthropic.MessageStreamEventUnion) string { return e.Delta.Text })
	}
	whole, err := client.Messages.New(s.tb.Context(), params)
	if err != nil {
		return "", err
	}
	return whole.Content[0].Text, nil
}

func askGemini(s *site, stream bool) (all string, err error) {
	ctx := s.tb.Context()
	client, err := genai.NewClient(ctx, &genai.ClientConfig{APIKey: "key", Backend: genai.BackendGeminiAPI, HTTPClient: s.client, HTTPOptions: genai.HTTPOptions{BaseURL: s.url}})
	if err != nil {
		return "", err
	}
	config := &genai.GenerateContentConfig{SystemInstruction: genai.NewContentFromText("S", "")}
	if !stream {
		whole, err := client.Models.GenerateContent(ctx, "m", genai.Text("Q"), config)
		if err != nil {
			return "", err
		}
		return whole.Text(), nil
	}
	for chunk, err := range client.Models.GenerateContentStream(ctx, "m", genai.Text("Q"), config) {
		if err != nil {
			return all, err
		}
		all += chunk.Text()
	}
	return all, nil
}

// understood returns the status and message that an SDK found in an error reply.
func understood(err error) string {
	if e, ok := errors.AsType[*openai.Error](err); ok {
		return fmt.Sprint(e.StatusCode, " ", e.Message)
	}
	if e, ok := errors.AsType[*anthropic.Error](err); ok && e.Type() != "" {
		return fmt.Sprint(e.StatusCode, " ", e.RawJSON())
	}
	if e, ok := errors.AsType[genai.APIError](err); ok {
		return fmt.Sprint(e.Code, " ", e.Message)
	}
	return ""
}

// sdkCase is one SDK, streaming or not, over one protocol.
type sdkCase struct {
	*testing.T
	sdk      func(*site, bool) (string, error)
	stream   bool
	protocol protocol
}

// ask makes one call through a new site.
func (c sdkCase) ask(settings string, provider http.Handler) (s *site, answer string, err error) {
	s = startOver(c.T, c.protocol, settings, provider)
	answer, err = c.sdk(s, c.stream)
	return s, answer, err
}

func forEachSDK(t *testing.T, test func(t sdkCase)) {
	for name, sdk := range sdks {
		for over, protocol := range protocols {
			for _, stream := range []bool{true, false} {
				t.Run(fmt.Sprint(name, " ", over, " stream=", stream), func(t *testing.T) {
					if over != "HTTP" {
						testenv.NeedTrustedTestServers(t)
					}
					test(sdkCase{t, sdk, stream, protocol})
				})
			}
		}
	}
}

func TestTheOfficialSDKsCallThroughAnArm(t *testing.T) {
	forEachSDK(t, func(t sdkCase) {
		stream := t.stream
		s, answer, err := t.ask(`"arms":[{"name":"a","model":"other","system_replace":{"find":"S","with":"T"}}]`, scripted.New(func(r scripted.Request) scripted.Reply {
			if prompt := strings.TrimSpace(r.System + " " + r.Prompt); r.Model != "other" || prompt != "T Q" || r.Stream != stream || !strings.Contains(fmt.Sprint(r.Header), "key]") {
				t.Errorf("the provider got %s %s", r.Path, r.Body)
			}
			return scripted.Reply{InputTokens: 11, CachedTokens: 8, OutputTokens: 7, ReasoningTokens: 4, TokensPerChunk: 2}
		}))
		if err != nil || answer != strings.Repeat(scripted.Word, 3) {
			t.Fatalf("answer %q, %v", answer, err)
		}
		c := s.nextCall()
		counts := [...]int64{c.InputTokens.Value, c.CachedTokens.Value, c.OutputTokens.Value, c.ReasoningTokens.Value}
		if c.Ending != arms.OK || c.Model != "m" || c.Streamed != stream || c.FirstAnswer.Known != stream || counts != [...]int64{11, 8, 7, 4} {
			t.Errorf("%+v", c)
		}
	})
}

func TestTheOfficialSDKsUnderstandARefusal(t *testing.T) {
	forEachSDK(t, func(t sdkCase) {
		_, _, err := t.ask(twoArms+`,"provider":""`, always(scripted.Reply{}))
		if got := understood(err); !strings.HasPrefix(got, "400 ") || !strings.Contains(got, "tailgate: ") || !strings.Contains(got, "names no provider") {
			t.Errorf("%T %v", err, err)
		}
	})
}

func TestTheOfficialSDKsUnderstandATimeout(t *testing.T) {
	forEachSDK(t, func(t sdkCase) {
		stream := t.stream
		settings, want := `,"timeout":"50ms"`, "504 "
		if stream {
			settings, want = `,"idle_timeout":"50ms"`, "idle_timeout of 50ms"
		}
		s, _, err := t.ask(twoArms+settings, always(scripted.Reply{Hang: true, After: 1}))
		if err == nil || !strings.Contains(understood(err)+err.Error(), want) || s.nextCall().Ending != arms.Timeout {
			t.Errorf("%T %v", err, err)
		}
	})
}

func TestTheOfficialSDKsNoticeAProvidersFaults(t *testing.T) {
	forEachSDK(t, func(t sdkCase) {
		for _, fault := range []scripted.Reply{{Status: http.StatusTooManyRequests}, {Cut: true, After: 1}, {Fail: true, After: 1}} {
			s, answer, err := t.ask(twoArms, always(fault))
			if err == nil || s.nextCall().Ending != arms.Error {
				t.Errorf("%+v gave %q and %v", fault, answer, err)
			}
		}
	})
}

func TestAnSDKsRetriesAreNumbered(t *testing.T) {
	s := start(t, twoArms, always(scripted.Reply{Status: http.StatusGatewayTimeout, Header: http.Header{"Retry-After-Ms": {"1"}}}))
	_, _ = s.openAI(2).Chat.Completions.New(t.Context(), chatParams, option.WithHeader(unitHeader, "u"))
	for attempt := range 3 {
		if c := s.nextCall(); c.Attempt != attempt || c.Arm != s.experiment.Assign("u").Name || c.Deadline != arms.ProviderDeadline {
			t.Errorf("attempt %d: %+v", attempt, c)
		}
	}
}
