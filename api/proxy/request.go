package proxy

import (
	"cmp"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/recorder"
)

// proxyRequest is one request to the proxy.
type proxyRequest struct {
	proxy      *Proxy
	request    *http.Request
	response   *echo.Response
	connection *http.ResponseController // not through Echo, whose Flush drops the error
	experiment *arms.Experiment

	arm     string                // empty for a call that passes through
	id      string                // empty for a call that is not recorded
	running *recorder.RunningCall // nil likewise
	elapsed arms.Maybe[float64]
	turn    callTurn
}

// prepare reads the request and returns the call that is to leave.
func (r *proxyRequest) prepare() (*upstream.Call, error) {
	name, route := locate(r.request)
	if r.experiment = r.proxy.config.Experiment(name); r.experiment == nil {
		return nil, refusal(http.StatusNotFound, "there is no experiment named %.100q", name)
	}
	if err := upstream.CheckPath(route.Path()); err != nil {
		return nil, err
	}
	header := r.request.Header
	if isSet(header, "Sec-Websocket-Key") {
		return nil, refusal(http.StatusBadRequest, "WebSocket connections cannot be proxied: use the HTTP API")
	}
	removeSignIn(header)
	body, err := r.readBody()
	if err != nil {
		return nil, err
	}
	defer body.Return()
	received := time.Now()
	from := upstream.Caller{Header: header, Query: r.request.URL.RawQuery}
	if !route.Generation || isSet(header, skipHeader) {
		return r.proxy.config.Client.PassThrough(r.experiment, route, body.Bytes, from)
	}
	call, err := r.prepareGeneration(route, body, from)
	if observe := r.proxy.config.ObserveDelay; observe != nil && err == nil {
		observe(time.Since(received))
	}
	return call, err
}

func (r *proxyRequest) prepareGeneration(route dialect.Route, body *upstream.Buffer, from upstream.Caller) (*upstream.Call, error) {
	e, client := r.experiment, r.proxy.config.Client
	plain := body
	if encoding := from.Header.Get(echo.HeaderContentEncoding); encoding != "" {
		var err error
		if plain, err = r.decompress(encoding, body.Bytes); err != nil {
			return nil, err
		}
		defer plain.Return()
	}
	request, err := dialect.Parse(route, plain.Bytes)
	if err != nil {
		return nil, err
	}
	if !e.Matches(request.Model) {
		return client.PassThrough(e, route, body.Bytes, from)
	}
	labels, err := readHeaders(from.Header)
	if err != nil {
		return nil, err
	}
	labels.unit, labels.id = cmp.Or(labels.unit, request.User), arms.NewCallID()
	r.turn = r.proxy.findTurn(request, &labels)
	arm, err := labels.choose(e, r.turn.assignBy)
	if err != nil {
		return nil, err
	}
	r.arm = arm.Name
	delete(from.Header, echo.HeaderContentEncoding)
	call, err := client.Prepare(e, arm, request, from)
	switch {
	case e.FixedArm() != nil && labels.preview == "", request.Queued:
	case err == nil:
		call.Linker = &r.turn.linker
		r.start(&call.Record, request, &labels)
	default:
		r.recordUnsent(arm, request, &labels)
	}
	return call, err
}

// recordUnsent keeps a call that has an arm, whose count would fall short without it.
func (r *proxyRequest) recordUnsent(arm *arms.Arm, request *dialect.Request, labels *callLabels) {
	c := upstream.NewRecord(r.experiment, arm, request)
	r.start(&c, request, labels)
	c.Ending, c.Total = arms.Error, arms.Some(0.0)
	r.End(&c)
}

func (r *proxyRequest) start(c *arms.Call, request *dialect.Request, labels *callLabels) {
	c.ID, c.Unit, c.Tags, c.Attempt = labels.id, labels.unit, labels.tags, labels.attempt
	c.Source, c.Preview = arms.FromProxy, labels.preview != ""
	r.turn.label(c)
	if request.Conversation && c.Unit == "" {
		c.Flags |= arms.ConversationWithoutUnit
	}
	r.id, r.elapsed = c.ID, labels.elapsed
	r.running = r.proxy.config.Recorder.Start(r.experiment.ID, c)
}

// Token implements upstream.Listener.
func (r *proxyRequest) Token(c *arms.Call) {
	if r.running != nil {
		r.running.Token(c.TTFT, c.FirstAnswer)
	}
}

// End implements upstream.Listener.
func (r *proxyRequest) End(c *arms.Call) {
	if r.running == nil {
		return
	}
	if r.elapsed.Known {
		c.E2E = arms.Some(min(r.elapsed.Value+c.Total.Value, arms.MaxCallMs))
	}
	r.turn.ended(c)
	r.running.End(c)
	if observe := r.proxy.config.ObserveCall; observe != nil {
		observe(r.experiment, c)
	}
}
