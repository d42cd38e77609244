package live

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const sendTimeout = 5 * time.Second

// Webhook posts messages as Slack's incoming webhooks take them.
type Webhook struct {
	URL       string
	PublicURL string // the server's, for a link to the report; may be empty
}

// slackText keeps a name such as <!channel> from being read as a command.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (w *Webhook) send(ctx context.Context, experiment, text string) error {
	if w.PublicURL != "" {
		text += "\n" + strings.TrimRight(w.PublicURL, "/") + "/experiments/" + experiment
	}
	body, err := json.Marshal(struct {
		Text string `json:"text"`
	}{slackText.Replace(text)})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's address is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	// Unlike a Client, this follows no redirect and leaves the address, which is a secret, out of errors.
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("send the webhook: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}
