package upstream

import (
	"cmp"
	"net/http"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/internal/budget"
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
	memory   *budget.Claim
	provider *provider
	dialect  dialect.Dialect
	limits   deadlines
	measured bool

	model      string // as the provider gets it
	hidesUsage bool   // the usage chunk was asked for, and not by the caller
	undoUsage  []byte // not nil if Tailgate asked for it
}

// NewRecord returns the record of a call that starts now, less what each choice's Part adds.
func NewRecord(choices []arms.Choice, request *dialect.Request) arms.Call {
	return arms.Call{
		StartedAt: time.Now().UTC(), Ending: arms.Running, Streamed: request.Stream, Model: request.Model,
		Timeout: arms.Milliseconds(deadlinesOf(choices, request).total), RequestBytes: arms.Some(int64(request.PromptBytes)),
	}
}

// deadlinesOf takes the shortest of each that the experiments set. The default
// yields to any other, so that a new experiment does not cut short an app's long calls.
func deadlinesOf(choices []arms.Choice, request *dialect.Request) (d deadlines) {
	if len(choices) == 0 {
		return deadlines{total: passThroughTimeout}
	}
	shorten := func(limit *time.Duration, to arms.Duration) {
		if to > 0 && (*limit == 0 || time.Duration(to) < *limit) {
			*limit = time.Duration(to)
		}
	}
	for _, choice := range choices {
		e := choice.Experiment
		if e.Timeout != arms.DefaultTimeout {
			shorten(&d.total, e.Timeout)
		}
		if request.Stream { // otherwise no token shows before the end
			shorten(&d.firstToken, e.FirstTokenTimeout)
			shorten(&d.idle, e.IdleTimeout)
		}
	}
	d.total = cmp.Or(d.total, time.Duration(arms.DefaultTimeout))
	return d
}

// Prepare is PrepareFor with one experiment, whose record the call keeps.
func (c *Client) Prepare(e *arms.Experiment, arm *arms.Arm, request *dialect.Request, from Caller) (*Call, error) {
	choices := []arms.Choice{{Experiment: e, Arm: arm}}
	call, err := c.PrepareFor(e.Alone(), choices, request, from)
	if err == nil {
		new(choices[0].Part()).Label(&call.Record)
	}
	return call, err
}

// PrepareFor applies the chosen arms to a request in order, and notes in each
// choice's flags how that went. With no choices, the request is timed as it is.
// The call keeps no reference to the request's body. An error is an *Error, or budget.ErrBusy.
func (c *Client) PrepareFor(app *arms.App, choices []arms.Choice, request *dialect.Request, from Caller) (*Call, error) {
	call := &Call{Record: NewRecord(choices, request), client: c, memory: from.Memory, measured: true, model: request.Model, limits: deadlinesOf(choices, request)}
	providerName, changes := app.Provider, make([]*arms.Choice, 0, 4)
	for i := range choices {
		switch choice := &choices[i]; {
		case request.Unchangeable(choice.Experiment, choice.Arm):
			choice.Flags |= arms.Unchangeable
		case choice.Arm.ChangesCall():
			providerName, call.model = cmp.Or(choice.Arm.Provider, providerName), cmp.Or(choice.Arm.Model, call.model)
			call.hidesUsage = call.hidesUsage || choice.Arm.Params["stream_options"] != nil
			changes = append(changes, choice)
		}
	}
	var err error
	if call.provider, err = c.provider(app, providerName); err != nil {
		return nil, err
	}
	lacksUsage := len(choices) > 0 && request.LacksUsage()
	body, path, err := call.rewrite(request, nil, changes, lacksUsage && call.mayAskForUsage())
	if err != nil {
		return nil, err
	}
	if err = call.address(app, request.Route, path, from); err != nil {
		body.Return()
		return nil, err
	}
	call.body, call.hidesUsage = newPayload(body), lacksUsage && (call.hidesUsage || call.undoUsage != nil)
	call.header["Accept-Encoding"] = identity // a compressor may hold tokens back
	if call.header["Content-Type"] == nil {
		call.header["Content-Type"] = jsonType
	}
	call.Record.InFlight = arms.Some(call.provider.inFlight.Load())
	return call, nil
}

// rewrite returns the body and the path after the changes. Each reads what
// the one before it wrote, whose buffer it then returns.
func (c *Call) rewrite(request *dialect.Request, before *budget.Buffer, changes []*arms.Choice, askForUsage bool) (*budget.Buffer, string, error) {
	returnBefore := func() {
		if before != nil {
			before.Return()
			before = nil
		}
	}
	defer returnBefore()
	// The slack is room for most arms' changes.
	buffer, err := c.memory.Borrow(request.Size() + budget.Smallest/4)
	if err != nil {
		return nil, "", err
	}
	var edit dialect.Edit
	if len(changes) == 0 {
		edit = request.Apply(&arms.Arm{}, nil)
	} else {
		edit = request.Apply(changes[0].Arm, buffer.Bytes)
		changes[0].Flags |= c.client.flags(changes[0], &edit)
	}
	isLast := len(changes) <= 1
	if isLast && askForUsage {
		c.undoUsage = edit.AskForUsage()
	}
	if edit.Size() > cap(buffer.Bytes) {
		if err := buffer.Resize(edit.Size()); err != nil {
			buffer.Return()
			return nil, "", err
		}
	}
	if buffer.Bytes = edit.AppendBody(buffer.Bytes); isLast {
		return buffer, edit.Path, nil
	}
	returnBefore()
	if request, err = dialect.Parse(dialect.Recognise(request.Method(), edit.Path), buffer.Bytes); err != nil {
		buffer.Return()
		return nil, "", refuse(http.StatusBadRequest, "after the changes of %q, %v", changes[0].Experiment.Name, err)
	}
	return c.rewrite(request, buffer, changes[1:], askForUsage)
}

// PassThrough readies a request for the app's own provider that is to be
// neither changed nor measured. An error is an *Error, or budget.ErrBusy.
func (c *Client) PassThrough(app *arms.App, route dialect.Route, body []byte, from Caller) (*Call, error) {
	p, err := c.provider(app, app.Provider)
	if err != nil {
		return nil, err
	}
	call := &Call{Record: arms.Call{Ending: arms.Running}, client: c, memory: from.Memory, provider: p, limits: deadlines{total: passThroughTimeout}}
	if err := call.address(app, route, route.Path(), from); err != nil {
		return nil, err
	}
	buffer, err := from.Memory.Borrow(len(body))
	if err != nil {
		return nil, err
	}
	buffer.Bytes = append(buffer.Bytes, body...)
	call.body = newPayload(buffer)
	return call, nil
}

func (c *Call) address(app *arms.App, route dialect.Route, path string, from Caller) (err error) {
	p, level := c.provider, everything
	if p.name != app.Provider {
		level = protocolOnly
	} else if !p.ForwardsKey() {
		level = allButKey
	}
	if p.HoldsKey() && !route.MayUseServerKey() {
		return refuse(http.StatusForbidden,
			"the key of provider %q is used only for generations, embeddings, token counts and model lists: call the provider itself for anything else", p.name)
	}
	c.dialect, c.method, c.header = route.Dialect, route.Method(), p.header(from.Header, level, route)
	if p.secrets != nil { // the reply must be readable, to have them blanked
		c.header["Accept-Encoding"] = identity
	}
	c.url, err = p.base.join(path, level.filterQuery(from.Query))
	return err
}

func (c *Client) flags(choice *arms.Choice, edit *dialect.Edit) (flags arms.Flags) {
	if edit.PassageMissing {
		flags |= arms.PassageMissing
	}
	if edit.Overwritten != nil {
		arm, hash := armKey{choice.Experiment.Name, choice.Arm.Name, choice.Experiment.Phase}, xxhash.Sum64(edit.Overwritten)
		if last, seen := c.lastPrompt.Get(arm); !seen || last != hash {
			if c.lastPrompt.Add(arm, hash); seen {
				flags |= arms.PromptVaried
			}
		}
	}
	return flags
}
