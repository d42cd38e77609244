package upstream

import (
	"cmp"
	"net/http"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// passThroughTimeout bounds a call that is no part of the experiment, and so is
// not held to its deadlines.
const passThroughTimeout = time.Hour

// Call is a request that is ready to leave. Do must be called on it, once.
type Call struct {
	// Record is Running until Do returns. Its id, unit, source, attempt and tags
	// are for the caller to set.
	Record arms.Call
	// Linker, if the caller sets it, gives the record its Links.Asks as the call ends.
	Linker *dialect.Linker

	request
	client   *Client
	provider *provider
	dialect  dialect.Dialect
	limits   deadlines
	measured bool

	model      string // as the provider gets it
	hidesUsage bool   // the usage chunk was asked for, and not by the caller
	undoUsage  []byte // not nil if Tailgate asked for it
}

// NewRecord returns the record of a call that starts now.
func NewRecord(e *arms.Experiment, arm *arms.Arm, request *dialect.Request) arms.Call {
	return arms.Call{
		StartedAt: time.Now().UTC(), Phase: e.Phase, Arm: arm.Name, Ending: arms.Running, Streamed: request.Stream,
		Model: request.Model, Timeout: arms.Milliseconds(time.Duration(cmp.Or(e.Timeout, arms.DefaultTimeout))),
		RequestBytes: arms.Some(int64(request.PromptBytes)),
	}
}

// Prepare applies the arm to a request. The call keeps no reference to the
// request's body. An error is an *Error.
func (c *Client) Prepare(e *arms.Experiment, arm *arms.Arm, request *dialect.Request, from Caller) (*Call, error) {
	var flags arms.Flags
	if request.Unchangeable(e, arm) {
		arm, flags = &arms.Arm{Name: arm.Name}, arms.Unchangeable
	}
	p, err := c.provider(e, e.ProviderOf(arm))
	if err != nil {
		return nil, err
	}
	// The slack is room for most arms' changes.
	buffer, err := c.Memory.Borrow(request.Size() + smallest/4)
	if err != nil {
		return nil, err
	}
	call := c.newCall(p, e, arm, request)
	edit := request.Apply(arm, buffer.Bytes)
	if request.LacksUsage() {
		if call.mayAskForUsage() {
			call.undoUsage = edit.AskForUsage()
		}
		call.hidesUsage = call.undoUsage != nil || arm.Params["stream_options"] != nil
	}
	if err = call.address(e, request.Route, edit.Path, from); err == nil && edit.Size() > cap(buffer.Bytes) {
		err = buffer.Resize(edit.Size())
	}
	if err != nil {
		buffer.Return()
		return nil, err
	}
	buffer.Bytes = edit.AppendBody(buffer.Bytes)
	call.body = newPayload(buffer)
	call.header["Accept-Encoding"] = identity // a compressor may hold tokens back
	if call.header["Content-Type"] == nil {
		call.header["Content-Type"] = jsonType
	}
	call.Record.Flags = flags | c.flags(armKey{e.Name, arm.Name, e.Phase}, &edit)
	call.Record.InFlight = arms.Some(p.inFlight.Load())
	return call, nil
}

func (c *Client) newCall(p *provider, e *arms.Experiment, arm *arms.Arm, request *dialect.Request) *Call {
	call := &Call{Record: NewRecord(e, arm, request), client: c, provider: p, measured: true, model: cmp.Or(arm.Model, request.Model)}
	call.limits.total = time.Duration(cmp.Or(e.Timeout, arms.DefaultTimeout))
	if request.Stream { // otherwise no token shows before the end
		call.limits.firstToken, call.limits.idle = time.Duration(e.FirstTokenTimeout), time.Duration(e.IdleTimeout)
	}
	return call
}

// PassThrough readies a request for the experiment's own provider that is to be
// neither changed nor measured. An error is an *Error.
func (c *Client) PassThrough(e *arms.Experiment, route dialect.Route, body []byte, from Caller) (*Call, error) {
	p, err := c.provider(e, e.Provider)
	if err != nil {
		return nil, err
	}
	call := &Call{Record: arms.Call{Ending: arms.Running}, client: c, provider: p, limits: deadlines{total: passThroughTimeout}}
	if err := call.address(e, route, route.Path(), from); err != nil {
		return nil, err
	}
	buffer, err := c.Memory.Borrow(len(body))
	if err != nil {
		return nil, err
	}
	buffer.Bytes = append(buffer.Bytes, body...)
	call.body = newPayload(buffer)
	return call, nil
}

func (c *Call) address(e *arms.Experiment, route dialect.Route, path string, from Caller) (err error) {
	p, level := c.provider, everything
	if p.name != e.Provider {
		level = protocolOnly
	} else if !p.ForwardsKey() {
		level = allButKey
	}
	if p.key != "" && !route.MayUseServerKey() {
		return refuse(http.StatusForbidden,
			"the key of provider %q is used only for generations, embeddings, token counts and model lists: call the provider itself for anything else", p.name)
	}
	c.dialect, c.method, c.header = route.Dialect, route.Method(), p.header(from.Header, level, route)
	c.url, err = p.base.join(path, level.filterQuery(from.Query))
	return err
}

func (c *Client) flags(arm armKey, edit *dialect.Edit) (flags arms.Flags) {
	if edit.PassageMissing {
		flags |= arms.PassageMissing
	}
	if edit.Overwritten != nil {
		hash := xxhash.Sum64(edit.Overwritten)
		if last, seen := c.lastPrompt.Get(arm); !seen || last != hash {
			if c.lastPrompt.Add(arm, hash); seen {
				flags |= arms.PromptVaried
			}
		}
	}
	return flags
}
