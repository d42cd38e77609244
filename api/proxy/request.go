package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

// proxyRequest is one request to the proxy, and the listener of the user's call.
type proxyRequest struct {
	recording
	request    *http.Request
	response   *echo.Response
	connection *http.ResponseController // not through Echo, whose Flush drops the error
	app        *arms.App
	slot       *budget.Claim
	cutCopies  context.CancelCauseFunc // nil if none was sent

	writeDeadline time.Time
}

// prepare reads the request and returns the call that is to leave.
func (r *proxyRequest) prepare() (*upstream.Call, error) {
	name, route := locate(r.request)
	if r.app = r.proxy.config.App(name); r.app == nil {
		return nil, refusal(http.StatusNotFound, "there is no app or experiment named %.100q", name)
	}
	r.slot = r.proxy.slots.Claim(r.request.Context(), budget.Calls, r.app.Name)
	if r.slot.Take(1) != nil {
		return nil, refusal(http.StatusServiceUnavailable, "this server is at its limit of calls at once for %q", r.app.Name)
	}
	if err := upstream.CheckPath(route.Path()); err != nil {
		return nil, err
	}
	header := r.request.Header
	if isSet(header, "Sec-Websocket-Key") {
		return nil, refusal(http.StatusBadRequest, "WebSocket connections cannot be proxied: use the HTTP API")
	}
	removeSignIn(header)
	memory := r.proxy.config.Memory.Claim(r.request.Context(), budget.Calls, r.app.Name)
	body, err := r.readBody(memory)
	if err != nil {
		return nil, err
	}
	defer body.Return()
	received := time.Now()
	from := upstream.Caller{Header: header, Query: r.request.URL.RawQuery, Memory: memory}
	if !route.Generation || isSet(header, skipHeader) || len(r.app.Experiments) == 0 {
		return r.proxy.config.Client.PassThrough(r.app, route, body.Bytes, from)
	}
	call, err := r.prepareGeneration(route, body, from)
	if observe := r.proxy.config.ObserveDelay; observe != nil && err == nil {
		observe(time.Since(received))
	}
	return call, err
}

func (r *proxyRequest) prepareGeneration(route dialect.Route, body *budget.Buffer, from upstream.Caller) (*upstream.Call, error) {
	plain := body
	if encoding := from.Header.Get(echo.HeaderContentEncoding); encoding != "" {
		var err error
		if plain, err = upstream.DecompressAll(from.Memory, encoding, body.Bytes, r.proxy.limits.bodyBytes); err != nil {
			return nil, r.unreadable(err)
		}
		defer plain.Return()
	}
	request, err := dialect.Parse(route, plain.Bytes)
	if err != nil {
		return nil, err
	}
	r.labels = readHeaders(from.Header)
	r.labels.unit, r.labels.id = cmp.Or(r.labels.unit, request.User), arms.NewCallID()
	r.turn = r.proxy.findTurn(request, &r.labels)
	r.choose(request)
	if len(r.entries) == 0 {
		return r.proxy.config.Client.PassThrough(r.app, route, body.Bytes, from)
	}
	delete(from.Header, echo.HeaderContentEncoding)
	call, err := r.applyArms(request, from)
	if err != nil {
		r.recordUnsent(request)
		return nil, err
	}
	call.Linker = &r.turn.linker
	r.sendCopies(request, from)
	r.start(&call.Record, request)
	return call, nil
}

// applyArms leaves out an arm whose provider cannot be called. That is an error
// in the arm's own experiment, and the user's call goes on without it.
func (r *proxyRequest) applyArms(request *dialect.Request, from upstream.Caller) (*upstream.Call, error) {
	for {
		call, err := r.prepareWith(r.proxy.config.Client, request, from)
		if err == nil || errors.Is(err, budget.ErrBusy) {
			return call, err
		}
		faulty := -1
		for i, e := range r.entries {
			if e.applies() && cmp.Or(e.Arm.Provider, r.app.Provider) != r.app.Provider {
				faulty = i
			}
		}
		if faulty < 0 {
			return nil, err
		}
		left := r.recording
		left.entries = []entry{r.entries[faulty]}
		left.recordUnsent(request)
		r.proxy.warn("an arm cannot be called, so calls go on without it", "experiment", left.entries[0].Experiment.Name, "reason", err.Error())
		r.entries = slices.Delete(r.entries, faulty, faulty+1)
	}
}

func (r *proxyRequest) prepareWith(client *upstream.Client, request *dialect.Request, from upstream.Caller) (*upstream.Call, error) {
	choices := r.choices()
	call, err := client.PrepareFor(r.app, choices, request, from)
	for i := range r.entries {
		if e := &r.entries[i]; e.applies() {
			e.Choice, choices = choices[0], choices[1:]
		}
	}
	return call, err
}

// End implements upstream.Listener.
func (r *proxyRequest) End(c *arms.Call) {
	if len(r.entries) > 0 {
		r.userEnded(c)
		r.turn.ended(c)
		r.recording.End(c)
	}
}
