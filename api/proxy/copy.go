package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

// sendCopies sends the request to the other arms of each shadow that counts it.
// Where it cannot, it marks the user's own record, so that no half of a pair is compared.
func (r *proxyRequest) sendCopies(request *dialect.Request, from upstream.Caller) {
	var (
		shadows = r.proxy.config.Shadows
		each    = upstream.CopyMemory(request)
		body    []byte
		ctx     context.Context
	)
	for i := range r.entries {
		own := &r.entries[i]
		e := own.Experiment
		if !e.Shadow || !own.counted || own.preview || own.Flags&arms.Unchangeable != 0 {
			continue
		}
		memory := r.proxy.config.Memory.Claim(r.request.Context(), budget.Copies, r.app.Name)
		state, err := shadows.reserve(e, request.Size(), func() error {
			if err := r.checkCopies(e, request); err != nil {
				return err
			}
			return memory.Take((len(e.Arms) - 1) * each)
		})
		switch {
		case errors.Is(err, errAtLimit):
			own.counted = false
		case errors.Is(err, errNoRoom), errors.Is(err, budget.ErrBusy):
			own.Flags |= arms.Unchangeable | arms.CopySkipped
		case err != nil:
			own.Flags |= arms.Unchangeable | arms.CopyUnsafe
			state.warnings.Do(func() { r.proxy.config.Log.Warn("a call was not copied", "experiment", e.Name, "reason", err.Error()) })
		}
		if err != nil {
			memory.Close()
			continue
		}
		if body == nil {
			body = bytes.Clone(request.Body())
			ctx, r.cutCopies = context.WithCancelCause(context.Background())
		}
		for a := 1; a < len(e.Arms); a++ {
			c := &copyCall{recording: r.recording, app: r.app, choices: r.choicesWith(e, &e.Arms[a]), shadow: state}
			c.labels.id = fmt.Sprintf("%s-%d", r.labels.id, a)
			c.entries = []entry{{Choice: arms.Choice{Experiment: e, Arm: &e.Arms[a], Flags: arms.Copy}, counted: true}}
			route, from := request.Route, upstream.Caller{Header: from.Header, Query: from.Query, Memory: memory}
			shadows.copies.Go(func() {
				defer shadows.release(state, len(body))
				defer memory.Give(each)
				c.send(ctx, route, body, from)
			})
		}
	}
}

// userEnded ends the copies of a call whose user has hung up. After any other ending they run on.
func (r *proxyRequest) userEnded(c *arms.Call) {
	if r.cutCopies != nil && c.Ending == arms.Abandoned {
		r.cutCopies(nil)
	}
}

// choicesWith returns the user's arms, but for one experiment's.
func (r *proxyRequest) choicesWith(e *arms.Experiment, arm *arms.Arm) []arms.Choice {
	choices := r.choices()
	for i := range choices {
		if choices[i].Experiment == e {
			choices[i] = arms.Choice{Experiment: e, Arm: arm}
		}
	}
	return choices
}

func (r *proxyRequest) checkCopies(e *arms.Experiment, request *dialect.Request) error {
	for a := 1; a < len(e.Arms); a++ {
		var changes []*arms.Arm
		for _, choice := range r.choicesWith(e, &e.Arms[a]) {
			changes = append(changes, choice.Arm)
		}
		if err := request.CheckCopy(changes); err != nil {
			return err
		}
	}
	return nil
}

// copyCall is a copy, and the listener that throws its reply away.
type copyCall struct {
	recording
	app     *arms.App
	choices []arms.Choice
	shadow  *shadow
	pace    func(bytes int) error
	read    int
}

func (c *copyCall) send(user context.Context, route dialect.Route, body []byte, from upstream.Caller) {
	own := &c.entries[0]
	defer func() { // as net/http does for a request, since a panic here would end every user's call
		if cause := recover(); cause != nil {
			c.proxy.config.Log.Error("a copy panicked", "experiment", own.Experiment.Name, "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	request, _ := dialect.Parse(route, body) // as it did for the user's call
	call, err := c.proxy.config.Shadows.client.PrepareCopy(c.app, c.choices, request, from)
	if err != nil {
		c.shadow.warnings.Do(func() {
			c.proxy.config.Log.Warn("a copy failed", "experiment", own.Experiment.Name, "reason", err.Error())
		})
		c.recordUnsent(request)
		return
	}
	for _, choice := range c.choices {
		if choice.Experiment == own.Experiment {
			own.Flags |= choice.Flags
		}
	}
	c.start(&call.Record, request)
	ctx, cancel := context.WithCancel(c.proxy.config.Shadows.ctx)
	defer cancel()
	context.AfterFunc(user, cancel)
	c.pace = func(bytes int) error { return c.shadow.reading.WaitN(ctx, min(bytes, readBurst)) }
	call.Do(ctx, c)
}

// Head implements upstream.Listener.
func (*copyCall) Head(int, http.Header) {}

var errFlood = errors.New("the reply is too long")

// Write implements upstream.Listener.
func (c *copyCall) Write(part []byte, more bool) error {
	switch c.read += len(part); {
	case c.read > arms.MaxBodyBytes:
		return errFlood
	case c.read > freeReplyBytes && more:
		return c.pace(len(part))
	}
	return nil
}

// End implements upstream.Listener.
func (c *copyCall) End(record *arms.Call) {
	if c.read > arms.MaxBodyBytes && record.Ending == arms.Abandoned {
		record.Ending = arms.Error
	}
	c.recording.End(record)
}
