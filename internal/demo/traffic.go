package demo

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/internal/config"
)

// Turns is how many answers the users ask for.
const Turns = questions + questions/agentEvery

const (
	questions         = 4000
	agentEvery        = 3 // one question in so many goes to the agent too
	agentPrompt       = "Look up what you need, and tell the customer where their order is."
	toolTime          = 60 * time.Millisecond
	users             = 900
	window            = 13 * time.Second
	medianPromptBytes = 480
	// maxRunning stays within the 10,240 files that macOS lets a process open.
	maxRunning = 1500
)

type message struct {
	Role       string            `json:"role"`
	Content    string            `json:"content"`
	ToolCalls  []json.RawMessage `json:"tool_calls,omitempty"`
	ToolCallID string            `json:"tool_call_id,omitempty"`
}

type chatRequest struct {
	Model    string    `json:"model"`
	Stream   bool      `json:"stream"`
	Messages []message `json:"messages"`
}

// Send makes the users' calls through the server, and calls done after each turn.
func Send(parent context.Context, file *config.Config, serverURL, token string, done func()) error {
	systemPrompts := map[string]string{
		"support-bot": "You answer questions about our product.\n" + string(file.Experiments[0].Arms[1].SystemReplace.Find),
		"code-review": "Review this change, and list what is wrong with it.",
		"order-agent": agentPrompt,
	}
	transport := &http.Transport{MaxIdleConnsPerHost: maxRunning}
	defer transport.CloseIdleConnections()
	random := rand.New(rand.NewPCG(1, 2))
	// Some users ask harder questions than others, time after time.
	hardness := make([]float64, users)
	for i := range hardness {
		hardness[i] = 0.25 * random.NormFloat64()
	}
	group, ctx := errgroup.WithContext(parent)
	group.SetLimit(maxRunning)
	start := time.Now()
	for i := 0; i < questions && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(start.Add(window * time.Duration(i) / questions)))
		user := int(users * math.Pow(random.Float64(), 1.3)) // low numbers come back more often
		size := medianPromptBytes * math.Exp(hardness[user]+0.48*random.NormFloat64())
		question := fmt.Sprintf("Request %d:%s", i, strings.Repeat(" and", int(size)/4))
		header := http.Header{
			"Content-Type":        {"application/json"},
			"Tailgate-Token":      {token},
			"Tailgate-Unit":       {"user-" + strconv.Itoa(user)},
			"Tailgate-Tags":       {"region=" + []string{"us", "eu", "us", "apac", "eu"}[user%5]},
			"Tailgate-Elapsed-Ms": {strconv.Itoa(40 + random.IntN(80))},
		}
		ask := func(experiment string) {
			body := chatRequest{"simulated-large", true, []message{{Role: "system", Content: systemPrompts[experiment]}, {Role: "user", Content: question}}}
			group.Go(func() error {
				defer done()
				return turn(ctx, transport, serverURL+"/x/"+experiment+"/chat/completions", header, body)
			})
		}
		if ask(file.Experiments[i%2].Name); i%agentEvery == 0 {
			ask("order-agent")
		}
	}
	return cmp.Or(group.Wait(), parent.Err())
}

// turn calls the model, and runs its tools, until it answers.
func turn(ctx context.Context, transport http.RoundTripper, address string, header http.Header, body chatRequest) error {
	for {
		toolCalls, err := call(ctx, transport, address, header, body)
		if err != nil || len(toolCalls) == 0 {
			return err
		}
		time.Sleep(toolTime)
		body.Messages = append(body.Messages, message{Role: "assistant", ToolCalls: toolCalls})
		for _, c := range toolCalls {
			body.Messages = append(body.Messages, message{Role: "tool", Content: "Found it.", ToolCallID: gjson.GetBytes(c, "id").Str})
		}
	}
}

func call(ctx context.Context, transport http.RoundTripper, address string, header http.Header, body chatRequest) (toolCalls []json.RawMessage, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusGatewayTimeout {
		return nil, fmt.Errorf("the server answered a call with %s", response.Status)
	}
	for lines := bufio.NewScanner(response.Body); lines.Scan(); { // a call that times out is cut short
		if c := gjson.GetBytes(lines.Bytes(), "choices.0.delta.tool_calls.0"); c.Exists() {
			toolCalls = append(toolCalls, json.RawMessage(c.Raw))
		}
	}
	return toolCalls, nil
}
