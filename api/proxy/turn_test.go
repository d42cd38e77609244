package proxy

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
)

// twoRounds asks for two tools, says something and asks for a third, and then answers.
func twoRounds(r scripted.Request) scripted.Reply {
	search := scripted.ToolCall{Name: "search", Arguments: `{"for":"x"}`}
	switch r.Results {
	case 0:
		return scripted.Reply{ToolCalls: []scripted.ToolCall{search, {Name: "clock"}}}
	case 2:
		return scripted.Reply{ToolCalls: []scripted.ToolCall{search}, OutputTokens: 2}
	}
	return scripted.Reply{}
}

// agents run an SDK's tool loop until the model answers.
var agents = map[string]func(s *site, stream bool) error{
	"chat": chatAgent, "responses": responsesAgent, "anthropic": anthropicAgent, "gemini": geminiAgent,
}

func chatAgent(s *site, stream bool) (err error) {
	api, params := s.openAI(0).Chat.Completions, chatParams
	for {
		var whole openai.ChatCompletionAccumulator
		reply := &whole.ChatCompletion
		if stream {
			_, err = collect(api.NewStreaming(s.tb.Context(), params), func(c openai.ChatCompletionChunk) string { whole.AddChunk(c); return "" })
		} else {
			reply, err = api.New(s.tb.Context(), params)
		}
		if err != nil || len(reply.Choices[0].Message.ToolCalls) == 0 {
			return err
		}
		params.Messages = append(slices.Clip(params.Messages), reply.Choices[0].Message.ToParam())
		for _, call := range reply.Choices[0].Message.ToolCalls {
			params.Messages = append(params.Messages, openai.ToolMessage("R", call.ID))
		}
	}
}

func responsesAgent(s *site, stream bool) (err error) {
	api := s.openAI(0).Responses
	params := responses.ResponseNewParams{Model: "m", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Q")}}
	for {
		var reply *responses.Response
		if stream {
			_, err = collect(api.NewStreaming(s.tb.Context(), params), func(e responses.ResponseStreamEventUnion) string { reply = &e.Response; return "" })
		} else {
			reply, err = api.New(s.tb.Context(), params)
		}
		if err != nil {
			return err
		}
		var results responses.ResponseInputParam
		for _, item := range slices.Backward(reply.Output) {
			if item.Type == "function_call" {
				result := responses.ResponseInputItemParamOfFunctionCallOutput("R")
				result.OfFunctionCallOutput.CallID = openai.String(item.CallID)
				results = append(results, result)
			}
		}
		if results == nil {
			return nil
		}
		params.PreviousResponseID, params.Input = openai.String(reply.ID), responses.ResponseNewParamsInputUnion{OfInputItemList: results}
	}
}

func anthropicAgent(s *site, stream bool) (err error) {
	client := anthropic.NewClient(anthropicoption.WithoutEnvironmentDefaults(),
		anthropicoption.WithBaseURL(s.url), anthropicoption.WithAPIKey("key"), anthropicoption.WithHTTPClient(s.client))
	params := anthropic.MessageNewParams{Model: "m", MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Q"))}}
	for {
		reply := new(anthropic.Message)
		if stream {
			_, err = collect(client.Messages.NewStreaming(s.tb.Context(), params), func(e anthropic.MessageStreamEventUnion) string { _ = reply.Accumulate(e); return "" })
		} else {
			reply, err = client.Messages.New(s.tb.Context(), params)
		}
		if err != nil || reply.StopReason != anthropic.StopReasonToolUse {
			return err
		}
		var results []anthropic.ContentBlockParamUnion
		for _, block := range reply.Content {
			if block.Type == "tool_use" {
				results = append(results, anthropic.NewToolResultBlock(block.ID, "R", false))
			}
		}
		params.Messages = append(params.Messages, reply.ToParam(), anthropic.NewUserMessage(results...))
	}
}

func geminiAgent(s *site, stream bool) error {
	ctx := s.tb.Context()
	client, err := genai.NewClient(ctx, &genai.ClientConfig{APIKey: "key", Backend: genai.BackendGeminiAPI, HTTPClient: s.client, HTTPOptions: genai.HTTPOptions{BaseURL: s.url}})
	if err != nil {
		return err
	}
	for history := genai.Text("Q"); ; {
		replies := client.Models.GenerateContentStream(ctx, "m", history, nil)
		if !stream {
			replies = func(yield func(*genai.GenerateContentResponse, error) bool) {
				yield(client.Models.GenerateContent(ctx, "m", history, nil))
			}
		}
		var results []*genai.Part
		for reply, err := range replies {
			if err != nil {
				return err
			}
			history = append(history, reply.Candidates[0].Content)
			for _, call := range reply.FunctionCalls() {
				results = append(results, genai.NewPartFromFunctionResponse(call.Name, nil))
			}
		}
		if results == nil {
			return nil
		}
		history = append(history, genai.NewContentFromParts(results, genai.RoleUser))
	}
}

func TestEverySDKsToolRoundsAreLinkedAndStayInOneArmWithoutAUnit(t *testing.T) {
	for name, agent := range agents {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " stream=", stream), func(t *testing.T) {
				s, served := start(t, twoArms, scripted.New(twoRounds)), map[string]bool{}
				for range 30 {
					if err := agent(s, stream); err != nil {
						t.Fatal(err)
					}
					var last arms.Call
					for step, flags := range []arms.Flags{arms.AskedTool | arms.NoText, arms.AskedTool, 0} {
						c := s.nextCall()
						if step == 0 && (c.Links.Follows != 0 || c.RequestBytes.Value == 0) ||
							step > 0 && (c.Links.Follows == 0 || !slices.Contains(last.Links.Asks[:], c.Links.Follows) || c.Arm != last.Arm) {
							t.Fatalf("call %d is %+v, after %+v", step, c, last)
						}
						if c.Flags != flags {
							t.Fatalf("call %d has flags %b, want %b", step, c.Flags, flags)
						}
						last, served[c.Arm] = c, true
					}
				}
				if len(served) != 2 {
					t.Errorf("every turn went to %v", served)
				}
			})
		}
	}
}

func TestARetryOrATurnsIDKeepsItsArmWithoutAUnit(t *testing.T) {
	var calls atomic.Int64
	s := start(t, twoArms, scripted.New(func(scripted.Request) scripted.Reply {
		return scripted.Reply{Status: []int{http.StatusOK, http.StatusTooManyRequests}[calls.Add(1)%2]}
	}))
	for _, headers := range []func(turn, call int) string{
		func(_, call int) string { return fmt.Sprint("X-Stainless-Retry-Count: ", call) },
		func(turn, _ int) string { return fmt.Sprint("Tailgate-Turn: t", turn) },
	} {
		served := map[string]bool{}
		for turn := range 30 {
			s.chat(wholeBody, headers(turn, 0))
			s.chat(wholeBody, headers(turn, 1))
			first, second := s.nextCall(), s.nextCall()
			if served[first.Arm] = true; first.Arm != second.Arm || first.Links.Repeats != second.Links.Repeats || first.Turn != second.Turn {
				t.Fatalf("%+v came after %+v", second, first)
			}
		}
		if len(served) != 2 {
			t.Errorf("every turn went to %v", served)
		}
	}
}
