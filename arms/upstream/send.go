package upstream

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// send returns the provider's reply to the call, and lets go of the body.
func (c *Call) send(ctx context.Context) (*http.Response, error) {
	defer func() { c.body.release() }()
	reply, err := c.provider.transport.send(ctx, &c.request)
	if err != nil || c.undoUsage == nil {
		return reply, err
	}
	if !c.mayRejectUsage(reply) {
		c.learn(reply, true)
		return reply, nil
	}
	// Nothing was generated, and the fault may be Tailgate's own addition. The
	// caller gets the provider's answer to the request without it.
	reply.Body.Close()
	if err := c.withdrawUsage(); err != nil {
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
// refused. Not every server says so, and only a model that has taken the option
// before is believed when it does not.
func (c *Call) mayRejectUsage(reply *http.Response) bool {
	if reply.StatusCode != http.StatusBadRequest && reply.StatusCode != http.StatusUnprocessableEntity {
		return false
	}
	if takes, _ := c.client.takesUsage.Get(c.modelKey()); !takes {
		return true
	}
	start, _ := io.ReadAll(io.LimitReader(reply.Body, smallest)) // an error shows again on the next read
	reply.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), reply.Body), reply.Body}
	return bytes.Contains(start, []byte("stream_options")) || bytes.Contains(start, []byte("include_usage"))
}

func (c *Call) withdrawUsage() error {
	edit, err := dialect.WithoutUsage(c.body.buffer.Bytes, c.undoUsage)
	if err != nil {
		return err
	}
	buffer, err := c.client.Memory.Borrow(edit.Size())
	if err != nil {
		return err
	}
	buffer.Bytes = edit.AppendBody(buffer.Bytes)
	c.body.release()
	c.body, c.hidesUsage = newPayload(buffer), false
	return nil
}
