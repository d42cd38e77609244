package upstream

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/sse"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

// Chat and Completions streams give token counts only when asked. This file asks
// on the caller's behalf, so that the caller gets what it would have got anyway.

var unrelatedToOptions = []int{
	http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusRequestTimeout,
	http.StatusRequestEntityTooLarge, http.StatusTooManyRequests,
}

// send returns the provider's reply to the call, and lets go of the body.
func (c *Call) send(ctx context.Context) (*http.Response, error) {
	defer func() { c.body.release() }()
	if c.undoUsage != nil {
		takes, _ := c.client.takesUsage.Get(c.modelKey())
		c.body.awaitsReply = !takes
	}
	reply, err := c.provider.transport.send(ctx, &c.request)
	if err != nil || c.undoUsage == nil {
		return reply, err
	}
	if !c.mayRejectUsage(reply) {
		c.learn(reply, true)
		return reply, nil
	}
	sent := c.body.reader()
	if sent == nil { // a model that took the option has refused it, and late: the next call is ready for that
		c.client.takesUsage.Remove(c.modelKey())
		return reply, nil
	}
	// Nothing was generated, and the fault may be Tailgate's own addition. The
	// caller gets the provider's answer to the request without it.
	reply.Body.Close()
	err = c.withdrawUsage(sent.unread)
	if sent.finish(); err != nil {
		return nil, err
	}
	if reply, err = c.provider.transport.send(ctx, &c.request); err == nil {
		c.learn(reply, false)
	}
	return reply, err
}

func (c *Call) modelKey() modelKey { return modelKey{c.provider.name, c.model} }

func (c *Call) mayAskForUsage() bool {
	if allowed := c.provider.StreamUsage; allowed != nil && !*allowed {
		return false
	}
	takes, known := c.client.takesUsage.Get(c.modelKey())
	return takes || !known
}

func (c *Call) learn(reply *http.Response, takesUsage bool) {
	if reply.StatusCode == http.StatusOK {
		c.client.takesUsage.Add(c.modelKey(), takesUsage)
	}
}

// mayRejectUsage reports whether stream_options could be why the provider
// refused. Not every server says so, or with the same status, and only a model
// that has taken the option before is believed when it does not. A failure of the
// server's own may come after work was done, so that must name the option.
func (c *Call) mayRejectUsage(reply *http.Response) bool {
	status := reply.StatusCode
	if status < http.StatusBadRequest || slices.Contains(unrelatedToOptions, status) {
		return false
	}
	if takes, _ := c.client.takesUsage.Get(c.modelKey()); !takes && status < http.StatusInternalServerError {
		return true
	}
	start, _ := io.ReadAll(io.LimitReader(reply.Body, budget.Smallest)) // an error shows again on the next read
	reply.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), reply.Body), reply.Body}
	return bytes.Contains(start, []byte("stream_options")) || bytes.Contains(start, []byte("include_usage"))
}

func (c *Call) withdrawUsage(body []byte) error {
	edit, err := dialect.WithoutUsage(body, c.undoUsage)
	if err != nil {
		return err
	}
	buffer, err := c.memory.Borrow(edit.Size())
	if err != nil {
		return err
	}
	buffer.Bytes = edit.AppendBody(buffer.Bytes)
	c.body.release()
	c.body, c.hidesUsage = newPayload(buffer), false
	return nil
}

// everyChunk names the members that say nothing new in a stream's last chunk.
var everyChunk = []string{"id", "object", "created", "model", "provider", "system_fingerprint", "service_tier", "obfuscation", "choices", "usage"}

// withoutUsage returns what the caller is to see of the chunk that was added for
// usage. That is nothing, unless the server has moved more into it, as llama.cpp
// does its timings. The chunk then gets an empty choice, since apps that did not
// ask for usage read the first choice of every chunk.
func withoutUsage(block []byte) []byte {
	chunk := sse.Parse(block).Data
	for name, value := range gjson.ParseBytes(chunk).ForEach {
		if value.Type != gjson.Null && !slices.Contains(everyChunk, name.Str) {
			// Neither edit can fail: the paths are fixed, and the meter has checked the JSON.
			chunk, _ = sjson.DeleteBytes(chunk, "usage")
			chunk, _ = sjson.SetRawBytes(chunk, "choices", []byte(`[{"index":0,"delta":{},"text":"","finish_reason":null}]`))
			return slices.Concat([]byte("data: "), bytes.ReplaceAll(chunk, []byte("\n"), nil), []byte("\n\n"))
		}
	}
	return nil
}
