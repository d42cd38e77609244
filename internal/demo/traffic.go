package demo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/internal/config"
)

// Calls is how many calls Send makes.
const Calls = 4000

const (
	users             = 900
	window            = 13 * time.Second
	medianPromptBytes = 480
	// maxRunning stays within the 10,240 files that macOS lets a process open.
	maxRunning = 1500
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatRequest struct {
	Model    string    `json:"model"`
	Stream   bool      `json:"stream"`
	Messages []message `json:"messages"`
}

// Send makes the users' calls through the server, and calls done after each.
func Send(parent context.Context, file *config.Config, serverURL, token string, done func()) error {
	systemPrompts := map[string]string{
		"support-bot": "You answer questions about our product.\n" + string(file.Experiments[0].Arms[1].SystemReplace.Find),
		"code-review": "Review this change, and list what is wrong with it.",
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
	for i := 0; i < Calls && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(start.Add(window * time.Duration(i) / Calls)))
		experiment := file.Experiments[i%len(file.Experiments)].Name
		user := int(users * math.Pow(random.Float64(), 1.3)) // low numbers come back more often
		size := medianPromptBytes * math.Exp(hardness[user]+0.48*random.NormFloat64())
		question := fmt.Sprintf("Request %d:%s", i, strings.Repeat(" and", int(size)/4))
		body := chatRequest{"simulated-large", true, []message{{"system", systemPrompts[experiment]}, {"user", question}}}
		header := http.Header{
			"Content-Type":        {"application/json"},
			"Tailgate-Token":      {token},
			"Tailgate-Unit":       {"user-" + strconv.Itoa(user)},
			"Tailgate-Tags":       {"region=" + []string{"us", "eu", "us", "apac", "eu"}[user%5]},
			"Tailgate-Elapsed-Ms": {strconv.Itoa(40 + random.IntN(80))},
		}
		group.Go(func() error {
			defer done()
			return call(ctx, transport, serverURL+"/x/"+experiment+"/chat/completions", header, body)
		})
	}
	return cmp.Or(group.Wait(), parent.Err())
}

func call(ctx context.Context, transport http.RoundTripper, address string, header http.Header, body chatRequest) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusGatewayTimeout {
		return fmt.Errorf("the server answered a call with %s", response.Status)
	}
	_, _ = io.Copy(io.Discard, response.Body) // a call that times out is cut short
	return nil
}
